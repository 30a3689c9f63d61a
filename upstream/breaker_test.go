package upstream

import (
	"context"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github-backup-mcp/openapi"
)

func TestAReadIsRetriedThreeTimesWithGrowingJitter(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		for range 5 {
			r.put(first(3, answering(503, "")))
			wantOK(t, r.stats())
		}
		seen, waits := r.seen(""), map[time.Duration]bool{}
		for i := range seen {
			if retry := i % 4; retry > 0 {
				wait, least := seen[i].at.Sub(seen[i-1].at), 50*time.Millisecond<<(retry-1)
				if waits[wait] = true; wait < least || wait > 3*least {
					t.Errorf("retry %d came after %s, want %s to %s", retry, wait, least, 3*least)
				}
			}
		}
		if got := r.Stats()[0]; len(waits) < 10 || got.Attempts != 20 || got.Retries != 15 {
			t.Errorf("got %d different waits and %+v, want 15 retries with jitter", len(waits), got)
		}
		r.put(first(4, answering(503, "")))
		wantCode(t, r.stats(), Unavailable)
	})
}

func TestRetryAfterIsObeyedUpToTheDeadline(t *testing.T) {
	for _, status := range []int{429, 503} {
		simulate(t, func(t *testing.T, r *rig) {
			began := time.Now()
			for i, value := range []string{began.Add(9 * time.Second).UTC().Format(http.TimeFormat), "9"} {
				r.put(first(1, answering(status, "", "Retry-After", value)))
				wantOK(t, r.stats())
				if got := time.Since(began).Truncate(time.Second); got != time.Duration(i+1)*9*time.Second {
					t.Errorf("%d with %q: answered at %s", status, value, got)
				}
			}
			began = time.Now()
			r.put(answering(status, "", "Retry-After", "40"))
			if e := wantCode(t, r.stats(), RateLimited); e.RetryAfter != 40*time.Second || time.Since(began) > 0 {
				t.Errorf("%d: got a wait of %s after %s, want 40s at once", status, e.RetryAfter, time.Since(began))
			}
		})
	}
}

func (r *rig) wantBreaker(want string) {
	r.t.Helper()
	synctest.Wait()
	if got := r.Stats()[0].Breaker; got != want {
		r.t.Fatalf("the breaker is %s, want %s", got, want)
	}
}

// trip opens the Backend's breaker, and waits until it admits a trial.
func (r *rig) trip() {
	r.t.Helper()
	r.put(answering(500, ""))
	for range tripAfter {
		wantCode(r.t, r.stats(), Unavailable)
	}
	time.Sleep(openFor + time.Second)
	r.wantBreaker("half-open")
}

func TestTheBreakerOpensAfterFiveFailedCallsAndRecovers(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		fail := func(calls int) {
			r.put(answering(500, ""))
			for range calls {
				wantCode(t, r.stats(), Unavailable)
			}
			r.put(nil)
		}
		fail(4)
		wantOK(t, r.stats())
		fail(4)
		r.wantBreaker("closed")
		fail(1)
		r.wantBreaker("open")

		before := len(r.seen(""))
		wantCode(t, r.stats(), Unavailable)
		if e := wantCode(t, errOf(r.Sidecar.RequestRun(t.Context(), openapi.RunRequestInput{})), Unavailable); e.Sent {
			t.Error("a write counts as sent through an open breaker")
		}
		r.wantSeen("", before)
		wantOK(t, errOf(r.backend.Pulse(t.Context())))
		wantOK(t, errOf(r.observatory.Search(t.Context(), openapi.SearchRequest{Query: "disk"})))

		time.Sleep(openFor + time.Second)
		fail(1)
		r.wantBreaker("open")
		time.Sleep(openFor + time.Second)
		wantCode(t, errOf(r.backend.Run(t.Context(), 999)), NotFound)
		r.wantBreaker("closed")
	})
}

func TestTheBreakerIgnoresWhatIsNotTheServicesFault(t *testing.T) {
	within := func(r *rig, limit time.Duration) error {
		ctx, cancel := context.WithTimeout(r.t.Context(), limit)
		defer cancel()
		return errOf(r.backend.Stats(ctx))
	}
	for name, call := range map[string]func(*rig) error{
		"400": func(r *rig) error { r.put(answering(400, "")); return r.stats() },
		"429": func(r *rig) error { r.put(answering(429, "")); return r.stats() },
		"cancelled": func(r *rig) error {
			r.put(hang)
			ctx, cancel := context.WithCancel(r.t.Context())
			time.AfterFunc(10*time.Second, cancel)
			return errOf(r.backend.Stats(ctx))
		},
		"no time left":     func(r *rig) error { return within(r, 0) },
		"little time left": func(r *rig) error { r.put(delayed(time.Second)); return within(r, time.Second/2) },
		"huge numbers": func(r *rig) error {
			wantOK(r.t, errOf(r.backend.Metrics(r.t.Context(), 9_999_999)))
			wantOK(r.t, errOf(r.backend.Logs(10, 1<<40, "").Next(r.t.Context())))
			return new(wantCode(r.t, errOf(r.backend.Run(r.t.Context(), -1<<40)), NotFound))
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, r *rig) {
				for range 2 * tripAfter {
					if call(r) == nil {
						t.Fatal("the call succeeded")
					}
					r.wantBreaker("closed")
				}
			})
		})
	}
}

func TestWaitingForTheBudgetIsNotTheServicesFault(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.use(90)
		time.Sleep(time.Minute - Deadline + 1200*time.Millisecond)
		r.put(delayed(1500 * time.Millisecond))
		var all sync.WaitGroup
		for range 2 * tripAfter {
			all.Go(func() {
				if err := r.readAnew(r.backend, "agent"); CodeOf(err) != Timeout {
					t.Errorf("got %v, want a timeout", err)
				}
			})
		}
		all.Wait()
		r.wantBreaker("closed")
	}, limited)
}

func TestASilentServiceTimesOutAndOpensTheBreaker(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.put(hang)
		began := time.Now()
		for range tripAfter {
			wantCode(t, r.stats(), Timeout)
			synctest.Wait()
		}
		r.wantBreaker("open")
		wantCode(t, r.backend.Alive(t.Context()), Timeout)
		if got, want := time.Since(began), tripAfter*Deadline+probeTimeout; got != want {
			t.Errorf("it took %s, want %s", got, want)
		}
	})
}

func TestAHungTrialDoesNotBlockForEver(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.trip()
		r.put(first(1, hang))
		var trial sync.WaitGroup
		trial.Go(func() { _, _ = r.backend.Fixes(t.Context()) })
		synctest.Wait()
		wantCode(t, r.stats(), Unavailable)
		trial.Wait()
		time.Sleep(openFor + time.Second)
		wantOK(t, r.stats())

		// Work inside an archive has no deadline of its own, so it is never the trial.
		r.trip()
		r.put(first(1, hang))
		go r.Sidecar.Verify(t.Context(), openapi.Archive{Name: "big.tar.gz"}) //nolint:errcheck // it hangs until the test ends
		synctest.Wait()
		wantOK(t, r.stats())
	})
}
