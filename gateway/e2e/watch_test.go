package e2e

import (
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/lockedfile"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/upstream/demo"
)

// watching returns a host whose gateways watch the sample each second.
func watching(h *host) (_ *host, alerts, beats *rig.Webhook) {
	alerts, beats = rig.NewWebhook(h.t), rig.NewWebhook(h.t)
	return h.with("MCP_TRANSPORT=http", "MCP_WATCH_INTERVAL=1s", "MCP_VERIFY_EVERY=off", "BACKEND_RATE_LIMIT=0", "MCP_CACHE_TTL=0", "MCP_WEBHOOK_FORMAT= JSON",
		"MCP_ALERT_WEBHOOK_URL_FILE="+h.file("webhook", alerts.URL+"\n"), `MCP_HEARTBEAT_URL="`+beats.URL+`"`), alerts, beats
}

func (h *host) scrape(p *process) string {
	return string(rig.Must(rig.Client{URL: p.url + "/metrics", Token: h.token}.Do(h.t.Context(), http.MethodGet, ""))(h.t).Body)
}

func (h *host) awaitGauge(p *process, line string) {
	h.t.Helper()
	rig.Eventually(h.t, "the gauge is "+line, func() bool { return strings.Contains(h.scrape(p), "\ngithub_backup_"+line) })
}

func TestOneOfTwoGatewaysWatches(t *testing.T) {
	services := rig.NewServices(t, nil, demo.Options{})
	h := newHost(t, services.Env()...)
	testTakeOver(t, h.with("MCP_STATE_DIR="+h.home+"/state"), services)
}

// suspend stops p while it does not hold the state directory's lock, which would keep every replica from writing.
func (h *host) suspend(p *process) {
	if lock, err := lockedfile.OpenFile(h.home+"/state/lock", os.O_RDWR, 0); err == nil { // with Redis there is none
		defer lock.Close()
	}
	if err := p.Process.Signal(syscall.SIGSTOP); err != nil {
		h.t.Fatal(err)
	}
	rig.Must(syscall.Wait4(p.Process.Pid, nil, syscall.WUNTRACED, nil))(h.t)
}

func testTakeOver(t *testing.T, h *host, services *rig.Services) {
	h, alerts, beats := watching(h)
	first := h.serve()
	alerts.Next().Want("verdict", "at_risk").Says("url", first.url)
	second := h.serve()
	h.awaitGauge(second, `verdict{verdict="at_risk"} 1`)
	beats.AwaitMore(2)
	wantNotIn(t, second.stderr.String(), "now the watcher")

	// An audit that outlasts the lease lets nobody in.
	release := make(chan struct{})
	services.Backend.Inject(func(w http.ResponseWriter, r *http.Request, service http.Handler) { <-release; service.ServeHTTP(w, r) })
	time.Sleep(3500 * time.Millisecond)
	wantNotIn(t, second.stderr.String(), "now the watcher")
	close(release)

	// A notice that the first could not send is sent by the second.
	alerts.Inject(rig.Refuse(http.StatusServiceUnavailable))
	services.Steps("remove_file docs.tar.gz")
	h.awaitGauge(second, "unsent_notices 1")
	first.stop(syscall.SIGKILL)
	alerts.Inject(nil)
	alerts.Next().Want("changes.*.change", "new", "changes.0.repository", "globex/docs")
	h.awaitGauge(second, "unsent_notices 0")

	// One that was only suspended says nothing more once it has been replaced.
	third := h.serve()
	h.suspend(second)
	services.Steps("check_out_file docs.tar.gz")
	alerts.Next().Want("changes.*.change", "resolved")
	_ = second.Process.Signal(syscall.SIGCONT) // if it has ended, the wait below fails
	rig.Eventually(t, "the second stands down", func() bool { return strings.Contains(second.stderr.String(), "no longer the watcher") })

	if a, b := second.stop(syscall.SIGTERM), third.stop(syscall.SIGTERM); a != 0 || b != 0 {
		t.Errorf("the gateways ended with %d and %d, want 0", a, b)
	}
	h.serve()
	beats.AwaitMore(2)
	alerts.WantNoMore()
	wantNotIn(t, first.stderr.String()+second.stderr.String()+third.stderr.String(), alerts.Secret, beats.Secret)
}

