package upstream

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github-backup-mcp/upstream/errcode"
	"github-backup-mcp/upstream/internal/transport"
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

// sidecarCodes are the codes in the sidecar's error bodies that are passed on to callers.
var sidecarCodes = []Code{InvalidArgument, NotFound, IntegrityFailed, ArchiveChanging, TooLarge, NotConfigured, Timeout}

// An Error is a failed request. Its Code classes the failure, and its Message
// may be shown to a caller once redacted. Status is that of the answer, if any,
// and RetryAfter how long to wait, if known. For a write, Sent is false only if
// the request provably never left.
type Error = transport.Error

// CodeOf returns the Code of err, or "" if it is not an [*Error].
func CodeOf(err error) Code { return transport.CodeOf(err) }

// explainUnsupported gives an Unsupported error a message that says what to do.
// It returns any other error unchanged.
func explainUnsupported(err error, message string) error {
	e, ok := errors.AsType[*Error](err)
	if !ok || e.Code != Unsupported {
		return err
	}
	explained := *e // the cache may hold e
	explained.Message = message
	return &explained
}

// errorParser returns the ParseError function for one of the three services.
func errorParser(name, setting string) func(*transport.Response) (Code, string) {
	return func(resp *transport.Response) (Code, string) {
		code, text := parseErrorBody(resp.Body)
		switch {
		case slices.Contains(sidecarCodes, code):
			return code, text
		case resp.Status == http.StatusNotFound || resp.Status == http.StatusMethodNotAllowed:
			return Unsupported, fmt.Sprintf("%s answered %d: it does not have this route; have the operator check its version and %s", name, resp.Status, setting)
		}
		return "", text
	}
}

// parseErrorBody reads any of the services' JSON error shapes.
func parseErrorBody(body []byte) (Code, string) {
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
	var problems []struct{ Msg string }
	_ = json.Unmarshal(shapes.Detail, &problems) // any other shape has no text for us
	texts := make([]string, len(problems))
	for i, f := range problems {
		texts[i] = f.Msg
	}
	return "", cmp.Or(strings.Join(texts, "; "), shapes.Message)
}
