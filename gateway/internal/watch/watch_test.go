package watch_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github-backup-mcp/gateway"
	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/upstream"
	"github-backup-mcp/upstream/demo"
)

// watched is a gateway whose watcher posts plain JSON.
type watched struct {
	*rig.Rig
	t             *testing.T
	alerts, beats *rig.Webhook
}

func start(t *testing.T, o rig.Options, w gateway.Watch) *watched {
	alerts, beats := rig.NewWebhook(t), rig.NewWebhook(t)
	w.AlertURL, w.HeartbeatURL = alerts.URL, beats.URL
	o.Gateway = func(c *gateway.Config) {
		c.Watch, c.WebhookFormat, c.PublicURL = w, "json", "https://mcp.example.com"
	}
	return &watched{rig.New(t, o), t, alerts, beats}
}

// healthy watches two repositories that are backed up. Audits wait while the worker takes steps.
func healthy(t *testing.T, o rig.Options, w gateway.Watch) *watched {
	o.Worker, o.Steps, w.Interval = &demo.WorkerOptions{}, []string{"create acme/api acme/web", "run"}, 200*time.Millisecond
	r := start(t, o, w)
	r.beats.AwaitMore(1)
	return r
}

// fail makes a run in which acme/api fails, at a time when no audit looks.
// The worker deletes the file before it clones, so that is put back, to leave one finding.
func (r *watched) fail(then ...string) {
	r.between(slices.Concat([]string{"break_clone acme/api", "commit acme/api", "run", "fix_clone acme/api", "check_out_file api.tar.gz"}, then)...)
}

// between takes steps that no audit sees half done, so that each test knows its notices.
func (r *watched) between(steps ...string) {
	r.t.Helper()
	held, release := make(chan struct{}, 1), make(chan struct{})
	r.Sidecar.Inject(func(w http.ResponseWriter, req *http.Request, service http.Handler) {
		if req.URL.Path == "/api/store" { // an audit's first request
			select {
			case held <- struct{}{}:
			default:
			}
			<-release
		}
		service.ServeHTTP(w, req)
	})
	<-held
	defer close(release)
	defer r.Sidecar.Inject(nil)
	r.Steps(steps...)
}

// quiet fails the test if the next few whole audits bring a notice.
func (r *watched) quiet() {
	r.t.Helper()
	r.beats.AwaitMore(3)
	r.alerts.WantNoMore()
}

// gauges waits until /metrics has each line, and lacks each that begins with !.
func (r *watched) gauges(lines ...string) {
	r.t.Helper()
	c := rig.Client{T: r.t, URL: r.URL + "/metrics", Token: r.Token}
	rig.Eventually(r.t, fmt.Sprint("the gauges are ", lines), func() bool {
		text := string(rig.Must(c.Do(r.t.Context(), http.MethodGet, ""))(r.t).Body)
		for _, line := range lines {
			if line, absent := strings.CutPrefix(line, "!"); strings.Contains(text, "\ngithub_backup_"+line) == absent {
				return false
			}
		}
		return true
	})
}

func TestAFindingAppearsWorsensAndIsResolved(t *testing.T) {
	r := healthy(t, rig.Options{}, gateway.Watch{})
	r.quiet()
	r.gauges(`verdict{verdict="ok"} 1`, "unpushed_commits 0", "disk_free_bytes ", "last_run_timestamp_seconds ", "audit_whole 1", "!findings")

	r.fail()
	r.alerts.Next().Want("verdict", "at_risk", "changes.*.change", "new", "changes.0.kind", "failing", "changes.0.severity", "high", "urgent", "true").
		Want("url", "https://mcp.example.com/approvals/repository?name=acme%2Fapi").Says("text", "New (high): failing, acme/api", "Next step: ")
	r.gauges(`findings{kind="failing",severity="high"} 1`, `verdict{verdict="at_risk"} 1`, `verdict{verdict="ok"} 0`)
	r.fail()
	r.quiet()

	r.fail("remove_file web.tar.gz")
	r.alerts.Next().Want("changes.*.change", "worse,new", "changes.*.kind", "failing,archive_missing").Says("url", "/approvals/overview")

	r.between("check_out_file web.tar.gz", "run")
	r.alerts.Next().Want("verdict", "ok", "changes.*.change", "resolved,resolved", "urgent", "false").Says("text", "Resolved (was critical): failing, acme/api")
	r.gauges(`verdict{verdict="ok"} 1`, `!findings{kind="failing"`)
	r.quiet()
}

