package sidecar

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github-backup-mcp/upstream/sidecar/internal/host"
	"github-backup-mcp/upstream/sidecar/internal/queue"
)

// Claim writes the pending run requests in stateDir to w as JSON lines, marks
// them claimed and returns their number. It needs no running Server.
func Claim(ctx context.Context, stateDir string, w io.Writer) (int, error) {
	if err := os.MkdirAll(stateDir, 0o700); err != nil {
		return 0, err
	}
	// Root could claim, but would leave a file that the server may not read.
	if info, err := os.Stat(filepath.Join(stateDir, seenDir)); err == nil && host.OwnedByOther(info) {
		return 0, errors.New("the sidecar in SIDECAR_STATE_DIR runs as another user; run claim as that user")
	}
	return queue.Queue{Dir: stateDir}.Claim(ctx, w)
}
