package upstream

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github-backup-mcp/upstream/errcode"
)

// A Code classes a failure. Its text is the error code that agents see.
type Code = errcode.Code

// The failures that a request can end in.
const (
	Unavailable    = errcode.Unavailable
	Rejected       = errcode.Rejected
	Unsupported    = errcode.Unsupported
	NotConfigured  = errcode.NotConfigured
	NotFound       = errcode.NotFound
	RateLimited    = errcode.RateLimited
	Timeout        = errcode.Timeout
	OutcomeUnknown = errcode.OutcomeUnknown

	InvalidArgument = errcode.InvalidArgument
	IntegrityFailed = errcode.IntegrityFailed
	ArchiveChanging = errcode.ArchiveChanging
	TooLarge        = errcode.TooLarge
)

// contractCodes are those that the archive routes send and we pass on.
var contractCodes = []Code{InvalidArgument, NotFound, IntegrityFailed, ArchiveChanging, TooLarge, NotConfigured, Timeout}

// An Error is a failed request. Its Message may be shown to a caller once
// redacted: it never holds the text of a 5xx, which names the database.
type Error struct {
	Code       Code
	Message    string
	Status     int           // of the answer, or 0 without one
	RetryAfter time.Duration // 0 if unknown
	Sent       bool          // a write may have arrived; false means that it provably never left

	fault bool  // the service is to blame: this counts against its breaker
	final bool  // another attempt would end the same way
	cause error // for the log and errors.Is
}

func (e *Error) Error() string { return e.Message }
func (e *Error) Unwrap() error { return e.cause }

// CodeOf returns the Code of err, or "" if it is not an [*Error].
func CodeOf(err error) Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return ""
}

// statusOf returns the status of the answer behind err, or 0.
func statusOf(err error) int {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Status
	}
	return 0
}

// passing reports whether waiting may cure the failure.
func (e *Error) passing() bool { return e.fault || e.Code == RateLimited || e.Code == Unavailable }

// reworded returns a copy of e, which may be shared, with another code and message.
func (e *Error) reworded(code Code, format string, args ...any) *Error {
	c := *e
	c.Code, c.Message = code, fmt.Sprintf(format, args...)
	return &c
}

// unreachable explains a request that got no whole answer.
func (s *service) unreachable(ctx context.Context, cause error) *Error {
	switch why := context.Cause(ctx); {
	case errors.Is(why, context.DeadlineExceeded):
		return &Error{Code: Timeout, fault: true, cause: why, Message: s.name + " did not answer in time; try again shortly, and tell the operator if it lasts"}
	case why != nil:
		return &Error{Code: Timeout, cause: why, Message: "the call was cancelled"}
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](cause); ok {
		return &Error{Code: Unavailable, fault: true, final: true, cause: cause,
			Message: fmt.Sprintf("the certificate of %s is not trusted; have the operator check it against %s, and name a private CA in UPSTREAM_CA_FILE", s.name, s.setting)}
	}
	return &Error{Code: Unavailable, fault: true, cause: cause,
		Message: fmt.Sprintf("%s cannot be reached; try again shortly, and have the operator check that it runs and that %s is right", s.name, s.setting)}
}

// malformed explains a 2xx whose body is not what the route promises.
func (s *service) malformed(cause error) *Error {
	return &Error{Code: Unavailable, fault: true, final: true, cause: cause,
		Message: fmt.Sprintf("%s sent an answer that cannot be used (%v); have the operator check that %s leads to its API", s.name, cause, s.setting)}
}

// maxErrorText is the longest text of a refusal that is passed on or logged.
const maxErrorText = 4 << 10

// refused explains an answer that is not a 2xx.
func (s *service) refused(resp *http.Response, body []byte) *Error {
	code, text := errorText(body)
	if text = cmp.Or(text, strings.TrimSpace(string(body)), "no reason given"); len(text) > maxErrorText {
		// Not cut short: the redactor might not know half a secret.
		text = fmt.Sprintf("%d bytes of text, left out", len(text))
	}
	e := &Error{Code: Rejected, Status: resp.StatusCode, RetryAfter: retryAfter(resp.Header)}
	said := fmt.Sprintf("%s answered %d", s.name, e.Status)
	switch {
	case e.Status >= 500:
		e.Code, e.fault, e.cause = Unavailable, true, errors.New(text)
		e.final = e.Status == http.StatusNotImplemented
		e.Message = said + ": it is failing, or what it reads from is, so nothing is known about what was asked; try again shortly, and tell the operator if it lasts"
	case e.Status < 400:
		e.Message = fmt.Sprintf("%s, a redirect, and those are never followed; have the operator set %s to the final address", said, s.setting)
	case e.Status == http.StatusTooManyRequests:
		e.Code, e.Message = RateLimited, said+": it takes no more requests for now; wait, then try again"
	case slices.Contains(contractCodes, code):
		e.Code, e.Message = code, text
	case e.Status == http.StatusNotFound || e.Status == http.StatusMethodNotAllowed:
		e.Code = Unsupported
		e.Message = fmt.Sprintf("%s: it does not have this route; have the operator check its version and %s", said, s.setting)
	case e.Status == http.StatusUnauthorized || e.Status == http.StatusForbidden:
		e.Message = fmt.Sprintf("%s (%s): it refuses the gateway's own credentials, not yours; have the operator run `github-backup-mcp doctor`", said, text)
	default:
		e.Message = said + ": " + text
	}
	return e
}

// errorText reads any of the services' JSON error shapes.
func errorText(body []byte) (Code, string) {
	var shapes struct {
		Error, Detail json.RawMessage
		Message       string
	}
	if json.Unmarshal(body, &shapes) != nil {
		return "", ""
	}
	var object struct {
		Code    Code
		Message string
	}
	if json.Unmarshal(shapes.Error, &object) == nil && object.Message != "" {
		return object.Code, object.Message
	}
	for _, field := range []json.RawMessage{shapes.Error, shapes.Detail} {
		var text string
		if json.Unmarshal(field, &text) == nil && text != "" {
			return "", text
		}
	}
	// A validation error is a list, which also echoes the whole request.
	var faults []struct{ Msg string }
	_ = json.Unmarshal(shapes.Detail, &faults) // any other shape has no text for us
	texts := make([]string, len(faults))
	for i, f := range faults {
		texts[i] = f.Msg
	}
	return "", cmp.Or(strings.Join(texts, "; "), shapes.Message)
}

// retryAfter reads both forms of RFC 9110, section 10.2.3.
func retryAfter(h http.Header) time.Duration {
	value := h.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(value); err == nil {
		return max(time.Until(at), 0)
	}
	return 0
}
