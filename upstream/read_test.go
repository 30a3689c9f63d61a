package upstream

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github-backup-mcp/upstream/demo"
)

// age reads the stats, and says how old they are and whether they are marked stale.
func (r *rig) age() (age time.Duration, stale bool) {
	r.t.Helper()
	ctx := r.as("agent")
	wantOK(r.t, errOf(r.backend.Stats(ctx)))
	at, why := CallOf(ctx).Freshness()
	return time.Since(at), why != nil
}

func (r *rig) wantAge(want time.Duration, wantStale bool) {
	r.t.Helper()
	// Retries take up to a second.
	if got, stale := r.age(); got < want || got > want+1100*time.Millisecond || stale != wantStale {
		r.t.Fatalf("got an age of %s and stale = %t, want %s and %t", got, stale, want, wantStale)
	}
}

// use spends n requests, each for another caller.
func (r *rig) use(n int) {
	r.t.Helper()
	for i := range n {
		wantOK(r.t, errOf(r.backend.Metrics(r.as("other-"+strconv.Itoa(i)), len(r.seen("")))))
	}
}

func TestIdenticalReadsShareOneRequestThatOutlivesItsStarter(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.put(delayed(time.Second))
		ctx, cancel := context.WithCancel(t.Context())
		errs := make([]error, 20)
		var all sync.WaitGroup
		all.Go(func() { errs[0] = errOf(r.backend.Stats(ctx)) })
		synctest.Wait()
		for i := 1; i < len(errs); i++ {
			all.Go(func() { errs[i] = r.stats() })
		}
		synctest.Wait()
		cancel()
		all.Wait()
		if !errors.Is(errs[0], context.Canceled) {
			t.Errorf("the caller that left got %v", errs[0])
		}
		wantOK(t, errors.Join(errs[1:]...))
		r.wantSeen("", 1)
	})
}

func TestARequestEndsWhenNobodyWaits(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.put(first(1, hang))
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		wantCode(t, errOf(r.backend.Stats(ctx)), Timeout)
		if synctest.Wait(); r.seen("")[0].Context().Err() == nil {
			t.Error("the request goes on")
		}
		wantOK(t, r.stats())
	})
}

func TestAnAnswerIsReusedForItsTTL(t *testing.T) {
	simulate(t, func(_ *testing.T, r *rig) {
		r.wantAge(0, false)
		time.Sleep(4 * time.Second)
		r.wantAge(4*time.Second, false)
		time.Sleep(time.Second)
		r.wantAge(0, false)
		r.wantSeen("", 2)
	}, cached, limited)
}

func TestAZeroTTLKeepsNothing(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		wantOK(t, errOf(r.backend.Run(t.Context(), 1)))
		r.SetDatabaseDown(true)
		wantCode(t, errOf(r.backend.Run(t.Context(), 1)), Unavailable)
	}, func(c *Config, _ *demo.Options) { c.MaxStale = time.Hour })
}

func TestTheTTLGrowsWhileTheBudgetIsLow(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.wantAge(0, false)
		wantCode(t, errOf(r.backend.Run(t.Context(), 46)), NotFound)
		r.use(65)
		time.Sleep(20 * time.Second)
		r.wantAge(20*time.Second, false)

		// But not that of a refusal, which could not say how old it is.
		r.Update(func(h *demo.History) { h.AddRun(time.Now(), 17) })
		wantOK(t, errOf(r.backend.Run(t.Context(), 46)))

		time.Sleep(25 * time.Second) // by now the minute has caught up
		r.wantAge(0, false)
	}, cached, limited)
}

func TestALowBudgetDoesNotHideAnOutage(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.wantAge(0, false)
		wantOK(t, errOf(r.backend.Pulse(t.Context())))
		r.use(60)
		time.Sleep(10 * time.Second)
		r.SetDatabaseDown(true)
		wantCode(t, errOf(r.backend.Fixes(t.Context())), Unavailable)
		wantCode(t, errOf(r.backend.Pulse(t.Context())), Unavailable)
		if _, stale := r.age(); !stale {
			t.Error("an old answer passes for fresh while the Backend is known to fail")
		}
	}, cached, limited)
}

