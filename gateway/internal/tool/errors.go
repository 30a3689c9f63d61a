package tool

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github-backup-mcp/upstream"
	"github-backup-mcp/upstream/errcode"
)

// An Error is a failure that the caller is told of. Its message says what to do next.
type Error struct {
	Code              errcode.Code `json:"code"`
	Message           string       `json:"message"`
	Fields            []FieldError `json:"fields,omitempty"`
	RetryAfterSeconds int          `json:"retry_after_seconds,omitempty"`
}

// A FieldError says what is wrong with one argument.
type FieldError struct {
	Field   string `json:"field"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an Error with a formatted message.
func Errorf(code errcode.Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// RetryAfter sets the wait, in whole seconds and never too short, and returns e.
func (e *Error) RetryAfter(wait time.Duration) *Error {
	e.RetryAfterSeconds = int(math.Ceil(wait.Seconds()))
	return e
}

// Explain returns what a caller may be told of err. An error of unknown kind
// could hold anything, so it becomes a fixed phrase with the code internal.
func Explain(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	if e, ok := errors.AsType[*upstream.Error](err); ok {
		return (&Error{Code: e.Code, Message: e.Message}).RetryAfter(e.RetryAfter)
	}
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return Errorf(errcode.Timeout, "the call ran out of time or was cancelled; try again")
	}
	return Errorf(errcode.Internal, "the gateway failed; its log has the cause, so tell the operator")
}

// Invalid returns the error for bad arguments.
func Invalid(faults ...FieldError) *Error {
	sentences := make([]string, len(faults))
	for i, f := range faults {
		sentences[i] = f.Field + ": " + f.Message
	}
	return &Error{Code: errcode.InvalidArgument, Fields: faults, Message: "correct the arguments and call again. " + strings.Join(sentences, ". ")}
}
