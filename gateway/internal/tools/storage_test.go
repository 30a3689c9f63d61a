package tools_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/upstream"
	"github-backup-mcp/upstream/demo"
)

// dailyWorker returns a system whose worker has stored acme/api anew on each of the last days.
func dailyWorker(t *testing.T, days int, change func(*upstream.Config)) *rig.Rig {
	t.Helper()
	r := rig.New(t, rig.Options{Worker: &demo.WorkerOptions{Start: time.Now().AddDate(0, 0, -days), SizeLimit: 1 << 20}, Upstream: change})
	r.Steps("create acme/api acme/web")
	for range days {
		r.Steps("commit acme/api", "run")
		r.Worker.Advance(24 * time.Hour)
	}
	return r
}

func TestStorageCountsEveryVersion(t *testing.T) {
	t.Parallel()
	r := dailyWorker(t, 10, nil)
	var got struct {
		Storage struct {
			Stored  int64 `json:"stored_bytes"`
			History int64 `json:"history_bytes"`
			Free    int64 `json:"free_bytes"`
			Growth  int64 `json:"growth_bytes_per_day"`
			Days    int64 `json:"days_until_full"`
		}
	}
	doc := r.Call("get_backup_metrics", "").Want("complete", "true", "history.#", "10").Absent("storage.unknown_because")
	doc.Into(&got)
	var folder, api int64
	for _, file := range rig.Must(filepath.Glob(r.ArchiveDir + "/*.tar.gz"))(t) {
		size := rig.Must(os.Stat(file))(t).Size()
		if folder += size; strings.HasSuffix(file, "api.tar.gz") {
			api = size
		}
	}
	s := got.Storage
	if s.Stored != folder || s.History < 9*api || s.Growth < api*3/4 || s.Growth > api*5/4 {
		t.Errorf("got %+v, want %d stored, and growth of about one %d-byte archive a day", s, folder, api)
	}
	if want := s.Free / s.Growth; s.Days < want*99/100 || s.Days > want {
		t.Errorf("days_until_full = %d, want about %d", s.Days, want)
	}
	doc.Want("history.9.stored_bytes", fmt.Sprint(s.Stored), "history.9.history_bytes", fmt.Sprint(s.History),
		"history.0.history_bytes", doc.Get("history.0.stored_bytes"))
}

func TestStorageSaysWhyItCannotTell(t *testing.T) {
	t.Parallel()
	unknown := func(r *rig.Rig, complete, why string) rig.Doc {
		t.Helper()
		return r.Call("get_backup_metrics", "").Want("complete", complete, "storage.days_until_full", "null").Says("storage.unknown_because", why)
	}
	unknown(dailyWorker(t, 2, nil), "true", "too little history")
	unknown(dailyWorker(t, 0, nil), "true", "nothing has been stored").Want("storage.stored_bytes", "null")
	unknown(rig.New(t, rig.Options{History: new(demo.History)}), "true", "not a git repository")

	quiet := rig.New(t, rig.Options{Worker: &demo.WorkerOptions{Start: time.Now().AddDate(0, 0, -40)}})
	quiet.Steps("create acme/api", "run")
	unknown(quiet, "true", "not grown in the last 30 days").Want("storage.growth_bytes_per_day", "0")

	r := dailyWorker(t, 6, nil)
	stored := r.Call("get_backup_metrics", "").Get("history.*.stored_bytes")
	r.Sidecar.Close()
	unknown(r, "false", "sidecar could not be read").Want("total_runs", "6", "history.*.stored_bytes", stored, "storage.history_bytes", "null")

	alone := dailyWorker(t, 6, func(c *upstream.Config) { c.SidecarURL = "" })
	unknown(alone, "true", "SIDECAR_URL").Want("storage.free_bytes", "null", "storage.stored_bytes", alone.Call("get_dashboard_summary", "").Get("total_size_bytes"))
}

func TestAHungSidecarIsWaitedForOnce(t *testing.T) {
	t.Parallel()
	r := dailyWorker(t, 1, nil)
	r.Sidecar.Inject(func(_ http.ResponseWriter, req *http.Request, _ http.Handler) { <-req.Context().Done() })
	var crowd sync.WaitGroup
	for range 20 {
		crowd.Go(func() { r.Call("get_backup_metrics", "").Want("total_runs", "1", "complete", "false") })
	}
	crowd.Wait()
	r.Call("get_backup_metrics", "").Want("complete", "false")
	if got := r.Sidecar.Requests(); len(got) != 1 {
		t.Errorf("the sidecar got %q, want one request", got)
	}
}
