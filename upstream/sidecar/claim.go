package sidecar

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github-backup-mcp/upstream/sidecar/internal/host"
	"github-backup-mcp/upstream/sidecar/internal/queue"
)

// ErrUnusedState says that a state directory can hold no request, and so is likely the wrong one.
var ErrUnusedState = errors.New("no sidecar has ever kept its queue here; start it, or give claim its SIDECAR_STATE_DIR")

// Claim writes the pending run requests in stateDir to w as JSON lines, marks
// them claimed and returns their number. It needs no running Server.
func Claim(ctx context.Context, stateDir string, w io.Writer) (int, error) {
	info, err := os.Stat(filepath.Join(stateDir, seenDir))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return 0, fmt.Errorf("%s: %w", stateDir, ErrUnusedState)
	case err != nil:
		return 0, fmt.Errorf("SIDECAR_STATE_DIR: %w; run claim as the sidecar's user, with its setting", err)
	case host.OwnedByOther(info): // root could claim, but would leave a file that the server may not read
		return 0, errors.New("the sidecar in SIDECAR_STATE_DIR runs as another user; run claim as that user")
	}
	return queue.Queue{Dir: stateDir}.Claim(ctx, w)
}
