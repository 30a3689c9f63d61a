// Package demo holds stand-ins for the Backend, the Observatory, the worker and
// GitHub, for the demo command and for tests. They mislead in the same ways as the
// real ones; the documents in package openapi say how.
//
// Start with [NewSampleWorker], which gives the demo's data, and serve
// [System.Backend], [System.Observatory] and [Worker.GitHub]. To play a story of
// your own on a real git store, use [NewWorker]. Where rows alone will do, get a [History]
// from [Sample], [Generate] or [Load], and pass it to [New].
package demo

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Options configures a [System]. The zero value is the later generation with no
// rate limit and no user.
type Options struct {
	// June selects the generation of June 2026, which has other error shapes,
	// and no readiness, search or mail.
	June bool
	// RateLimit is how many requests the Backend admits in a minute, from all
	// clients together. Zero is no limit; the real one is 100.
	RateLimit int
	// Username and Password are those of the Observatory's one user. JWTSecret
	// signs its tokens, and is random if empty.
	Username, Password, JWTSecret string
	// InternalSecret, if set, gives the later Backend the readiness route that
	// demands it.
	InternalSecret string
	// Now is the services' clock. Nil means time.Now.
	Now func() time.Time
	// Zone is the Backend's time zone. Nil means UTC.
	Zone *time.Location
}

// Mail is a mail that the Observatory has sent.
type Mail struct {
	Subject    string   `json:"subject"`
	Markdown   string   `json:"content_markdown"`
	Recipients []string `json:"recipients"` // nil unless the request named some
}

// System is a Backend and an Observatory over one database. It is safe for
// concurrent use.
type System struct {
	opts                    Options
	started                 time.Time
	databaseDown, mailFails atomic.Bool
	rateWindow              rateWindow
	view                    atomic.Pointer[view]

	mu      sync.Mutex
	history *History
	mails   []Mail
}

// New returns a system that starts with a copy of h.
func New(h *History, o Options) *System {
	if o.Now == nil {
		o.Now = time.Now
	}
	o.Zone = cmp.Or(o.Zone, time.UTC)
	o.JWTSecret = cmp.Or(o.JWTSecret, rand.Text())
	s := &System{opts: o, started: o.Now(), history: h.clone()}
	s.view.Store(newView(h, o))
	return s
}

// Update lets change read and alter the history. It must not keep the history,
// or call Update or Mails.
func (s *System) Update(change func(*History)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(s.history)
	s.view.Store(newView(s.history, s.opts))
}

// SetDatabaseDown cuts both services off from the database, or connects them again.
func (s *System) SetDatabaseDown(down bool) { s.databaseDown.Store(down) }

// SetMailFails makes the Observatory's mail server refuse mail, or accept it again.
func (s *System) SetMailFails(fails bool) { s.mailFails.Store(fails) }

// Mails returns the mails sent so far, oldest first.
func (s *System) Mails() []Mail {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.mails)
}

// databaseError is the driver's text, which gives away the user and the host.
const databaseError = "failed to connect to `user=backup database=seeded`: 127.0.0.1:55432 (127.0.0.1): " +
	"dial error: dial tcp 127.0.0.1:55432: connect: connection refused"

// reply is an answer. A body that is a string goes out as plain text, and any
// other as JSON.
type reply struct {
	status int
	body   any
}

func ok(body any) reply { return reply{http.StatusOK, body} }

func (r reply) write(w http.ResponseWriter) {
	if text, isText := r.body.(string); isText {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.WriteHeader(r.status)
		w.Write([]byte(text))
		return
	}
	data, err := json.Marshal(r.body)
	if err != nil {
		reply{http.StatusInternalServerError, err.Error()}.write(w)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(r.status)
	w.Write(data)
}

// problem is an error in the form that the later generation of both services gives it.
type problem struct {
	Code      string `json:"code"`
	Message   string `json:"message"`
	Details   any    `json:"details,omitempty"`
	RequestID string `json:"request_id,omitempty"`
}

func newProblem(status int, message string, details any) *problem {
	code := "INTERNAL_ERROR"
	switch status {
	case http.StatusBadRequest:
		code = "BAD_REQUEST"
	case http.StatusUnauthorized:
		code = "UNAUTHORIZED"
	case http.StatusNotFound:
		code = "NOT_FOUND"
	case http.StatusUnprocessableEntity:
		code = "VALIDATION_ERROR"
	case http.StatusTooManyRequests:
		code = "RATE_LIMITED"
	case http.StatusServiceUnavailable:
		code = "SERVICE_UNAVAILABLE"
	}
	return &problem{Code: code, Message: message, Details: details}
}

// status is the later generation's answer to a health or readiness check.
type status struct {
	Status        string    `json:"status"`
	Components    any       `json:"components,omitempty"`
	UptimeSeconds int64     `json:"uptime_seconds"`
	Timestamp     time.Time `json:"timestamp"`
}

func (s *System) status(word string, components any) status {
	now := s.opts.Now()
	return status{word, components, int64(now.Sub(s.started).Seconds()), now.UTC().Truncate(time.Second)}
}

// tagRequest echoes or creates a request id, as the later generation does.
func (s *System) tagRequest(w http.ResponseWriter, r *http.Request) {
	if !s.opts.June {
		w.Header().Set("X-Request-ID", cmp.Or(r.Header.Get("X-Request-ID"), rand.Text()))
	}
}