func TestRetryAfterOutlastsARestart(t *testing.T) {
	h, alerts, beats := watching(newHost(t, rig.NewServices(t, nil, demo.Options{}).Env()...))
	notBefore := make(chan time.Time, 1)
	alerts.Inject(func(w http.ResponseWriter, r *http.Request, service http.Handler) {
		notBefore <- time.Now().Add(4 * time.Second)
		alerts.Inject(nil)
		rig.Refuse(http.StatusTooManyRequests, "Retry-After", "4")(w, r, service)
	})
	p := h.serve()
	rig.Eventually(t, "the notice is refused", func() bool { return strings.Contains(p.stderr.String(), "429") })
	p.stop(syscall.SIGKILL)
	h.serve()
	alerts.Next().Want("verdict", "at_risk")
	if early := time.Until(<-notBefore); early > 0 {
		t.Errorf("the notice came %v before Retry-After allowed", early)
	}
	beats.AwaitMore(2)
	alerts.WantNoMore()
}

func TestAWebhookThatIsAddedLaterHearsOfOpenFindings(t *testing.T) {
	h, alerts, beats := watching(newHost(t, rig.NewServices(t, nil, demo.Options{}).Env()...))
	p := h.with("MCP_ALERT_WEBHOOK_URL_FILE=", "MCP_WATCH_INTERVAL=").serve() // the heartbeat alone turns the watcher on
	rig.Eventually(t, "a heartbeat arrives", func() bool { return len(beats.Bodies()) > 0 })
	p.stop(syscall.SIGTERM)
	h.serve()
	alerts.Next().Says("changes.*.change", "new")
	out, _ := h.run(0, "doctor")
	wantIn(t, out, "audits every 1s, sends notices in the format json, calls MCP_HEARTBEAT_URL", "with the verdict at_risk")
}

func TestWatchSettingsAreChecked(t *testing.T) {
	h := newHost(t, rig.NewServices(t, nil, demo.Options{}).Env()...)
	hook := rig.NewWebhook(t)
	for _, c := range []struct {
		line   string
		status int
		want   string
	}{
		{"MCP_WATCH_INTERVAL=500ms doctor", 1, "MCP_WATCH_INTERVAL: \"500ms\" is not a duration of 1s or more"},
		{"MCP_VERIFY_EVERY=weekly doctor", 1, "MCP_VERIFY_EVERY"},
		{"MCP_WEBHOOK_FORMAT=irc doctor", 1, "is not slack, discord, teams, ntfy or json"},
		{"MCP_HEARTBEAT_URL=" + hook.Secret + " doctor", 1, "is not an http or https URL"},
		{"MCP_ALERT_WEBHOOK_URL=" + hook.URL + " doctor", 0, "the watcher does not run on stdio"},
		{"MCP_VERIFY_EVERY=1d doctor", 0, "MCP_VERIFY_EVERY does nothing"},
		{"MCP_WEBHOOK_FORMAT=ntfy doctor", 0, "MCP_WEBHOOK_FORMAT does nothing"},
		{"MCP_HEARTBEAT_URL=" + hook.URL + " doctor --transport http", 0, "called whatever the verdict"},
		{"doctor --transport http", 0, "is off, so nobody learns"},
	} {
		h, args := h.parse(c.line)
		out, errs := h.run(c.status, args...)
		wantIn(t, out, c.want)
		wantNotIn(t, out+errs, hook.Secret)
	}
	hook.WantNoMore()
}

func TestTheDemoShowsTheWatcher(t *testing.T) {
	chat := rig.NewWebhook(t)
	newHost(t, "MCP_ALERT_WEBHOOK_URL="+chat.URL).serve("demo")
	chat.Next().Says("text", "at risk", "sample data", "Next step: ", "/approvals/overview")
}
