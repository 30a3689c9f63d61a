package pipeline

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github-backup-mcp/policy/state"
	"github-backup-mcp/upstream/errcode"
)

func TestSlowStoreIsBlamedOnlyWhileTheCallHasTime(t *testing.T) {
	var log strings.Builder
	p := &Pipeline{cfg: Config{Log: slog.New(slog.NewTextHandler(&log, nil))}}
	c := new(call)
	locked := fmt.Errorf("%w: waiting for the lock: %w", state.ErrUnavailable, context.DeadlineExceeded)

	ctx, cancel := context.WithCancel(t.Context())
	if got := p.publicError(ctx, c, locked); !strings.Contains(got.Message, "did nothing") || !strings.Contains(log.String(), "the lock") {
		t.Errorf("got %q and the log %q, want the store named in both", got, &log)
	}
	cancel()
	if got := p.publicError(ctx, c, locked); got.Code != errcode.Timeout {
		t.Errorf("got %q, want a timeout", got)
	}
}
