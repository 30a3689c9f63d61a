package upstream

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestABrokenRunIsAskedForLessAndLessOften(t *testing.T) {
	for name, c := range map[string]struct {
		front    front
		attempts int
	}{
		"500":     {answering(500, "user=backup"), 4},
		"HTML":    {answering(200, "<html>"), 1},
		"hung up": {hangUp, 4},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, r *rig) {
				const path = "/api/backups/7"
				r.put(on(path, c.front))
				// A round has a second request if the first broke a pooled connection.
				for i, seconds := range []int{10, 20, 40, 80, 160, 300, 300} {
					wait := time.Duration(seconds) * time.Second
					for range 2 * tripAfter {
						e := wantCode(t, errOf(r.backend.Run(t.Context(), 7)), Unavailable)
						if e.RetryAfter != wait || !strings.Contains(e.Message, "run 7") || strings.Contains(e.Message, "user=") {
							t.Fatalf("got %+v, want run 7 named and a wait of %d s", e, seconds)
						}
					}
					if got := len(r.seen(path)); got > c.attempts+2*i || got <= i {
						t.Fatalf("got %d requests in %d rounds, want one or two for each round after the first", got, i+1)
					}
					r.wantBreaker("closed")
					time.Sleep(wait)
				}

				r.put(nil)
				wantOK(t, errOf(r.backend.Run(t.Context(), 7)))
				r.put(on(path, c.front))
				if e := wantCode(t, errOf(r.backend.Run(t.Context(), 7)), Unavailable); e.RetryAfter != 10*time.Second {
					t.Errorf("got a wait of %s, want a success to reset it", e.RetryAfter)
				}
			})
		})
	}
}

func TestManyBrokenRunsLeaveTheBreakerClosed(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		for id := range int64(2 * tripAfter) {
			r.put(on("/api/backups/"+strconv.FormatInt(id+1, 10), answering(500, "")))
			wantCode(t, errOf(r.backend.RunForScan(t.Context(), id+1)), Unavailable)
			r.wantBreaker("closed")
		}
	}, cached, limited)
}

func TestAnOutageOpensTheBreakerAndBacksOffNoRun(t *testing.T) {
	for name, setDown := range map[string]func(*rig, bool){
		"no connection": func(r *rig, down bool) {
			r.refuse.Store(down)
			r.put(when(func(*http.Request) bool { return down }, hangUp))
		},
		"no database": func(r *rig, down bool) { r.SetDatabaseDown(down) },
		"502 for all": func(r *rig, down bool) {
			r.put(nil)
			if down {
				r.put(answering(502, ""))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, r *rig) {
				setDown(r, true)
				wantCode(t, errOf(r.backend.Run(t.Context(), 7)), Unavailable)
				setDown(r, false)
				wantOK(t, errOf(r.backend.Run(t.Context(), 7)))

				setDown(r, true)
				for range 2 * tripAfter {
					wantCode(t, errOf(r.backend.Run(t.Context(), 7)), Unavailable)
				}
				r.wantBreaker("open")
			})
		})
	}
}
