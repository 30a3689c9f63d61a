//go:build soak

package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/upstream/demo"
)

// TestSlowRequestsEndAndSlowWorkDoesNot waits out the server's real timeouts.
func TestSlowRequestsEndAndSlowWorkDoesNot(t *testing.T) {
	t.Parallel()
	services := rig.NewServices(t, nil, demo.Options{})
	h := newHost(t, services.Env()...)
	p := h.serve("--transport", "http")
	head := "POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nAuthorization: Bearer " + h.token + "\r\n"

	var stalled sync.WaitGroup
	for sent, want := range map[string]string{
		head:                                 "",
		head + "Content-Length: 99\r\n\r\n{": "HTTP/1.1 408",
		head + "X-Long: " + strings.Repeat("x", 40<<10) + "\r\n\r\n": "HTTP/1.1 431",
	} {
		conn := rig.Must(net.Dial("tcp", strings.TrimPrefix(p.url, "http://")))(t)
		stalled.Go(func() {
			defer time.AfterFunc(time.Minute, func() { conn.Close() }).Stop()
			defer conn.Close()
			fmt.Fprint(conn, sent)
			if got, err := io.ReadAll(io.LimitReader(conn, 12)); err != nil || string(got) != want {
				t.Errorf("after %d bytes: got %q, %v, want %q", len(sent), got, err, want)
			}
		})
	}
	services.Sidecar.Inject(func(w http.ResponseWriter, r *http.Request, service http.Handler) {
		if strings.Contains(r.URL.Path, "verif") {
			time.Sleep(32 * time.Second)
		}
		service.ServeHTTP(w, r)
	})
	h.client(p).Call("verify_archive_integrity", `{"repo_name":"globex/docs"}`).Want("integrity_status", "VALID_UNCOMPROMISED")
	stalled.Wait()
}
