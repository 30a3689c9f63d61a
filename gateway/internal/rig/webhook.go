package rig

import (
	"crypto/rand"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
)

// A Webhook takes notices and heartbeats, and keeps those that no [Fault] turned away.
type Webhook struct {
	*Service
	URL    string // with Secret as its path
	Secret string

	t      testing.TB
	mu     sync.Mutex
	bodies []string
	read   int
}

// NewWebhook starts a Webhook.
func NewWebhook(t testing.TB) *Webhook {
	w := &Webhook{t: t, Secret: strings.ToLower(rand.Text())}
	w.Service = serve(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a short body fails the test that reads it
		w.mu.Lock()
		defer w.mu.Unlock()
		w.bodies = append(w.bodies, string(body))
	}))
	w.URL = w.Service.URL + "/" + w.Secret
	return w
}

// Bodies returns the body of every request so far.
func (w *Webhook) Bodies() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.bodies)
}

// Next waits for the oldest notice that it has not returned yet.
func (w *Webhook) Next() Doc {
	w.t.Helper()
	Eventually(w.t, "a notice arrives", func() bool { return len(w.Bodies()) > w.read })
	w.read++
	return Parse(w.t, []byte(w.Bodies()[w.read-1]))
}

// WantNoMore fails the test if there is a notice that Next has not returned.
func (w *Webhook) WantNoMore() {
	w.t.Helper()
	if more := w.Bodies()[w.read:]; len(more) > 0 {
		w.t.Errorf("want no more notices, got %.2000q", more)
	}
}

// AwaitMore waits for n more requests.
func (w *Webhook) AwaitMore(n int) {
	w.t.Helper()
	n += len(w.Bodies())
	Eventually(w.t, "more requests arrive", func() bool { return len(w.Bodies()) >= n })
}

// Refuse returns a Fault that answers with the status, and then pairs of a header and its value.
func Refuse(status int, headers ...string) Fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
	}
}
