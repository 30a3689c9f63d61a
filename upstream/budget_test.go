package upstream

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github-backup-mcp/upstream/demo"
	"github-backup-mcp/upstream/errcode"
)

// page tells reads apart, so that each needs a request.
var page atomic.Int64

func (r *rig) readAnew(b *Backend, caller string) error {
	return errOf(b.Repos(r.as(caller), int(page.Add(1)+1)))
}

// flood has the caller read with several connections for as long as given.
func (r *rig) flood(b *Backend, caller string, width int, length time.Duration) *sync.WaitGroup {
	var all sync.WaitGroup
	ends := time.Now().Add(length)
	for range width {
		all.Go(func() {
			for time.Now().Before(ends) {
				if err := r.readAnew(b, caller); CodeOf(err) == RateLimited {
					time.Sleep(3 * time.Second)
				} else if err != nil {
					r.t.Errorf("%s: %v", caller, err)
					return
				}
			}
		})
	}
	return &all
}

// wantPaced checks that the Backend never said 429, and how many requests it got.
func (r *rig) wantPaced(least, most int) {
	r.t.Helper()
	seen := r.seen("/api/")
	for i, a := range seen {
		if a.status == http.StatusTooManyRequests {
			r.t.Fatalf("request %d got a 429, %s after the first", i, a.at.Sub(seen[0].at))
		}
	}
	if len(seen) < least || len(seen) > most {
		r.t.Errorf("got %d requests, want %d to %d", len(seen), least, most)
	}
}

// uneven delays requests and answers, so that they overtake each other.
func uneven(seed uint64) front {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(seed, 0))
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		mu.Lock()
		there, back := random.Int64N(300), random.Int64N(700)
		mu.Unlock()
		time.Sleep(time.Duration(there) * time.Millisecond)
		next.ServeHTTP(w, r)
		time.Sleep(time.Duration(back) * time.Millisecond)
	}
}

func rateLimit(n int) setup {
	return func(c *Config, o *demo.Options) { c.RateLimit, o.RateLimit = n, 100 }
}

func TestTheBackendNeverSays429(t *testing.T) {
	for limit, perMinute := range map[int]int{30: 30, 90: 90, 0: 100, 500: 100} {
		t.Run(strconv.Itoa(limit), func(t *testing.T) {
			simulate(t, func(t *testing.T, r *rig) {
				r.put(uneven(uint64(limit)))
				wantOK(t, r.stats()) // without a limit of our own, only an answer tells of one
				for i := range 120 {
					r.flood(r.backend, "agent-"+strconv.Itoa(i), 1, 160*time.Second)
				}
				time.Sleep(179 * time.Second)
				r.wantPaced(3*perMinute*9/10, 3*perMinute)
			}, rateLimit(limit))
		})
	}
}

func TestRequestsOfOthersAtOurAddressAreLeftRoomFor(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		for range 70 {
			r.System.Backend().ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/api/nope", nil))
		}
		wantOK(t, r.stats())
		if left, ok := r.backend.BudgetLeft(); left != 29 || !ok {
			t.Errorf("got %d requests left, want 29", left)
		}
		r.flood(r.backend, "agent", 8, 40*time.Second).Wait()
		r.wantPaced(25, 30)
	}, limited)
}

func TestASpentBudgetIsWaitedForOnlyWithinTheDeadline(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.use(90)
		if e := wantCode(t, r.stats(), RateLimited); e.RetryAfter.Truncate(time.Second) != time.Minute {
			t.Errorf("got a wait of %s, want a minute", e.RetryAfter)
		}
		wantOK(t, r.backend.Alive(t.Context()))
		time.Sleep(50 * time.Second)
		wantCode(t, errOf(r.backend.RunForScan(r.as("scan"), 1)), RateLimited)
		wantOK(t, r.stats())
		r.wantPaced(91, 91)
	}, limited)
}

func TestA429HoldsBackEveryCaller(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.put(first(1, answering(429, "", "Retry-After", "40")))
		wantCode(t, r.stats(), RateLimited)
		wantCode(t, r.readAnew(r.backend, "other"), RateLimited)
		r.wantSeen("", 1)
		time.Sleep(40 * time.Second)
		wantOK(t, r.stats())
	})
}

func TestAnOutageOnTheLastRequestIsStillAnOutage(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.use(89)
		r.SetDatabaseDown(true)
		wantCode(t, r.stats(), Unavailable)
		r.wantPaced(90, 90)
	}, limited)
}

func TestAGreedyCallerDoesNotStarveOthers(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		greedy := r.flood(r.backend, "greedy", 32, 3*time.Minute)
		time.Sleep(time.Second)
		for minute := range 3 {
			for range 12 { // a diagnosis
				wantOK(t, r.readAnew(r.backend, "busy"))
			}
			for i := range 5 {
				time.Sleep(12 * time.Second)
				wantOK(t, r.readAnew(r.backend, "light-"+strconv.Itoa(minute*5+i)))
			}
		}
		greedy.Wait()
		r.wantPaced(250, 360)
	}, limited)
}

