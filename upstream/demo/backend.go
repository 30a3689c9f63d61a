package demo

import (
	"math"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	staleAfter   = 30 * time.Minute
	staleMessage = "Marked completed after stale running state"
)

// backend is the stand-in for the Backend API.
type backend struct{ *System }

// Backend returns the handler of the Backend API.
func (s *System) Backend() http.Handler {
	b := backend{s}
	mux := http.NewServeMux()
	refuse := func(w http.ResponseWriter, allow string) {
		w.Header().Set("Allow", allow)
		b.fail(http.StatusMethodNotAllowed, "Method Not Allowed").write(w)
	}
	// Each route names its answer for when the database is down.
	get := func(path string, down reply, up func(*http.Request) reply) {
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.Method != http.MethodGet && r.Method != http.MethodHead:
				refuse(w, "GET, HEAD, OPTIONS")
			case down != reply{} && s.databaseDown.Load():
				down.write(w)
			default:
				up(r).write(w)
			}
		})
	}
	queryFailed := bareError(http.StatusInternalServerError, databaseError)
	analyticsFailed := b.fail(http.StatusInternalServerError, databaseError)
	get("/health", reply{}, b.health)
	if !s.opts.June {
		get("/ready", reply{}, b.ready)
		if s.opts.InternalSecret != "" {
			get("/api/internal/health/ready", reply{}, b.internalReady)
		}
	}
	get("/api/backups", queryFailed, b.listRuns)
	get("/api/backups/latest", latestRun(nil), b.latestRun)
	get("/api/backups/{id}", noRun(), b.getRun)
	get("/api/dashboard/stats", analyticsFailed, b.getStats)
	get("/api/metrics", queryFailed, b.getMetrics)
	get("/api/logs", queryFailed, b.listLogs)
	get("/api/repos", queryFailed, b.listRepos)
	get("/api/backup-fixes", queryFailed, b.listFixes)
	get("/api/backup-fixes/{id}", noFix(), b.getFix)
	get("/api/backup-runs/{id}/fixes", queryFailed, b.listRunFixes)
	get("/api/analytics/history", analyticsFailed, b.listSnapshots)
	get("/api/analytics/latest", b.noSnapshot(), b.latestSnapshot)
	get("/api/analytics/{id}", b.noSnapshot(), b.getSnapshot)
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { refuse(w, "OPTIONS") })

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.tagRequest(w, r)
		if s.opts.RateLimit == 0 || !strings.HasPrefix(r.URL.Path, "/api/") || b.admit(w) {
			mux.ServeHTTP(w, r)
		}
	})
}

// admit counts a request against the rate limit, and answers it if it is over.
func (b backend) admit(w http.ResponseWriter) bool {
	used, left := b.rateWindow.count(b.opts.Now())
	seconds := strconv.Itoa(int(math.Ceil(left.Seconds())))
	if used > b.opts.RateLimit {
		refusal := b.fail
		if b.opts.June {
			refusal = bareError
		}
		w.Header().Set("Retry-After", seconds)
		refusal(http.StatusTooManyRequests, "rate limit exceeded. try again later.").write(w)
		return false
	}
	w.Header().Set("X-Ratelimit-Limit", strconv.Itoa(b.opts.RateLimit))
	w.Header().Set("X-Ratelimit-Remaining", strconv.Itoa(b.opts.RateLimit-used))
	w.Header().Set("X-Ratelimit-Reset", seconds)
	return true
}

// rateWindow counts requests in a fixed minute that starts with the first of them.
type rateWindow struct {
	mu   sync.Mutex
	ends time.Time
	used int
}

func (w *rateWindow) count(now time.Time) (used int, left time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !now.Before(w.ends) {
		w.ends, w.used = now.Add(time.Minute), 0
	}
	w.used++
	// A request that read the clock before the window's first must not see more than a minute.
	return w.used, min(w.ends.Sub(now), time.Minute)
}

// closeStale closes the newest running run if it has long been silent, and
// returns the view after that.
func (b backend) closeStale() *view {
	v, now := b.view.Load(), b.opts.Now()
	if v.running == nil {
		return v
	}
	id, lastActive := v.running.ID, v.running.StartedAt
	if logs := v.logs[logFilter{"", true, id}]; len(logs) > 0 {
		lastActive = logs[0].CreatedAt
	}
	if now.Sub(lastActive) < staleAfter {
		return v
	}
	b.Update(func(h *History) {
		for i, run := range h.Runs {
			if run.ID == id && run.Status == "running" {
				endRun(&h.Runs[i], now, staleMessage)
			}
		}
	})
	return b.view.Load()
}

func (b backend) health(*http.Request) reply {
	if b.opts.June {
		return ok("OK")
	}
	return ok(b.status("ok", nil))
}

func (b backend) ready(*http.Request) reply {
	components := struct {
		Database  string `json:"database"`
		Websocket struct {
			ActiveClients int `json:"active_clients"`
		} `json:"websocket"`
	}{Database: "connected"}
	if b.databaseDown.Load() {
		components.Database = "disconnected"
		return wrappedError(http.StatusServiceUnavailable, "service not ready", components)
	}
	return ok(b.status("ready", components))
}

func (b backend) internalReady(r *http.Request) reply {
	if r.Header.Get("X-Internal-Secret") != b.opts.InternalSecret {
		return wrappedError(http.StatusUnauthorized, "invalid internal secret", nil)
	}
	return b.ready(r)
}

// fail is an error that the June generation sends as plain text.
func (b backend) fail(status int, message string) reply {
	if b.opts.June {
		return reply{status, message}
	}
	return wrappedError(status, message, nil)
}

func bareError(status int, message string) reply {
	return reply{status, struct {
		Error string `json:"error"`
	}{message}}
}

func wrappedError(status int, message string, details any) reply {
	return reply{status, struct {
		Success bool     `json:"success"`
		Message string   `json:"message"`
		Error   *problem `json:"error"`
	}{false, message, newProblem(status, message, details)}}
}
