//go:build sqlite

package coverage_test

import (
	"testing"

	"github-backup-mcp/upstream/demo"
)

func TestSQLiteCommandsGetANewBackup(t *testing.T) {
	t.Run("one of two namesakes was deleted", func(t *testing.T) {
		s := backedUp(t, demo.WorkerOptions{SQLite: true})
		s.Steps("create globex/docs", "run", "delete globex/docs", "run")
		s.follow(s.want(false, "at_risk: "+each("high archive_missing", "acme/docs", "globex/docs")))
		s.Steps("run")
		s.want(true, "at_risk: high removed_from_backup globex/docs")
	})
	t.Run("the committed archive is damaged", func(t *testing.T) {
		s := backedUp(t, demo.WorkerOptions{SQLite: true})
		s.Steps("truncate_file api.tar.gz")
		s.sh(asOperator+"commit -qam damaged", "touch -t 202001010000 _Repos/api.tar.gz")
		r := s.want(true, "at_risk: critical archive_corrupt acme/api; high archive_size_mismatch acme/api")
		s.sh(r.Findings[0].Commands...)
		s.Steps("run")
		s.want(true, "ok")
	})
	t.Run("nothing rewrites the checksum file any more", func(t *testing.T) {
		s := backedUp(t, demo.WorkerOptions{SQLite: true})
		s.sh("cd _Repos && sha256sum api.tar.gz >api.tar.gz.sha256")
		s.Steps("commit acme/api", "run")
		s.follow(s.want(true, "at_risk: critical archive_corrupt acme/api"))
		s.Steps("run")
		s.want(true, "ok")
	})
	t.Run("a collision is ended by a rename", func(t *testing.T) {
		s := backedUp(t, demo.WorkerOptions{SQLite: true})
		s.Steps("create globex/docs", "run", "rename globex/docs globex/manual", "forget_hash acme/docs", "run")
		s.want(true, "ok: low removed_from_backup globex/docs")
	})
}
