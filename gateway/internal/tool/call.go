package tool

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"

	"github-backup-mcp/policy"
)

// A Call is one use of a tool: its normalised arguments, and the notices that
// its result will carry. It is not safe for concurrent use.
type Call struct {
	Caller policy.Caller
	// From is where the cursor points. It is zero on a first page.
	From Position
	// Progress tells the client how far long work is. Total may be 0 if unknown.
	Progress func(done, total int, message string)

	Tool          *Tool
	Args          map[string]string // for policy
	Request       json.RawMessage   // the tool's own arguments, normalised
	ApprovalToken string
	Context       string

	in                    any
	typed                 json.RawMessage // Request before a write's text was redacted
	assumptions, warnings []string
	incomplete            bool
	items                 int
	keep                  func(n int) *Position
}

// Warn adds a warning to the result.
func (c *Call) Warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(c.warnings, warning) {
		c.warnings = append(c.warnings, warning)
	}
}

// Incomplete marks the result as not whole, with a warning that says how far it goes.
func (c *Call) Incomplete(format string, args ...any) {
	c.incomplete = true
	c.Warn(format, args...)
}

// Assume notes in the result a choice that the caller left to the tool.
func (c *Call) Assume(format string, args ...any) {
	c.assumptions = append(c.assumptions, fmt.Sprintf(format, args...))
}

// Resolve returns the other repositories whose data the call would reach.
func (c *Call) Resolve(ctx context.Context) ([]string, error) { return c.Tool.resolve(ctx, c) }

// Preview says what Run would do.
func (c *Call) Preview(ctx context.Context) (string, error) { return c.Tool.preview(ctx, c) }

// Run does the tool's work and returns its output, for Render.
func (c *Call) Run(ctx context.Context) (any, error) { return c.Tool.run(ctx, c) }

// Digest stands for every argument but the cursor and the approval token.
func (c *Call) Digest() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\n%s", c.typed, c.Context))
	return hex.EncodeToString(sum[:])
}