func TestACrowdAndAScanGoOnBesideAGreedyCaller(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		wantOK(t, r.readAnew(r.backend, "early"))
		greedy := r.flood(r.backend, "greedy", 32, 3*time.Minute)
		scanned, lines := 0, r.backend.Logs(1, 0, "")
		for i := range 90 {
			time.Sleep(2 * time.Second)
			wantOK(t, r.readAnew(r.backend, "light-"+strconv.Itoa(i%30)))
			if _, err := lines.Next(r.as("scanner")); err == nil {
				scanned++
			}
		}
		greedy.Wait()
		if scanned < 30 {
			t.Errorf("a scan read %d pages in three minutes, want 30 or more", scanned)
		}
	}, limited)
}

func TestAGreedyCallerDoesNotKeepAProbeFromItsAnswer(t *testing.T) {
	for _, caller := range []string{"greedy", "other"} {
		for first := time.Duration(0); first < time.Minute; first += 1900 * time.Millisecond {
			simulate(t, func(t *testing.T, r *rig) {
				greedy := r.flood(r.backend, "greedy", 8, 130*time.Second)
				time.Sleep(first)
				for range 70 {
					wantOK(t, errOf(r.backend.Pulse(r.as(caller))))
					time.Sleep(time.Second)
				}
				greedy.Wait()
			}, limited, cached)
		}
	}
}

func TestAScanLeavesAReserveAndNeverWaits(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		began, lines := time.Now(), r.backend.Logs(1, 0, "")
		var err error
		for err == nil {
			_, err = lines.Next(r.as("scanner"))
		}
		wantCode(t, err, RateLimited)
		r.wantPaced(60, 70)
		r.use(15)
		if time.Since(began) > 0 {
			t.Errorf("somebody waited for %s", time.Since(began))
		}
	}, limited)
}

func TestJoiningAGreedyCallersReadCostsNothing(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		for range 72 {
			wantOK(t, r.readAnew(r.backend, "greedy"))
		}
		// It waits for its turn, loses that to others, and runs out of time.
		go r.backend.Stats(r.as("greedy")) //nolint:errcheck // only the caller who joins matters
		synctest.Wait()
		r.use(10)
		wantOK(t, r.stats())
	}, limited)
}

// counter is a Counter in memory.
type counter struct {
	mu    sync.Mutex
	ends  time.Time
	used  int
	down  bool
	asked int
}

func (c *counter) take(_ context.Context, ceiling int) (bool, int, time.Duration, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.asked++; c.down {
		return false, 0, 0, errors.New("the store is down")
	}
	if !time.Now().Before(c.ends) {
		c.ends, c.used = time.Now().Add(time.Minute), 0
	}
	granted := c.used < ceiling
	if granted {
		c.used++
	}
	return granted, c.used, time.Until(c.ends), nil
}

func (c *counter) share(cfg *Config, _ *demo.Options) { cfg.RateLimit, cfg.Shared = 90, c.take }

func TestReplicasShareOneBudget(t *testing.T) {
	simulate(t, func(_ *testing.T, r *rig) {
		r.put(uneven(1))
		for i := range 3 {
			r.flood(r.replica().Backend, "agent-"+strconv.Itoa(i), 8, 100*time.Second)
		}
		time.Sleep(119 * time.Second)
		r.wantPaced(165, 180)
	}, new(counter).share)
}

func TestWithoutTheSharedCounterTheLocalOneHolds(t *testing.T) {
	shared := &counter{down: true}
	simulate(t, func(t *testing.T, r *rig) {
		r.use(90)
		wantCode(t, r.stats(), RateLimited)
		if shared.asked != 1 {
			t.Errorf("a store that is down was asked %d times in one instant", shared.asked)
		}
		shared.down = false
		time.Sleep(time.Minute)
		if wantOK(t, r.stats()); shared.used != 1 {
			t.Error("the store is not used again")
		}
	}, shared.share)
}

func TestAPanicInASharedReadFailsOnlyItsCallers(t *testing.T) {
	var broken atomic.Bool
	shared := new(counter)
	simulate(t, func(t *testing.T, r *rig) {
		wantOK(t, r.stats())
		r.trip() // so that the panic comes in the breaker's one trial call
		r.put(nil)
		broken.Store(true)
		e := wantCode(t, r.stats(), errcode.Internal)
		if strings.Contains(e.Message, "a bug") || !strings.Contains(r.logged(), "a bug") {
			t.Errorf("got %q and the log %q, want the panic in the log alone", e.Message, r.logged())
		}
		broken.Store(false)
		wantOK(t, r.stats())
		time.Sleep(2 * time.Minute)
		if left, _ := r.backend.BudgetLeft(); left != 100 {
			t.Errorf("got %d requests left in a new minute, want all 100", left)
		}
	}, rateLimit(100), func(c *Config, _ *demo.Options) {
		c.Shared = func(ctx context.Context, ceiling int) (bool, int, time.Duration, error) {
			if broken.Load() {
				panic("a bug")
			}
			return shared.take(ctx, ceiling)
		}
	})
}
