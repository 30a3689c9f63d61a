package store

import (
	"context"
	"strconv"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar/internal/git"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
)

// A PushState says how much of a History is on the remote.
type PushState struct {
	*History
	Pushed    int // the commits up to this number are on the remote
	Remote    openapi.StoreRemote
	RemoteErr error // why the remote is unreachable, in full, for the log
}

// PushState compares the store with remote. If that is nil or does not answer,
// it goes by the store's own record of the last push.
func (r *Repository) PushState(ctx context.Context, remote *Remote) (PushState, error) {
	h, err := r.History(ctx)
	if err != nil {
		return PushState{}, err
	}
	s := PushState{History: h, Remote: openapi.StoreRemote{Status: "not_configured"}}
	if remote == nil {
		s.Pushed, _, err = h.sharedWith(ctx, h.tracking)
		return s, err
	}
	s.Remote.Head, s.RemoteErr = r.remoteHead(ctx, remote, h)
	// The worker may have committed and pushed while the remote was answering.
	s.History, err = r.History(ctx)
	if err != nil {
		return PushState{}, err
	}
	if s.RemoteErr != nil {
		s.Remote.Status, s.Remote.Message = "unreachable", refusal.From(s.RemoteErr).Message
		s.Pushed, _, err = s.sharedWith(ctx, s.tracking)
		return s, err
	}
	var diverged bool
	s.Pushed, diverged, err = s.sharedWith(ctx, s.Remote.Head)
	s.Remote.Status = "ok"
	if diverged {
		s.Remote.Status = "diverged"
		s.Remote.Message = "the remote's main is at a commit that is not in the store's history, so the worker's pushes will be refused; only commits that both are known to have count as pushed"
	}
	return s, err
}

// sharedWith returns how many of the commits are other or its ancestors, and
// whether other has commits that Head lacks. Nothing is known to be shared with
// a commit that was never fetched.
func (h *History) sharedWith(ctx context.Context, other string) (shared int, diverged bool, err error) {
	if number := h.Number(other); number > 0 || other == "" {
		return number, false, nil
	}
	if h.Head == "" {
		return 0, true, nil
	}
	onlyTheirs, err := h.count(ctx, other, "^"+h.Head)
	if git.Fatal(err) {
		return 0, true, nil
	}
	if err != nil {
		return 0, false, err
	}
	onlyOurs, err := h.count(ctx, "--first-parent", h.Head, "^"+other)
	return h.Len() - onlyOurs, onlyTheirs > 0, explain(err)
}

func (h *History) count(ctx context.Context, revisions ...string) (int, error) {
	out, err := h.git.Output(ctx, append([]string{"rev-list", "--count"}, revisions...)...)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(out)
}
