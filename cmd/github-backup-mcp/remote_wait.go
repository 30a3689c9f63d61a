package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github-backup-mcp/cmd/internal/cli"
	"github-backup-mcp/redact"
	"github-backup-mcp/upstream/errcode"
)

const (
	// readsFurther starts the warning of a result that a next call can add to.
	readsFurther = "call again to read further"

	maxRemoteWait = 10 * time.Minute
	// maxRemoteStall is longer than the minute in which the Backend's request budget comes back.
	maxRemoteStall = 75 * time.Second
	maxRemotePause = 5 * time.Second
)

// call is callOnce, but repeats a read for as long as the gateway is still reading
// its history and gets further. If it gives up, the result says that it is not complete.
func (r *remote) call(ctx context.Context, name string, arguments json.RawMessage) (doc json.RawMessage, failed bool) {
	doc, failed = r.callOnce(ctx, name, arguments)
	began, advanced := time.Now(), time.Now()
	var gaps []string
	for pause := 100 * time.Millisecond; isRead(name); pause = min(2*pause, maxRemotePause) {
		var result toolResult
		_ = json.Unmarshal(doc, &result) // the caller reports what does not decode
		next := slices.IndexFunc(result.Warnings, func(w string) bool { return strings.HasPrefix(w, readsFurther) })
		switch {
		case gaps != nil && result.Error.Code == string(errcode.RateLimited): // which the repeats may have caused
		case next < 0 || result.Complete || result.Replayed:
			return doc, failed
		case gaps == nil || !slices.Equal(gaps, result.Warnings[:next]):
			gaps, advanced = result.Warnings[:next], time.Now()
			showWaiting(gaps)
		}
		if time.Since(began) > maxRemoteWait || time.Since(advanced) > maxRemoteStall {
			break
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done(): // the next call says so
		}
		doc, failed = r.callOnce(ctx, name, arguments)
	}
	return doc, failed
}

// showWaiting tells a person at a terminal why nothing is printed yet.
func showWaiting(gaps []string) {
	if cli.IsTerminal(os.Stderr) && len(gaps) > 0 {
		fmt.Fprintln(os.Stderr, "Waiting for the gateway:", redact.Visible(gaps[len(gaps)-1]))
	}
}

// isRead reports whether a tool is known to change nothing.
func isRead(name string) bool {
	for _, group := range toolGroups {
		if slices.Contains(group.names, name) {
			return !slices.Contains(group.needs, needsWrites)
		}
	}
	return false
}
