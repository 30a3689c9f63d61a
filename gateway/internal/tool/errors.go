package tool

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github-backup-mcp/upstream"
)

// The error codes that the gateway gives by itself. Package upstream has the rest.
const (
	Forbidden       upstream.Code = "forbidden"
	ApprovalDenied  upstream.Code = "approval_denied"
	ApprovalExpired upstream.Code = "approval_expired"
	ApprovalInvalid upstream.Code = "approval_invalid"
	InProgress      upstream.Code = "in_progress"
	Internal        upstream.Code = "internal"
)

// An Error is a failure that the caller is told of. Its message says what to do next.
type Error struct {
	Code              upstream.Code `json:"code"`
	Message           string        `json:"message"`
	Fields            []FieldError  `json:"fields,omitempty"`
	RetryAfterSeconds int           `json:"retry_after_seconds,omitempty"`
}

// A FieldError says what is wrong with one argument.
type FieldError struct {
	Field   string `json:"field"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an Error with a formatted message.
func Errorf(code upstream.Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// RetryAfter sets the wait, in whole seconds and never too short, and returns e.
func (e *Error) RetryAfter(wait time.Duration) *Error {
	e.RetryAfterSeconds = int(math.Ceil(wait.Seconds()))
	return e
}

// Explain returns what a caller may be told of err. An error of unknown kind
// could hold anything, so it becomes a fixed phrase with the code Internal.
func Explain(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	if e, ok := errors.AsType[*upstream.Error](err); ok {
		return (&Error{Code: e.Code, Message: e.Message}).RetryAfter(e.RetryAfter)
	}
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return Errorf(upstream.Timeout, "the call ran out of time or was cancelled; try again")
	}
	return Errorf(Internal, "the gateway failed; its log has the cause, so tell the operator")
}
