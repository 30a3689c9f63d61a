//go:build redis

package e2e

import (
	"testing"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/upstream/demo"
)

func TestReplicasTakeOverTheWatching(t *testing.T) {
	services := rig.NewServices(t, nil, demo.Options{})
	testTakeOver(t, newRedis(t).host(services), services)
}

func TestWatchingWithRedisDownAndBack(t *testing.T) {
	services, redis := rig.NewServices(t, nil, demo.Options{}), newRedis(t)
	h, alerts, _ := watching(redis.host(services))
	p := h.serve()
	alerts.Next()
	h.awaitGauge(p, "unsent_notices 0")

	redis.kill()
	h.awaitGauge(p, `verdict{verdict="unknown"} 1`)
	wantNotIn(t, h.scrape(p), "\ngithub_backup_audit_current 1", "\ngithub_backup_unpushed_commits")
	services.Steps("remove_file docs.tar.gz")

	redis.start()
	alerts.Next().Want("changes.*.repository", "globex/docs")
}