func TestWhatCannotBeSeenIsNotResolved(t *testing.T) {
	for name, service := range map[string]func(*watched) *rig.Service{
		"the audit is partial": func(r *watched) *rig.Service { return r.Sidecar },
		"the audit fails":      func(r *watched) *rig.Service { return r.Backend },
	} {
		t.Run(name, func(t *testing.T) {
			r := healthy(t, rig.Options{}, gateway.Watch{})
			r.between("remove_file web.tar.gz")
			r.alerts.Next().Want("changes.*.kind", "archive_missing")

			service(r).Inject(rig.Refuse(http.StatusForbidden))
			r.alerts.Next().Want("verdict", "unknown").Absent("changes").Says("text", "the verdict is unknown", "Why: ", "doctor")
			beats := len(r.beats.Bodies())
			r.gauges(`verdict{verdict="unknown"} 1`, "audit_whole 0", `findings{kind="archive_missing",severity="medium"} 1`, "!unpushed_commits", "!disk_free_bytes")
			audits := func() int { return strings.Count(r.Log.String(), "made an audit") }
			enough := audits() + 3
			rig.Eventually(t, "more audits are made", func() bool { return audits() >= enough })
			if r.alerts.WantNoMore(); len(r.beats.Bodies()) != beats {
				t.Error("an incomplete audit sent a heartbeat")
			}

			service(r).Inject(nil)
			r.alerts.Next().Want("verdict", "at_risk").Absent("changes").Says("text", "whole again")
			r.quiet()
		})
	}
}

func TestAnAcknowledgedFindingIsSilentUntilThatEnds(t *testing.T) {
	r := healthy(t, rig.Options{Policy: "version: 1\nrules:\n  - {tools: [acknowledge_finding], decision: allow}\n"}, gateway.Watch{})
	r.fail()
	r.alerts.Next().Want("changes.*.change", "new")

	arguments := `{"kind":"failing","repository":"acme/api","reason":"being moved","until":"` + time.Now().AddDate(0, 0, 3).Format(time.DateOnly) + `"}`
	r.Call("acknowledge_finding", arguments).Want("executed", "true")
	r.gauges("acknowledged_findings 1", `verdict{verdict="ok"} 1`, "!findings")
	r.quiet()

	r.Call("acknowledge_finding", `{"kind":"failing","repository":"acme/api","reason":"it stays","until":"now"}`).Want("executed", "true")
	r.alerts.Next().Want("changes.*.change", "unacknowledged")

	r.Call("acknowledge_finding", arguments).Want("executed", "true")
	r.gauges("acknowledged_findings 1")
	r.fail()
	r.fail()
	r.alerts.Next().Want("changes.*.change", "worse")
}

func TestNoticesWaitInOrderForTheWebhook(t *testing.T) {
	r := healthy(t, rig.Options{}, gateway.Watch{})
	r.alerts.Inject(rig.Refuse(http.StatusInternalServerError))
	r.between("remove_file web.tar.gz")
	r.gauges("unsent_notices 1")
	r.between("check_out_file web.tar.gz")
	r.gauges("unsent_notices 2")

	r.alerts.Inject(nil)
	r.alerts.Next().Want("changes.*.change", "new")
	r.alerts.Next().Want("changes.*.change", "resolved")
	r.gauges("unsent_notices 0")
	r.quiet()
	if log := r.Log.String(); !strings.Contains(log, "was not notified") || strings.Contains(log, r.alerts.Secret) {
		t.Errorf("want the failure logged without the URL, got %s", log)
	}
}

func TestVerificationFindsDamageAndHoldsNoAuditUp(t *testing.T) {
	r := healthy(t, rig.Options{}, gateway.Watch{VerifyEvery: time.Second})
	r.Steps("truncate_file api.tar.gz")
	for !strings.Contains(r.alerts.Next().Get("changes.*.kind"), "archive_corrupt") {
		t.Log("the damage has only been seen in the file's size so far")
	}

	stuck := make(chan struct{}, 1)
	r.Sidecar.Inject(func(w http.ResponseWriter, req *http.Request, service http.Handler) {
		if !strings.Contains(req.URL.Path, "verify") {
			service.ServeHTTP(w, req)
			return
		}
		select {
		case stuck <- struct{}{}:
		default:
		}
		<-req.Context().Done()
	})
	rig.Eventually(t, "an archive is verified again", func() bool { return len(stuck) > 0 })
	r.quiet()
}

func TestAColdHistoryIsReadWithoutWaitingAnInterval(t *testing.T) {
	o := rig.Options{History: demo.Generate(time.Now(), 400, 1000, 1), Upstream: func(c *upstream.Config) { c.SidecarURL = "" }}
	r := start(t, o, gateway.Watch{Interval: time.Hour})
	r.gauges("audit_whole 1")
}

func TestVerificationThatKeepsFailingIsReportedOnce(t *testing.T) {
	r := healthy(t, rig.Options{}, gateway.Watch{VerifyEvery: time.Second})
	r.Sidecar.Inject(func(w http.ResponseWriter, req *http.Request, service http.Handler) {
		if strings.HasSuffix(req.URL.Path, "api.tar.gz/verify") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		service.ServeHTTP(w, req)
	})
	r.alerts.Next().Says("text", "1 archive could not be verified", "api.tar.gz")
	r.quiet()
}

func TestACollisionThatChangesSidesIsReportedOnce(t *testing.T) {
	r := healthy(t, rig.Options{}, gateway.Watch{})
	r.between("create globex/api", "run")
	r.alerts.Next().Want("changes.*.kind", "name_collision,name_collision")
	r.between("commit acme/api", "run")
	r.alerts.Next().Want("changes.*.change", "worse")
	r.between("commit globex/api", "run")
	r.quiet()
}
