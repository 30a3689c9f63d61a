// Package notify posts short notices to a chat's incoming webhook, as the JSON
// {"text": "…"} that Slack and compatible services accept.
package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github-backup-mcp/redact"
)

const timeout = 5 * time.Second

// Config says where notices go.
type Config struct {
	URL     string // of the webhook; if empty, notices are dropped
	Name    string // what the log calls the webhook, since its URL is a credential
	Secrets *redact.Redactor
	Log     *slog.Logger
}

// A Notifier is safe for concurrent use.
type Notifier struct {
	cfg Config

	mu      sync.Mutex
	allSent chan struct{} // closed once every notice so far is sent or has failed
}

// New returns a Notifier. It starts nothing.
func New(cfg Config) *Notifier {
	n := &Notifier{cfg: cfg, allSent: make(chan struct{})}
	close(n.allSent)
	return n
}

// Send redacts text, and posts it once in the background. A failure is logged
// with logArgs, which are slog's pairs of key and value.
func (n *Notifier) Send(text string, logArgs ...any) {
	if n.cfg.URL == "" {
		return
	}
	// Slack reads these three characters as markup.
	text = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(text)
	text, _ = n.cfg.Secrets.String(text)

	sent := make(chan struct{})
	n.mu.Lock()
	earlier := n.allSent
	n.allSent = sent
	n.mu.Unlock()
	go func() {
		defer close(sent)
		if err := n.post(text); err != nil {
			n.cfg.Log.With(logArgs...).Warn(n.cfg.Name+" was not notified", "error", err)
		}
		<-earlier
	}()
}

// Wait returns when every earlier notice is sent or has failed, or when ctx ends.
func (n *Notifier) Wait(ctx context.Context) {
	n.mu.Lock()
	allSent := n.allSent
	n.mu.Unlock()
	select {
	case <-allSent:
	case <-ctx.Done():
	}
}

func (n *Notifier) post(text string) error {
	body, _ := json.Marshal(map[string]string{"text": text}) // a string always encodes
	client := http.Client{
		Timeout:       timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	resp, err := client.Post(n.cfg.URL, "application/json", bytes.NewReader(body))
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err // leave the URL out
	}
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return errors.New("it answered " + resp.Status)
	}
	return nil
}
