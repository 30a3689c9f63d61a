package tools

import (
	"context"
	"maps"
	"slices"
	"time"

	"github-backup-mcp/gateway/internal/tool"
	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream"
)

type metricsInput struct {
	Days int `json:"days" min:"1" default:"30" clamp:"3650" desc:"How many days back to look."`

	Cursor tool.Cursor[tool.After] `json:"-"`
}

type metricsOutput struct {
	PeriodDays            int           `json:"period_days"`
	TotalRuns             int           `json:"total_runs"`
	AverageRunDurationMS  *int64        `json:"average_run_duration_ms"`
	AggregatedSuccessRate *float64      `json:"aggregated_success_rate"`
	Storage               storageOutput `json:"storage"`
	History               []day         `json:"history"`
}

type day struct {
	Date          string `json:"date"`
	Runs          int    `json:"runs"`
	Successful    int    `json:"successful"`
	Failed        int    `json:"failed"`
	AvgDurationMS *int64 `json:"avg_duration_ms"`
	// The sizes at the end of the day, where they are known.
	StoredBytes  *int64 `json:"stored_bytes,omitempty"`
	HistoryBytes *int64 `json:"history_bytes,omitempty"`
}

func (s *set) getBackupMetrics() *tool.Tool {
	return tool.New(tool.Def[metricsInput, metricsOutput]{
		Info: tool.Info{
			Name:        "get_backup_metrics",
			Title:       "Backup metrics",
			Description: "The trend of the last days: success rate (0 to 1, of attempts), run duration, and a row with the stored size for each UTC day that had a run, oldest first. storage has the days until the disk is full. A figure with nothing to measure is null.",
		},
		Run: s.metrics,
	})
}

// tally adds up runs.
type tally struct {
	runs, successful, failed int
	timed, milliseconds      int64
}

func (t *tally) add(r *openapi.Run) {
	t.runs++
	t.successful += r.Successful
	t.failed += r.Failed
	if r.Status != upstream.Running && !cutShort(r) {
		t.timed++
		t.milliseconds += r.DurationMs
	}
}

func (t *tally) averageMS() *int64 {
	if t.timed == 0 {
		return nil
	}
	return new((t.milliseconds + t.timed/2) / t.timed)
}

// cutShort spots an interrupted run by its counters, since this route blanks
// the message. Such a run's duration lasts until somebody noticed it.
func cutShort(r *openapi.Run) bool {
	return r.Status == upstream.Completed && (r.Failed > 0 || r.Successful+r.Skipped < r.TotalRepos)
}

func (s *set) metrics(ctx context.Context, c *tool.Call, in *metricsInput) (*metricsOutput, error) {
	metrics, err := s.Backend.Metrics(ctx, in.Days)
	if err != nil {
		return nil, err
	}
	if len(metrics.Runs) < metrics.TotalRuns {
		c.Incomplete("the Backend returned only %d of the period's %d runs, and the figures cover those", len(metrics.Runs), metrics.TotalRuns)
	}
	var total tally
	days := map[time.Time]*tally{}
	for i := range metrics.Runs {
		r := &metrics.Runs[i]
		date := r.StartedAt.UTC().Truncate(24 * time.Hour)
		if days[date] == nil {
			days[date] = new(tally)
		}
		days[date].add(r)
		total.add(r)
	}
	if untimed := total.runs - int(total.timed); untimed > 0 {
		c.Warn("durations leave out %d run(s) that are still running or were interrupted", untimed)
	}
	if total.runs == 0 {
		c.Warn("no run started in the last %d day(s)", in.Days)
	}

	storage := s.readStorage(ctx, c, time.Now().AddDate(0, 0, -in.Days))
	history := each(slices.SortedFunc(maps.Keys(days), time.Time.Compare), func(date *time.Time) day {
		t := days[*date]
		stored, withVersions := storage.before(date.AddDate(0, 0, 1))
		return day{date.Format(time.DateOnly), t.runs, t.successful, t.failed, t.averageMS(), stored, withVersions}
	})
	out := &metricsOutput{
		PeriodDays: in.Days, TotalRuns: total.runs, AverageRunDurationMS: total.averageMS(),
		AggregatedSuccessRate: successRate(total.successful, total.failed), Storage: storage.storageOutput,
	}
	tool.Page(c, in.Cursor, &out.History, history, func(d *day) string { return d.Date })
	return out, nil
}
