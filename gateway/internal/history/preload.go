package history

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github-backup-mcp/gateway/internal/prose"
	"github-backup-mcp/upstream"
	"github-backup-mcp/upstream/errcode"
)

// Preload gives up when nothing has been read for so many passes, or while it waits for the rate limit, for so long.
const (
	maxIdlePasses = 3
	maxIdleTime   = 2 * time.Minute
)

// progress is how far a pass has got.
type progress struct {
	runsCovered, runs int
	detailsLeft       int
	linesAfter        time.Time
	bytes             int           // of the index
	wait              time.Duration // until the Backend's rate limit allows another request
}

func (p progress) String() string {
	text := fmt.Sprintf("read %d of %d runs", p.runsCovered, p.runs)
	if p.runsCovered == p.runs && p.detailsLeft > 0 {
		text += ", and the results of " + prose.Count(p.detailsLeft, "run") + " are still to come"
	}
	return text
}

// Preload reads all the history that an audit needs, and waits for the Backend's
// rate limit as often as it must. It stops when reading gets no further; the
// next audit then says why. report is called before each further pass.
func (c *Collector) Preload(ctx context.Context, report func(message string)) {
	var last progress
	for idle, advanced := 0, time.Now(); idle < maxIdlePasses && time.Since(advanced) < maxIdleTime; {
		now := last
		e, err := c.Collect(upstream.WithCall(ctx, upstream.CallOf(ctx).Fork()), Query{})
		switch {
		case err != nil:
			now.wait = rateLimitWait(err)
		case e.Stale:
			now.wait = rateLimitWait(e.stale)
		case e.Next == "":
			return
		default:
			now = e.progress
		}
		if now.wait == 0 && (err != nil || e.Stale) {
			return
		}
		if now.bytes != last.bytes || !now.linesAfter.Equal(last.linesAfter) {
			idle, advanced = 0, time.Now()
		}
		if last = now; now.wait == 0 {
			idle++
			report(now.String())
			continue
		}
		report(fmt.Sprintf("%s; waiting %s for the Backend's rate limit", now, now.wait.Round(time.Second)))
		select {
		case <-ctx.Done():
			return
		case <-time.After(now.wait):
		}
	}
}

// rateLimitWait returns how long err says to wait for a rate limit, or zero if it is another error.
func rateLimitWait(err error) time.Duration {
	if e, ok := errors.AsType[*upstream.Error](err); ok && e.Code == errcode.RateLimited {
		return min(max(e.RetryAfter, time.Second), time.Minute+time.Second)
	}
	return 0
}
