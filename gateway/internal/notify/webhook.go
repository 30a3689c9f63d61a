// Package notify posts notices to Slack, Discord, Teams, ntfy or any receiver of
// JSON. A [Webhook] makes one try, and a [Notifier] keeps trying in the background.
package notify

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	timeout       = 10 * time.Second
	maxBackoff    = time.Minute
	maxRetryAfter = time.Hour
)

// A Webhook is a URL that takes notices. The URL is a credential, so no error quotes any part of it.
type Webhook struct {
	URL     string
	Format  Format
	RootCAs *x509.CertPool // nil means the system's
}

// A statusError is an answer other than success.
type statusError struct {
	status     int
	retryAfter time.Duration // zero if it did not say
}

func (e *statusError) Error() string {
	text := fmt.Sprintf("it answered %d %s", e.status, http.StatusText(e.status))
	if e.status/100 == 3 || e.status/100 == 4 && e.status != http.StatusTooManyRequests {
		text += "; check the URL, and that a webhook's format is that of MCP_WEBHOOK_FORMAT"
	}
	return text
}

// Post tries once to deliver n, which must be [Notice.Redacted].
func (w Webhook) Post(ctx context.Context, n *Notice) error {
	header := http.Header{}
	body := w.Format.encode(n, header)
	answer, err := w.do(ctx, http.MethodPost, header, body)
	// A Teams connector answers 200, and reports a failure in the body.
	if _, rest, failed := strings.Cut(answer, "Microsoft Teams endpoint returned HTTP error "); failed && w.Format == Teams {
		status, _ := strconv.Atoi(rest[:min(len(rest), 3)])
		return &statusError{status: status}
	}
	return err
}

// Ping makes the GET that a heartbeat monitor waits for.
func (w Webhook) Ping(ctx context.Context) error {
	_, err := w.do(ctx, http.MethodGet, http.Header{}, nil)
	return err
}

// do makes a request, and returns the start of a successful answer.
func (w Webhook) do(ctx context.Context, method string, header http.Header, body []byte) (string, error) {
	req, err := http.NewRequestWithContext(ctx, method, w.URL, bytes.NewReader(body))
	if err != nil {
		return "", errors.New("it is not a valid URL")
	}
	req.Header = header
	req.Header.Set("User-Agent", "github-backup-mcp")
	if w.Format == Discord { // or it reports success before it has saved the message
		query := req.URL.Query()
		query.Set("wait", "true")
		req.URL.RawQuery = query.Encode()
	}
	client := http.Client{
		Timeout: timeout,
		// Requests are rare, and a kept connection that has died would fail the next.
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: w.RootCAs}, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	resp, err := client.Do(req)
	if err != nil {
		return "", withoutURL(err, req.URL)
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return "", &statusError{resp.StatusCode, retryAfter(resp.Header.Get("Retry-After"))}
	}
	answer, _ := io.ReadAll(io.LimitReader(resp.Body, 1024)) // the status has said that it arrived
	return string(answer), nil
}

// withoutURL also leaves out the host, which at some services is the secret.
func withoutURL(err error, u *url.URL) error {
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	return errors.New(strings.ReplaceAll(err.Error(), u.Hostname(), "HOST"))
}

// retryAfter reads a date or a number of seconds, which from Discord may have a fraction.
func retryAfter(value string) time.Duration {
	wait, _ := time.ParseDuration(value + "s")
	if date, err := http.ParseTime(value); err == nil {
		wait = time.Until(date)
	}
	return min(max(wait, 0), maxRetryAfter)
}

// RetryAfter returns how long the service asked to be left alone, or zero.
func RetryAfter(err error) time.Duration {
	if e, ok := errors.AsType[*statusError](err); ok {
		return e.retryAfter
	}
	return 0
}

// Backoff returns how long to wait after this many failures in a row, from one.
func Backoff(failures int) time.Duration { return min(time.Second<<min(failures-1, 10), maxBackoff) }
