package upstream

import (
	"crypto/rand"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/demo"
	"github-backup-mcp/upstream/sidecar"
)

// withRealSidecar returns a caching client of a sidecar, and the folder of its archives.
func withRealSidecar(t *testing.T) (*Sidecar, string) {
	dir, secret := t.TempDir(), rand.Text()
	wantOK(t, errOf(demo.WriteArchives(dir)))
	handler, err := sidecar.New(sidecar.Config{ArchiveDir: dir, StateDir: t.TempDir(), InternalSecret: secret})
	wantOK(t, err)
	server := httptest.NewServer(handler)
	t.Cleanup(func() {
		server.Close()
		handler.Close()
	})
	c, err := New(Config{SidecarURL: server.URL, InternalSecret: secret, CacheTTL: time.Hour, MaxStale: time.Hour})
	wantOK(t, err)
	return c.Sidecar, dir
}

func TestArchivesAreReadAsTheyAreNow(t *testing.T) {
	ctx := t.Context()
	c, dir := withRealSidecar(t)
	if all, err := c.Archives(ctx); err != nil || len(all) != 15 {
		t.Fatalf("got %d archives and %v, want 15", len(all), err)
	}
	match, err := c.Find(ctx, "acme/auth-service")
	wantOK(t, err)
	if list, err := c.Files(ctx, match.Archive, "src/", 0, 10); err != nil || list.TotalFiles != 1 {
		t.Errorf("got %+v and %v, want one file", list, err)
	}
	if file, err := c.File(ctx, match.Archive, ".env"); err != nil || !strings.Contains(string(file.Content), demo.SampleToken()) {
		t.Errorf("got %q and %v", file.Content, err)
	}
	before := c.client.Stats()
	wantOK(t, errOf(c.File(ctx, match.Archive, ".env")))
	if after := c.client.Stats(); after.Attempts != before.Attempts+1 || after.CacheMisses != before.CacheMisses {
		t.Error("a file's unredacted content went through the cache")
	}
	wantCode(t, errOf(c.File(ctx, match.Archive, "absent")), NotFound)
	wantOK(t, errOf(c.Verify(ctx, match.Archive)))

	wantOK(t, os.Remove(filepath.Join(dir, match.Archive.Name)))
	wantCode(t, errOf(c.Find(ctx, "acme/auth-service")), NotFound)
	wantCode(t, errOf(c.Verify(ctx, match.Archive)), NotFound)
}

func TestARunRequestShowsInTheQueueAtOnce(t *testing.T) {
	c, _ := withRealSidecar(t)
	for want := range 2 {
		if queue, err := c.RunRequests(t.Context()); err != nil || len(queue.Requests) != want {
			t.Fatalf("got %+v and %v, want %d requests", queue, err, want)
		}
		receipt, err := c.RequestRun(t.Context(), openapi.RunRequestInput{RequestedBy: "token:ci"})
		if wantOK(t, err); receipt.AlreadyQueued != (want == 1) {
			t.Errorf("request %d: got %+v", want+1, receipt)
		}
	}
}
