package page

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github-backup-mcp/gateway/internal/prose"
	"github-backup-mcp/upstream/errcode"
)

// These keep the overview short. The worst come first.
const (
	overviewFindings     = 5
	overviewRepositories = 10
)

func (req *request) overview() response {
	var (
		calls    sync.WaitGroup
		coverage answer[audit]
		days     answer[grid]
		services answer[health]
	)
	calls.Go(func() { coverage = req.fetchAudit(arguments{}) })
	calls.Go(func() { days = req.fetchGrid("", 1, overviewRepositories) })
	calls.Go(func() { services = fetch[health](req, "get_system_health", arguments{}) })
	trend := fetch[metrics](req, "get_backup_metrics", arguments{Days: chartDays})
	calls.Wait()
	trend.Warnings = slices.DeleteFunc(trend.Warnings, func(w string) bool {
		// No duration is shown, and Storage says why it has no forecast.
		return strings.HasPrefix(w, "durations ") || strings.HasPrefix(w, "days_until_full is unknown")
	})

	seeAll := func(total, shown int, noun, below string) g.Node {
		return g.If(total > shown, h.P(h.A(h.Href(req.link(below)), text("All "+prose.Count(total, noun)))))
	}
	return response{status: http.StatusOK, title: "Overview", body: g.Group{
		h.H1(text("Overview")),
		req.verdict("Is everything backed up?", coverage, overviewFindings,
			seeAll(coverage.data.Total, min(overviewFindings, len(coverage.data.Findings)), "finding", "/findings")),
		req.acceptedRisks(coverage.data, overviewFindings,
			seeAll(coverage.data.Accepted, min(overviewFindings, len(coverage.data.Acknowledged)), "accepted risk", "/findings#accepted")),
		g.Iff(!coverage.failedWith(errcode.Forbidden), func() g.Node { // a rule that hides the findings is meant to hide the troubled
			return req.section("Repositories by day", days.result, func() g.Node {
				return g.Group{req.grid(days.data), seeAll(days.data.Total, len(days.data.Repositories), "repository", "/repositories")}
			})
		}),
		req.section("Services", services.result, func() g.Node { return services.data.draw(services.AsOf) }),
		req.section(fmt.Sprintf("Last %d days", chartDays), trend.result, func() g.Node {
			return g.Group{trend.data.draw(trend.result), req.storage(trend.data.Storage, trend.data.History)}
		}),
	}}
}

type health struct {
	Status      string
	Backend     struct{ Status string } `json:"backend_api"`
	Database    struct{ Status string }
	Observatory struct{ Status string }
	GitHub      struct{ Status string }
	Storage     struct {
		Status string
		Free   *int64 `json:"available_disk_bytes"`
	}
	Worker struct {
		Status  string
		LastRun *time.Time `json:"last_run_at"`
	}
}

func (s health) draw(now time.Time) g.Node {
	part := func(name, status string, detail g.Node) g.Node {
		t := toneOf(status)
		if status == "low" { // of disk space, where it is worse than of a finding
			t = caution
		}
		return fact(name, badge(t, status), g.If(detail != nil, h.Small(h.Class("quiet"), detail)))
	}
	return h.Dl(h.Class("facts parts"),
		part("Overall", s.Status, nil),
		part("Backend", s.Backend.Status, nil),
		part("Database", s.Database.Status, nil),
		part("Observatory", s.Observatory.Status, nil),
		g.If(s.GitHub.Status != "", part("GitHub", s.GitHub.Status, nil)),
		part("Archives", s.Storage.Status, g.Iff(s.Storage.Free != nil, func() g.Node {
			return textf("%.1f GiB free", float64(*s.Storage.Free)/(1<<30))
		})),
		part("Worker", s.Worker.Status, g.Iff(s.Worker.LastRun != nil, func() g.Node {
			return text("last run " + formatDuration(now.Sub(*s.Worker.LastRun)) + " ago")
		})))
}
