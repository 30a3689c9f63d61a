package metrics

import (
	"context"
	"fmt"
	"time"

	vm "github.com/VictoriaMetrics/metrics"

	"github-backup-mcp/policy/state"
)

// backupPrefix is for gauges about the backups, and not about the gateway.
const backupPrefix = "github_backup_"

// ServeWatcherGauges adds the figures of the watcher's last audit to every scrape.
func (m *Metrics) ServeWatcherGauges() { m.watched.Store(true) }

// addWatcherGauges leaves out what is not known. If the audit is overdue or
// cannot be read, the verdict is unknown, and only what cannot pass for good news stays.
func (m *Metrics) addWatcherGauges(ctx context.Context, set *vm.Set) {
	gauge := func(name string, value int64) { set.NewGauge(backupPrefix+name, nil).Set(float64(value)) }
	flag := func(name string, on bool) {
		if on {
			gauge(name, 1)
		} else {
			gauge(name, 0)
		}
	}
	timestamp := func(name string, t time.Time) {
		if !t.IsZero() {
			gauge(name+"_timestamp_seconds", t.Unix())
		}
	}
	s, _ := m.store.WatchStatus(ctx) // a failure leaves it nil
	if s == nil {
		s = new(state.WatchStatus)
	}
	current := time.Now().Before(s.StaleAt)
	if !current {
		s.Verdict = "unknown"
	}
	flag("audit_current", current)
	for _, verdict := range []string{"ok", "at_risk", "unknown"} {
		flag(fmt.Sprintf("verdict{verdict=%q}", verdict), verdict == s.Verdict)
	}
	for _, f := range s.Findings {
		gauge(fmt.Sprintf("findings{kind=%q,severity=%q}", f.Kind, f.Severity), int64(f.Count))
	}
	timestamp("last_audit", s.AuditedAt)
	timestamp("last_whole_audit", s.WholeAt)
	timestamp("last_run", s.LastRunAt)
	if !current {
		return
	}
	flag("audit_whole", s.WholeAt.Equal(s.AuditedAt))
	gauge("acknowledged_findings", int64(s.Acknowledged))
	if s.UnpushedCommits != nil {
		gauge("unpushed_commits", int64(*s.UnpushedCommits))
	}
	if s.DiskSizeBytes > 0 {
		gauge("disk_free_bytes", s.DiskFreeBytes)
		gauge("disk_size_bytes", s.DiskSizeBytes)
	}
	if unsent, err := m.store.UnsentNotices(ctx); err == nil {
		gauge("unsent_notices", int64(unsent))
	}
}
