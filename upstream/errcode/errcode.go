// Package errcode lists the error codes that agents see. It imports nothing, so
// every layer can use it.
package errcode

// A Code classes a failure. Its text is stable: programs may branch on it.
type Code string

// Failures of a request to another service.
const (
	Unavailable    Code = "upstream_unavailable"
	Rejected       Code = "upstream_rejected"
	Unsupported    Code = "upstream_unsupported"
	NotConfigured  Code = "not_configured"
	RateLimited    Code = "rate_limited"
	Timeout        Code = "timeout"
	OutcomeUnknown Code = "outcome_unknown"
)

// Faults in what was asked for.
const (
	InvalidArgument Code = "invalid_argument"
	NotFound        Code = "not_found"
	TooLarge        Code = "too_large"
	IntegrityFailed Code = "integrity_failed"
	ArchiveChanging Code = "archive_changing"
)

// Refusals and failures of the gateway itself.
const (
	Forbidden       Code = "forbidden"
	ApprovalDenied  Code = "approval_denied"
	ApprovalExpired Code = "approval_expired"
	ApprovalInvalid Code = "approval_invalid"
	InProgress      Code = "in_progress"
	Internal        Code = "internal"
)