func TestTheLastGoodAnswerIsServedUpToMaxStale(t *testing.T) {
	for name, c := range map[string]struct {
		front front
		wait  time.Duration
		want  Code
	}{
		"down":    {answering(500, ""), 0, Unavailable},
		"HTML":    {answering(200, "<html>"), 0, Unavailable},
		"limited": {answering(429, "", "Retry-After", "60"), 0, RateLimited},
		"silent":  {hang, refreshTimeout, Timeout},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, r *rig) {
				r.wantAge(0, false)
				r.put(c.front)
				time.Sleep(9 * time.Minute)
				r.wantAge(9*time.Minute+c.wait, true)
				time.Sleep(time.Minute + time.Second)
				wantCode(t, r.stats(), c.want)
			}, cached)
		})
	}
}

func TestARefusalIsNotCoveredUp(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.wantAge(0, false)
		time.Sleep(time.Minute)
		r.put(answering(401, ""))
		wantCode(t, r.stats(), Rejected)
	}, cached)
}

func TestHealthIsNeverStale(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		ctx := t.Context()
		probe := func() []error {
			return []error{r.backend.Alive(ctx), r.backend.Ready(ctx), errOf(r.backend.Pulse(ctx)), r.observatory.Alive(ctx)}
		}
		wantOK(t, errors.Join(probe()...))
		r.put(answering(502, ""))
		for _, err := range probe() {
			wantCode(t, err, Unavailable)
		}
		r.wantSeen("", 8)
	}, cached, limited)
}

func TestALowBudgetStretchesHealthNoFurtherThanTheTTL(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.use(70)
		for range 2 {
			wantOK(t, errOf(r.backend.Pulse(t.Context())))
			time.Sleep(3 * time.Second)
		}
		r.wantSeen("/api/backups", 1)
		r.SetDatabaseDown(true)
		wantCode(t, errOf(r.backend.Pulse(t.Context())), Unavailable)
	}, cached, limited)
}

func TestCurrentFollowsTheCache(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		at := time.Now()
		time.Sleep(time.Second)
		if !r.backend.Current(at) || r.backend.Current(at.Add(-5*time.Second)) {
			t.Error("an answer is current for the TTL and no longer")
		}
		if wantOK(t, r.createFix(t.Context())); r.backend.Current(at) {
			t.Error("an answer from before our write is current")
		}
	}, cached)
}

func TestOurWriteOutdatesAReadInFlight(t *testing.T) {
	for _, answerAfter := range []time.Duration{time.Second, 3 * time.Second} { // before the next read begins, or after
		simulate(t, func(t *testing.T, r *rig) {
			r.put(first(1, func(w http.ResponseWriter, req *http.Request, next http.Handler) {
				before := httptest.NewRecorder()
				next.ServeHTTP(before, req)
				time.Sleep(answerAfter)
				w.Write(before.Body.Bytes())
			}))
			go r.backend.Fixes(t.Context()) //nolint:errcheck // only what it leaves in the cache matters
			time.Sleep(time.Second / 2)
			wantOK(t, r.createFix(t.Context()))
			for range 2 {
				time.Sleep(2 * time.Second)
				if fixes, err := r.backend.Fixes(t.Context()); err != nil || fixes[0].Title != aFix.Title {
					t.Fatalf("got %v, %v, want the new fix first", fixes, err)
				}
			}
			r.wantSeen("/api/backup-fixes", 2)
		}, cached)
	}
}

func TestTheCacheIsBoundedInBytesAndKeepsWhatIsUsed(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		const each = (cacheBytes - observatoryCacheBytes) / 8
		r.put(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
			next.ServeHTTP(w, req)
			w.Write([]byte(strings.Repeat(" ", each)))
		})
		read := func(pages ...int) {
			for _, page := range pages {
				wantOK(t, errOf(r.backend.Repos(t.Context(), page)))
			}
		}
		read(1, 2, 3, 4, 5, 6, 7, 1, 8, 1)
		r.wantSeen("", 8)
		read(2)
		r.wantSeen("", 9)
	}, cached)
}

func TestOneServiceCannotEvictAnothersAnswers(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		wantOK(t, r.stats())
		r.put(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
			next.ServeHTTP(w, req)
			w.Write([]byte(strings.Repeat(" ", observatoryCacheBytes*9/10)))
		})
		for i := range 10 {
			wantOK(t, r.search(strconv.Itoa(i)))
		}
		wantOK(t, r.stats())
		r.wantSeen("/api/dashboard", 1)
	}, cached)
}
