//go:build sqlite

package demo_test

import (
	"testing"

	"github-backup-mcp/upstream/demo"
)

func TestSQLiteWorkerDoesWhatTheRealOneDid(t *testing.T) {
	replayRecordings(t, demo.WorkerOptions{SizeLimit: 4096, SQLite: true})
}

func TestSQLiteHashCanBeClearedFromOutside(t *testing.T) {
	w := newTestWorker(t, demo.WorkerOptions{SQLite: true})
	w.do("create acme/api acme/web", "create_empty acme/empty", "run")
	repos := w.state().Repos
	w.want("sqlite3 app.db 'SELECT full_name, latest_commit_hash FROM repos'", "acme/api|"+repos[0].Head.ID, "acme/web|"+repos[2].Head.ID)
	w.sh(`sqlite3 app.db "UPDATE repos SET latest_commit_hash = '' WHERE full_name = 'acme/web'"`)
	w.do("run")
	w.wantResults("acme/empty", "acme/web")
}
