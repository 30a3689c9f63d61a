// Package audit makes a coverage audit: it has package history gather the
// evidence, and package coverage judge it. The audit tool and the watcher share it.
package audit

import (
	"context"
	"time"

	"github-backup-mcp/gateway/internal/coverage"
	"github-backup-mcp/gateway/internal/history"
	"github-backup-mcp/policy/state"
)

// An Auditor is safe for concurrent use.
type Auditor struct {
	evidence *history.Collector
	state    *state.State
}

// New returns an Auditor. It makes no request.
func New(evidence *history.Collector, kept *state.State) *Auditor {
	return &Auditor{evidence: evidence, state: kept}
}

// Options says what an audit goes by.
type Options struct {
	MaxAge time.Duration // of the newest run; zero goes by the gaps between runs
}

// A Result is the outcome of an audit.
type Result struct {
	coverage.Report
	Evidence *history.Evidence
	At       time.Time
	MaxAge   time.Duration // the one that was used
}

// Run makes an audit. It fails only if the Backend cannot be read at all.
func (a *Auditor) Run(ctx context.Context, o Options) (*Result, error) {
	evidence, err := a.evidence.Collect(ctx, history.Query{AskRemote: true})
	if err != nil {
		return nil, err
	}
	options := coverage.Options{Now: time.Now(), MaxAge: o.MaxAge, GitHub: a.evidence.ReadGitHub(ctx, evidence)}
	if options.MaxAge == 0 {
		options.MaxAge = coverage.UsualMaxAge(evidence.View)
	}
	return &Result{Report: coverage.Judge(evidence, options), Evidence: evidence, At: options.Now, MaxAge: options.MaxAge}, nil
}
