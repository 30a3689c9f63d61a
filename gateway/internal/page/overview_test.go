package page_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github-backup-mcp/gateway"
	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/upstream"
	"github-backup-mcp/upstream/demo"
)

func TestOverviewShowsWhatTheToolsSay(t *testing.T) {
	r := rig.New(t, rig.Options{History: rig.Dataset(t), Gateway: func(cfg *gateway.Config) { cfg.Notice = "this is sample data" }})
	page := approver(t, r, "ops").get(r.URL+"/approvals").want(http.StatusOK, "This is sample data.").
		follow("Overview").want(http.StatusOK, "Backend up", "Database up", "Observatory up", "GiB free")
	if n := strings.Count(page.text(), "is sample data"); n != 1 {
		t.Errorf("the notice is shown %d times, want once", n)
	}

	audit := r.CallAs(auditor, "audit_backup_coverage", "").Want("verdict", "at_risk")
	page.want(http.StatusOK, "at risk", "acme/billing-service failing", "Repositories checked: "+audit.Get("repositories_checked"))
	page.speaksToTheOwner().want(http.StatusOK, "Not checked")

	var metrics struct {
		History []struct {
			Date               string
			Successful, Failed int
		}
	}
	r.CallAs(auditor, "get_backup_metrics", "").Into(&metrics)
	for _, d := range metrics.History {
		bar := page.find(fmt.Sprintf(`<g><title>%s: %d successful, %d failed</title>(.*?)</g>`, d.Date, d.Successful, d.Failed))[0]
		if strings.Contains(bar, "failed") != (d.Failed > 0) || strings.Contains(bar, "successful") != (d.Successful > 0) || strings.Contains(bar, `"-`) {
			t.Errorf("%+v is drawn as %s", d, bar)
		}
	}
	if got := strings.Count(page.html, "<g>"); got == 0 || got != len(metrics.History) {
		t.Errorf("%d bars for %d days", got, len(metrics.History))
	}
}

func TestOverviewShowsTheCommandsThatFixAFinding(t *testing.T) {
	r := rig.New(t, rig.Options{Worker: new(demo.WorkerOptions)})
	r.Steps("create acme/api", "run", "remove_file api.tar.gz")
	command := r.CallAs(auditor, "audit_backup_coverage", "").Says("findings.0.commands.0", "git").Get("findings.0.commands.0")
	approver(t, r, "ops").get(r.URL+"/approvals/overview").want(http.StatusOK, command)
}

func TestOverviewObeysPolicy(t *testing.T) {
	r := rig.New(t, rig.Options{History: rig.Dataset(t), Policy: "version: 1\nrules:\n  - roles: [approver]\n    tools: [audit_backup_coverage, get_recent_activity]\n    decision: deny\n"})
	approver(t, r, "ops").get(r.URL+"/approvals/overview").want(http.StatusOK, "Is everything backed up? not available", "Backend up").lacks("acme/").
		follow("Activity").want(http.StatusOK, "not available").lacks("get_system_health")
}

func TestOverviewOwnsUpToOldAndMissingData(t *testing.T) {
	r := rig.New(t, rig.Options{History: rig.Dataset(t), Upstream: func(cfg *upstream.Config) { cfg.CacheTTL, cfg.MaxStale = time.Nanosecond, time.Hour }})
	page := approver(t, r, "ops").get(r.URL + "/approvals/overview").lacks(">stale<")
	r.Backend.Close()
	page.follow("Overview").want(http.StatusOK, "Overall unhealthy", "Backend down", "Last 30 days stale", "This is an old answer")
}

func TestAHungUpstreamDelaysNoDecision(t *testing.T) {
	r := small(t, rig.Options{})
	c := approver(t, r, "ops")
	ask(t, r, "nightly")
	hung, release, loaded := make(chan bool, 1), make(chan bool), make(chan screen)
	for _, s := range []*rig.Service{r.Backend, r.Observatory, r.Sidecar} {
		s.Inject(func(w http.ResponseWriter, req *http.Request, service http.Handler) {
			select {
			case hung <- true:
			default:
			}
			<-release
			service.ServeHTTP(w, req)
		})
	}
	go func() {
		defer close(loaded)
		loaded <- c.get(r.URL + "/approvals/overview")
	}()
	<-hung
	c.get(r.URL+"/approvals").submit("/approve").want(http.StatusOK, "Approved by").follow("Activity").want(http.StatusOK, "approved")
	close(release)
	(<-loaded).want(http.StatusOK, "Services")
}

func TestActivityLeadsToOlderCalls(t *testing.T) {
	r := small(t, rig.Options{})
	c := approver(t, r, "ops")
	ask(t, r, "nightly")
	for range 50 {
		r.Call("list_backup_runs", "")
	}
	c.get(r.URL+"/approvals/activity").lacks("trigger_backup_run").
		follow("Older").want(http.StatusOK, "trigger_backup_run approval required").lacks("list_backup_runs", "Older")
	c.get(r.URL+"/approvals/activity?cursor=cut-short").want(http.StatusOK, "not available", "ursor")
}
