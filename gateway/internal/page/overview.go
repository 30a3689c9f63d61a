package page

import (
	"fmt"
	"net/http"
	"sync"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"
)

func (req *request) overview() response {
	var (
		calls                    sync.WaitGroup
		coverage, trend, systems g.Node
	)
	calls.Go(func() { coverage = section(req, "Is everything backed up?", "audit_backup_coverage", "{}", audit.draw) })
	calls.Go(func() { systems = section(req, "Services", "get_system_health", "{}", health.draw) })
	trend = section(req, fmt.Sprintf("Last %d days", chartDays), "get_backup_metrics", fmt.Sprintf(`{"days":%d}`, chartDays), metrics.draw)
	calls.Wait()
	return response{status: http.StatusOK, title: "Overview", body: g.Group{h.H1(text("Overview")), coverage, systems, trend}}
}

// findingsShown keeps the page short. The worst come first.
const findingsShown = 5

type audit struct {
	Verdict, Summary string
	Checked          int      `json:"repositories_checked"`
	Skipped          []string `json:"checks_skipped"`
	Findings         []finding
}

type finding struct {
	Kind, Severity, Repository, Evidence string
	RunID                                int64  `json:"run_id"`
	NextStep                             string `json:"next_step"`
	Commands                             []string
}

func (a audit) draw(r result) g.Node {
	list := func(findings []finding) g.Node { return h.Ol(h.Class("rows"), g.Map(findings, finding.draw)) }
	shown := min(len(a.Findings), findingsShown)
	worst, rest := a.Findings[:shown], a.Findings[shown:]
	return g.Group{
		h.P(h.Class("verdict"), badge(toneOf(a.Verdict), a.Verdict), text(" "+a.Summary)),
		g.If(len(worst) > 0, list(worst)),
		g.If(len(rest) > 0, h.Details(h.Summary(textf("%d more", len(rest))), list(rest))),
		g.If(r.NextCursor != "", note(caution, "There are more findings than fit here. Run `github-backup-mcp call audit_backup_coverage` for the rest.")),
		h.P(h.Class("quiet small"), textf("Repositories checked: %d.", a.Checked)),
		g.Map(a.Skipped, func(check string) g.Node { return h.P(h.Class("quiet small"), text("Not checked: "+check)) }),
	}
}

func (f finding) draw() g.Node {
	severity := map[string]tone{"critical": bad, "high": bad, "medium": caution}[f.Severity]
	return h.Li(
		h.P(h.Class("line"), badge(severity, f.Severity),
			g.If(f.Repository != "", h.Strong(text(f.Repository))), h.Span(text(words(f.Kind))),
			g.If(f.RunID != 0, h.Span(h.Class("quiet"), textf("run %d", f.RunID)))),
		h.P(text(f.Evidence)),
		g.If(f.NextStep != "", h.P(h.Class("quiet"), text("Next: "+f.NextStep))),
		g.If(len(f.Commands) > 0, h.Pre(g.Map(f.Commands, func(line string) g.Node { return h.Span(text(line)) }))))
}

type health struct {
	Status      string
	Backend     struct{ Status string } `json:"backend_api"`
	Database    struct{ Status string }
	Observatory struct{ Status string }
	Storage     struct {
		Status string
		Free   *int64 `json:"available_disk_bytes"`
	}
	Worker struct {
		Status  string
		LastRun *time.Time `json:"last_run_at"`
	}
}

func (s health) draw(r result) g.Node {
	part := func(name, status string, detail g.Node) g.Node {
		return fact(name, badge(toneOf(status), status), g.If(detail != nil, h.Small(h.Class("quiet"), detail)))
	}
	return h.Dl(h.Class("facts parts"),
		part("Overall", s.Status, nil),
		part("Backend", s.Backend.Status, nil),
		part("Database", s.Database.Status, nil),
		part("Observatory", s.Observatory.Status, nil),
		part("Archives", s.Storage.Status, g.Iff(s.Storage.Free != nil, func() g.Node {
			return textf("%.1f GiB free", float64(*s.Storage.Free)/(1<<30))
		})),
		part("Worker", s.Worker.Status, g.Iff(s.Worker.LastRun != nil, func() g.Node {
			return text("last run " + formatDuration(r.AsOf.Sub(*s.Worker.LastRun)) + " ago")
		})))
}
