package upstream

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github-backup-mcp/upstream/internal/assertion"
)

// maxAnswerBytes leaves room for a 10 MiB file in base64.
const maxAnswerBytes = 16 << 20

var (
	errTooLarge = fmt.Errorf("it is over %d MiB", maxAnswerBytes>>20)
	errIdleConn = errors.New("a pooled connection broke")
)

// exchange is the http.RoundTripper of one request, and sees each attempt.
type exchange struct {
	*service
	request

	tries   int
	began   time.Time // when the first attempt left
	routed  bool      // this attempt has asked for a connection
	sent    bool      // some attempt got one
	answer  []byte
	failure *Error // of the last attempt
}

// RoundTrip makes one attempt and keeps its outcome. Whatever is not a whole
// 2xx is an error, so http.Client never sees a redirect that it could follow.
func (x *exchange) RoundTrip(req *http.Request) (*http.Response, error) {
	x.tries++
	x.routed = false
	if x.answer, x.failure = x.attempt(req); x.failure != nil {
		return nil, x.failure
	}
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

func (x *exchange) attempt(req *http.Request) ([]byte, *Error) {
	ctx := req.Context()
	metered := x.budget != nil && strings.HasPrefix(x.uri, "/api/")
	if metered {
		if e := x.spend(ctx); e != nil {
			if x.failure != nil && x.failure.fault {
				// That no retry can be afforded must not hide why one was wanted.
				e = x.failure
				e.final = true
			}
			return nil, e
		}
	}
	resp, err := x.transmit(req)
	if metered {
		x.budget.settle(resp)
	}
	if err != nil {
		return nil, x.unreachable(ctx, err)
	}
	defer resp.Body.Close()

	var body bytes.Buffer
	if resp.ContentLength <= maxAnswerBytes {
		body.Grow(int(resp.ContentLength) + bytes.MinRead)
		_, err = body.ReadFrom(io.LimitReader(resp.Body, maxAnswerBytes+1))
	}
	switch {
	case resp.ContentLength > maxAnswerBytes || body.Len() > maxAnswerBytes:
		return nil, x.malformed(errTooLarge)
	case err != nil:
		return nil, x.unreachable(ctx, err)
	case resp.StatusCode/100 != 2:
		return nil, x.refused(resp, body.Bytes())
	}
	return body.Bytes(), nil
}

// spend takes one request from the budget, and waits for it if there is time.
func (x *exchange) spend(ctx context.Context) *Error {
	for {
		wait := x.budget.take(ctx, CallOf(ctx).Caller, x.spare)
		if wait == 0 {
			return nil
		}
		if x.spare || x.probe || !x.canWait(wait) {
			return &Error{Code: RateLimited, RetryAfter: wait, Message: "the gateway has used this minute's requests to " + x.name + "; wait, then try again"}
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return x.unreachable(ctx, ctx.Err())
		}
	}
}

// transmit signs a copy of req and sends it.
func (x *exchange) transmit(req *http.Request) (*http.Response, error) {
	call := CallOf(req.Context())
	ctx := context.WithValue(req.Context(), exchangeKey{}, x)
	transport := x.reads
	if x.write {
		transport = x.writes
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { x.sent = true }})
	}
	req = req.WithContext(ctx)
	req.Header = http.Header{"Accept": {"application/json"}, "User-Agent": {"github-backup-mcp"}}
	set := func(name, value string) {
		// The Transport would refuse the request, and the service take the blame.
		if value != "" && !strings.ContainsFunc(value, unicode.IsControl) {
			req.Header.Set(name, value)
		}
	}
	set("X-Request-Id", call.RequestID)
	set("Traceparent", call.Traceparent)
	set("X-Internal-Secret", x.internalSecret)
	if x.body != nil {
		set("Content-Type", "application/json")
	}
	maps.Copy(req.Header, x.header)
	if len(x.key) > 0 {
		token, err := x.key.Sign(call.Caller, assertion.Request{Audience: x.audience, Method: req.Method, URI: req.URL.RequestURI(), Body: x.body})
		if err != nil {
			return nil, err
		}
		set(assertion.Header, token)
	}
	x.attempts.Add(1)
	x.began = cmp.Or(x.began, time.Now())
	return transport.RoundTrip(req)
}

type exchangeKey struct{}

// proxyOncePerAttempt is the Transport's Proxy hook, which runs before each
// connection is picked. The Transport would replay a GET whose pooled
// connection broke, with a spent assertion and outside the budget; failing
// here hands that retry to us.
func proxyOncePerAttempt(req *http.Request) (*url.URL, error) {
	x := req.Context().Value(exchangeKey{}).(*exchange)
	if x.routed {
		return nil, errIdleConn
	}
	x.routed = true
	return http.ProxyFromEnvironment(req)
}
