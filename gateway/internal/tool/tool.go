// Package tool turns an input type, an output type and a function into an MCP
// tool that keeps the rules common to every call: forgiving but strict
// arguments, schemas, cursors, and one redacted result of bounded size.
//
// The fields of an input type are its arguments. Besides json, they take
// these tags:
//
//	desc      what the argument means
//	required  "true" if it must be given
//	default   the value assumed otherwise
//	enum      the allowed values, with commas between
//	max       a number above this is lowered to it, with a warning
//	most      a number above this, or a text with more characters, is refused
//
// A field is an int or int64 (1 or more), a bool, a string, a []string with
// enum, or one of [Line], [Repo], [ArchiveName], [Path] and [Prefix].
package tool

import (
	"cmp"
	"context"
	"encoding/json"
	"reflect"
	"time"

	"github-backup-mcp/policy"
	"github-backup-mcp/upstream"
)

// Effect is what a tool does to the world.
type Effect int

// The effects. Policy can ask for consent to the last two.
const (
	Reads     Effect = iota
	Discloses        // reads what archives hold
	Writes
)

// Info describes a tool.
type Info struct {
	Name, Title, Description string

	Effect      Effect
	Destructive bool          // of a write: it can lead to the loss of what exists
	OpenWorld   bool          // it reaches beyond the backup system
	Untrusted   bool          // its result holds text that others wrote
	Paged       bool          // it takes a cursor
	Timeout     time.Duration // zero means upstream.Deadline
}

// Def defines a tool.
type Def[In, Out any] struct {
	Info

	// Resolve, if set, returns the other repositories whose data the call
	// would reach, so that policy is asked about them too.
	Resolve func(context.Context, *Call, *In) ([]string, error)
	// Preview says what Run would do. Only tools that can need consent have one.
	Preview func(context.Context, *Call, *In) (string, error)
	// Run does the work.
	Run func(context.Context, *Call, *In) (*Out, error)
}

// A Tool is a Def of any types.
type Tool struct {
	Info
	Policy policy.Tool

	in, out reflect.Type
	params  []param
	resolve func(context.Context, *Call) ([]string, error)
	preview func(context.Context, *Call) (string, error)
	run     func(context.Context, *Call) (any, error)
}

// New returns the tool that d defines. It panics if In is not a valid input type.
func New[In, Out any](d Def[In, Out]) *Tool {
	t := &Tool{Info: d.Info, in: reflect.TypeFor[In](), out: reflect.TypeFor[Out]()}
	t.Timeout = cmp.Or(t.Timeout, upstream.Deadline)
	t.params = paramsOf(t.in, false)
	if t.Paged {
		t.params = append(t.params, paramsOf(reflect.TypeFor[common](), true)[0])
	}
	if t.Effect != Reads {
		t.params = append(t.params, paramsOf(reflect.TypeFor[common](), true)[1:]...)
	}
	t.Policy = policy.Tool{Name: t.Name, Write: t.Effect == Writes, Consent: t.Effect != Reads}
	for _, p := range t.params {
		if p.decisive() {
			t.Policy.Args = append(t.Policy.Args, p.forPolicy())
		}
	}

	t.run = func(ctx context.Context, c *Call) (any, error) { return d.Run(ctx, c, c.in.(*In)) }
	t.preview = func(ctx context.Context, c *Call) (string, error) { return d.Preview(ctx, c, c.in.(*In)) }
	t.resolve = func(ctx context.Context, c *Call) ([]string, error) {
		if d.Resolve == nil {
			return nil, nil
		}
		return d.Resolve(ctx, c, c.in.(*In))
	}
	return t
}

// common holds the arguments that belong to the pipeline and not to a tool.
type common struct {
	Cursor        Line   `json:"cursor" desc:"next_cursor of the last result; keep the other arguments the same."`
	ApprovalToken Line   `json:"approval_token" desc:"From approval.token, once consent is given."`
	Context       string `json:"context" most:"500" desc:"Which job or chat asks, for the approver and the audit trail."`
}

// Join returns one JSON object with the members of two, as json.Marshal wrote them.
func Join(a, b json.RawMessage) json.RawMessage {
	switch {
	case len(a) <= len("{}"):
		return b
	case len(b) <= len("{}"):
		return a
	}
	joined := make([]byte, 0, len(a)+len(b))
	return append(append(append(joined, a[:len(a)-1]...), ','), b[1:]...)
}
