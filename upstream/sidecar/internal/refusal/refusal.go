// Package refusal marks the errors whose text a caller may read. The text of
// any other error may hold a path of this host, and goes only to the log.
package refusal

import (
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
)

// A Code is an error code of the contract, with its HTTP status.
type Code struct {
	Name   string
	Status int
}

// The codes of openapi/sidecar.yaml.
var (
	Invalid       = Code{"invalid_argument", http.StatusBadRequest}
	Unauthorized  = Code{"unauthorized", http.StatusUnauthorized}
	NotFound      = Code{"not_found", http.StatusNotFound}
	UnknownRoute  = Code{"unknown_route", http.StatusNotFound}
	Timeout       = Code{"timeout", http.StatusRequestTimeout}
	Changing      = Code{"archive_changing", http.StatusConflict}
	TooLarge      = Code{"too_large", http.StatusRequestEntityTooLarge}
	Damaged       = Code{"integrity_failed", http.StatusUnprocessableEntity}
	NotConfigured = Code{"not_configured", http.StatusFailedDependency}
	Busy          = Code{"rate_limited", http.StatusTooManyRequests}
	Internal      = Code{"internal", http.StatusInternalServerError}
)

// An Error is a refusal. The caller sees Message; the log also sees the cause.
type Error struct {
	Code    Code
	Message string
	cause   error
}

// New returns a refusal with this code.
func (c Code) New(format string, args ...any) error {
	return c.Wrap(nil, format, args...)
}

// Wrap is like New, and keeps cause for the log.
func (c Code) Wrap(cause error, format string, args ...any) error {
	return &Error{c, fmt.Sprintf(format, args...), cause}
}

func (e *Error) Error() string {
	if e.cause == nil {
		return e.Message
	}
	return e.Message + ": " + e.cause.Error()
}

// From returns the refusal in err, or a fixed one if it holds none.
func From(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{Internal, "the sidecar failed; its log says why", err}
}

// Recover turns a panic into *err, if it is deferred. Work that net/http does not
// run needs it, or one odd archive would end the process.
func Recover(err *error) {
	if value := recover(); value != nil {
		*err = fmt.Errorf("panic: %v\n%s", value, debug.Stack())
	}
}
