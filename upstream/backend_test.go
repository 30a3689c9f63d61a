package upstream

import (
	"context"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github-backup-mcp/upstream/demo"
)

// everyRead holds each read of the Backend's database.
var everyRead = map[string]func(context.Context, *Backend) error{
	"Stats":      func(ctx context.Context, b *Backend) error { return errOf(b.Stats(ctx)) },
	"Metrics":    func(ctx context.Context, b *Backend) error { return errOf(b.Metrics(ctx, 30)) },
	"Fixes":      func(ctx context.Context, b *Backend) error { return errOf(b.Fixes(ctx)) },
	"Repos":      func(ctx context.Context, b *Backend) error { return errOf(b.Repos(ctx, 1)) },
	"Runs":       func(ctx context.Context, b *Backend) error { return errOf(b.Runs(50).Next(ctx)) },
	"Logs":       func(ctx context.Context, b *Backend) error { return errOf(b.Logs(50, 0, "").Next(ctx)) },
	"Run":        func(ctx context.Context, b *Backend) error { return errOf(b.Run(ctx, 1)) },
	"RunForScan": func(ctx context.Context, b *Backend) error { return errOf(b.RunForScan(ctx, 1)) },
	"Pulse":      func(ctx context.Context, b *Backend) error { return errOf(b.Pulse(ctx)) },
}

// recorded answers as the real Backend did, in the recordings that match the patterns.
func recorded(t *testing.T, patterns ...string) front {
	byPath := map[string]front{}
	for _, pattern := range patterns {
		files, _ := filepath.Glob("demo/testdata/recordings/" + pattern + ".json")
		for _, file := range files {
			var recording struct {
				Request  struct{ Path string }
				Response struct {
					Status int
					Body   json.RawMessage
				}
			}
			data, err := os.ReadFile(file)
			wantOK(t, err)
			wantOK(t, json.Unmarshal(data, &recording))
			body := string(recording.Response.Body)
			_ = json.Unmarshal(recording.Response.Body, &body) // a string stands for plain text
			byPath[recording.Request.Path] = answering(recording.Response.Status, body)
		}
	}
	return func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		if answer := byPath[r.URL.Path]; answer != nil {
			answer(w, r, nil)
		} else {
			t.Errorf("%s was not recorded", r.URL.Path)
		}
	}
}

func TestTheRealBackendsAnswersAreUnderstood(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.put(recorded(t, "dashboard-stats", "metrics", "fixes", "repos", "backups", "logs", "backup-1"))
		for _, read := range everyRead {
			wantOK(t, read(t.Context(), r.backend))
		}
		r.put(recorded(t, "empty-*"))
		for name, read := range everyRead {
			if err := read(t.Context(), r.backend); name == "Run" || name == "RunForScan" {
				wantCode(t, err, NotFound)
			} else {
				wantOK(t, err)
			}
		}
	})
}

func TestWithoutTheDatabaseEveryReadIsUnavailable(t *testing.T) {
	for name, read := range everyRead {
		check := func(t *testing.T, r *rig) {
			wantOK(t, r.backend.Alive(t.Context()))
			e := wantCode(t, read(t.Context(), r.backend), Unavailable)
			if strings.Contains(e.Message, "user=") || strings.Contains(e.Message, "55432") || !strings.Contains(r.logged(), "user=backup") {
				t.Errorf("got %q and the log %q, want the database named in the log alone", e.Message, r.logged())
			}
		}
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, r *rig) {
				r.put(recorded(t, "dbdown-*"))
				check(t, r)
			}, cached)
			simulate(t, func(t *testing.T, r *rig) {
				r.SetDatabaseDown(true)
				check(t, r)
				wantCode(t, r.backend.Ready(t.Context()), Unavailable)
			}, cached, later)
		})
	}
}

func TestA404IsBelievedOnlyIfTheDatabaseAnswers(t *testing.T) {
	inBothGenerations(t, func(t *testing.T, r *rig) {
		wantCode(t, errOf(r.backend.Run(t.Context(), 46)), NotFound)
		r.put(first(1, recorded(t, "dbdown-backup-1"))) // and then it is back
		wantOK(t, errOf(r.backend.Run(t.Context(), 1)))
		r.put(answering(404, "no such site"))
		wantCode(t, errOf(r.backend.Run(t.Context(), 2)), Unsupported)
	})
}

func TestAFinishedRunIsKeptButItsFixesAreNot(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		wantFixes := func(want int) {
			t.Helper()
			detail, err := r.backend.Run(t.Context(), 45)
			if wantOK(t, err); len(detail.Run.Fixes) != want {
				t.Fatalf("got %d fixes, want %d", len(detail.Run.Fixes), want)
			}
		}
		wantFixes(0)
		wantOK(t, r.createFix(t.Context()))
		wantFixes(1)
		wantOK(t, errOf(r.replica().Observatory.CreateFix(t.Context(), aFix)))
		time.Sleep(5 * time.Minute)
		wantFixes(2)
		r.wantSeen("/api/backups/45", 1)

		time.Sleep(11 * time.Minute)
		r.SetDatabaseDown(true)
		wantCode(t, errOf(r.backend.Run(t.Context(), 45)), Unavailable)
	}, cached)
}

func TestARunThatCanChangeIsReadAgain(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		const cutShort, interrupted, running = 1, 27, 46
		r.Update(func(h *demo.History) {
			h.Results[3].CommitHash = demo.NullHash
			h.StartRun(time.Now(), 17)
		})
		for range 2 {
			for _, id := range []int64{cutShort, interrupted, running} {
				wantOK(t, errOf(r.backend.RunForScan(t.Context(), id)))
			}
			time.Sleep(6 * time.Second)
		}
		r.wantSeen("", 6)
	}, cached)
}

func TestOnlyTheLaterBackendCanCheckTheSecret(t *testing.T) {
	wrong := func(c *Config, _ *demo.Options) { c.InternalSecret += "x" }
	for want, change := range map[Code]setup{"": later, Unsupported: june, Rejected: wrong} {
		simulate(t, func(t *testing.T, r *rig) {
			if err := r.backend.CheckSecret(t.Context()); CodeOf(err) != want {
				t.Errorf("got %v, want %q", err, want)
			}
		}, change)
	}
}

func TestABackendWithoutArchiveRoutesPointsToTheSidecar(t *testing.T) {
	inBothGenerations(t, func(t *testing.T, r *rig) {
		for range 2 {
			if e := wantCode(t, errOf(r.Sidecar.Disk(t.Context())), Unsupported); !strings.Contains(e.Message, "SIDECAR_URL") {
				t.Errorf("got %q", e.Message)
			}
			time.Sleep(20 * time.Second)
		}
		r.wantSeen("", 1)
	}, cached)
}
