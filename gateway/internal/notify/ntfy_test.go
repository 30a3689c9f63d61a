//go:build ntfy

package notify_test

import (
	"crypto/rand"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github-backup-mcp/gateway/internal/notify"
	"github-backup-mcp/gateway/internal/rig"
)

// startNtfy returns the URL of a real ntfy with these lines in its configuration.
func startNtfy(t *testing.T, config string) string {
	l := rig.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	l.Close()
	file := filepath.Join(t.TempDir(), "server.yml")
	if err := os.WriteFile(file, []byte("listen-http: "+l.Addr().String()+"\n"+config), 0o600); err != nil {
		t.Fatal(err)
	}
	server := exec.CommandContext(t.Context(), "ntfy", "serve", "--config", file)
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() }) // it has been killed
	url := "http://" + l.Addr().String()
	rig.Eventually(t, "ntfy is up", func() bool { return notify.Webhook{URL: url + "/v1/health"}.Ping(t.Context()) == nil })
	return url
}

func TestNtfyShowsNoticesAsText(t *testing.T) {
	url := startNtfy(t, "")
	for topic, n := range map[string]*notify.Notice{"/short": notice(notify.Item{Headline: markup}), "/long": longNotice()} {
		if err := (notify.Webhook{URL: url + topic, Format: notify.Ntfy}).Post(t.Context(), n); err != nil {
			t.Fatal(err)
		}
		resp := rig.Must(http.Get(url + topic + "/json?poll=1"))(t) //nolint:bodyclose // it is closed
		rig.Parse(t, rig.Must(io.ReadAll(resp.Body))(t)).
			Want("title", n.Title, "click", link, "priority", "4").Says("message", n.Summary, n.Items[0].Headline, link).
			Absent("attachment").Absent("content_type") // which Markdown would have
		resp.Body.Close()
	}
}

func TestNtfyRateLimitIsAFailure(t *testing.T) {
	hook := notify.Webhook{URL: startNtfy(t, "visitor-request-limit-burst: 1\nvisitor-request-limit-replenish: 1h\n") + "/backups", Format: notify.Ntfy}
	first, second := hook.Post(t.Context(), notice()), hook.Post(t.Context(), notice())
	if first != nil || second == nil || !strings.Contains(second.Error(), "429") {
		t.Errorf("got %v and then %v, want success and then 429", first, second)
	}
}

func TestNtfyTakesAPasswordInTheURL(t *testing.T) {
	config := "auth-default-access: deny-all\nauth-file: " + filepath.Join(t.TempDir(), "users.db") + "\n"
	url := startNtfy(t, config)
	file := filepath.Join(t.TempDir(), "server.yml")
	if err := os.WriteFile(file, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	password := rand.Text()
	add := exec.Command("ntfy", "user", "--config", file, "add", "--role", "admin", "gateway")
	add.Env = append(os.Environ(), "NTFY_PASSWORD="+password)
	if out, err := add.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	if err := (notify.Webhook{URL: url + "/backups", Format: notify.Ntfy}).Post(t.Context(), notice()); err == nil {
		t.Error("a protected topic took a notice without a password")
	}
	url = strings.Replace(url, "://", "://gateway:"+password+"@", 1)
	if err := (notify.Webhook{URL: url + "/backups", Format: notify.Ntfy}).Post(t.Context(), notice()); err != nil {
		t.Error(err)
	}
}
