// Package queue keeps requests for a backup run in one file, which any number
// of processes may share. A change is on disk before its call returns.
package queue

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar/internal/host"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
)

const (
	fileName = "run-requests.json"

	// A program that knows only version 1 would claim a forced request as an
	// ordinary one. So the file has version 2 for as long as one is pending.
	formatVersion       = 1
	formatVersionForced = 2

	maxPending     = 1000
	keptClaimed    = maxPending // so that all of one claim can be followed
	maxRepeaters   = 100
	maxReason      = 500
	maxRequestedBy = 200
	maxCaller      = 200
	lockWait       = 10 * time.Second
)

// A Queue is the queue in the state directory Dir.
type Queue struct{ Dir string }

// state is the content of the file. Both lists are oldest first.
type state struct {
	Version      int                  `json:"version"`
	LastID       int64                `json:"last_id"`
	LastPolledAt *time.Time           `json:"last_polled_at"`
	Pending      []openapi.RunRequest `json:"pending"`
	Claimed      []openapi.RunRequest `json:"claimed"`
}

// Add queues a request, unless a pending one for the same target asks for as much.
func (q Queue) Add(ctx context.Context, in openapi.RunRequestInput) (openapi.RunRequestReceipt, error) {
	var receipt openapi.RunRequestReceipt
	if err := check(in); err != nil {
		return receipt, err
	}
	target := strings.ToLower(in.TargetRepo)
	covers := func(r openapi.RunRequest) bool { return r.TargetRepo == target && (r.Force || !in.Force) }
	err := q.update(ctx, func(s *state) error {
		receipt.LastPolledAt = s.LastPolledAt
		if i := slices.IndexFunc(s.Pending, covers); i >= 0 {
			addRepeat(&s.Pending[i], in)
			receipt.Request, receipt.AlreadyQueued = s.Pending[i], true
			return nil
		}
		if len(s.Pending) >= maxPending {
			return refusal.TooLarge.New("%d run requests are pending, which is the limit; check that a timer runs `github-backup-sidecar claim`", maxPending)
		}
		s.LastID++
		receipt.Request = openapi.RunRequest{
			ID: s.LastID, Status: "pending", CreatedAt: now(),
			TargetRepo: target, Reason: in.Reason, RequestedBy: in.RequestedBy, Caller: in.Caller, Force: in.Force,
			AfterRunID: in.AfterRunID,
		}
		s.Pending = append(s.Pending, receipt.Request)
		return nil
	})
	return receipt, err
}

// addRepeat notes on a pending request who else has asked, so that they may follow it too.
func addRepeat(r *openapi.RunRequest, in openapi.RunRequestInput) {
	r.AfterRunID = max(r.AfterRunID, in.AfterRunID)
	if callers := r.Callers(); in.Caller != "" && !slices.Contains(callers, in.Caller) && len(callers) <= maxRepeaters {
		r.RepeatedBy = new(append(callers[1:], in.Caller))
	}
}

func check(in openapi.RunRequestInput) error {
	if err := openapi.CheckRepo(in.TargetRepo); err != nil && in.TargetRepo != "" {
		return refusal.Invalid.New("target_repo: %v", err)
	}
	switch {
	case utf8.RuneCountInString(in.Reason) > maxReason:
		return refusal.Invalid.New("reason is longer than %d characters", maxReason)
	case in.RequestedBy == "" || utf8.RuneCountInString(in.RequestedBy) > maxRequestedBy:
		return refusal.Invalid.New("requested_by must have 1 to %d characters", maxRequestedBy)
	case utf8.RuneCountInString(in.Caller) > maxCaller:
		return refusal.Invalid.New("caller is longer than %d characters", maxCaller)
	}
	return nil
}

// List returns the pending requests and those claimed last, newest first.
func (q Queue) List() (openapi.RunRequestList, error) {
	s, err := q.load()
	all := append([]openapi.RunRequest{}, slices.Concat(s.Claimed, s.Pending)...)
	slices.Reverse(all)
	return openapi.RunRequestList{Requests: all, LastPolledAt: s.LastPolledAt, AcceptsAfterRunID: true}, err
}

// Claim writes the pending requests to w as JSON lines, then marks them claimed
// and returns their number. After an error they are still pending.
func (q Queue) Claim(ctx context.Context, w io.Writer) (claimed int, err error) {
	err = q.update(ctx, func(s *state) error {
		// The fraction tells a run that began just before the claim from one just after.
		// The lines leave it out, since jq's fromdate and the like cannot read one.
		at := time.Now().UTC().Truncate(time.Microsecond)
		s.LastPolledAt = new(at.Truncate(time.Second))
		for _, r := range s.Pending {
			r.Status, r.ClaimedAt = "claimed", s.LastPolledAt
			if err := writeLine(w, r); err != nil {
				return err
			}
			r.ClaimedAt = &at
			s.Claimed = append(s.Claimed, r)
		}
		claimed, s.Pending = len(s.Pending), nil
		s.Claimed = s.Claimed[max(0, len(s.Claimed)-keptClaimed):]
		return nil
	})
	return claimed, err
}

// writeLine writes r as JSON that is safe on a terminal. Package json alone
// lets through DEL, the C1 controls and the marks that reorder text.
func writeLine(w io.Writer, r openapi.RunRequest) error {
	raw, err := json.Marshal(r)
	if err != nil {
		return err
	}
	var line []byte
	for _, c := range string(raw) {
		if unicode.In(c, unicode.Cc, unicode.Bidi_Control) {
			line = fmt.Appendf(line, `\u%04x`, c)
		} else {
			line = utf8.AppendRune(line, c)
		}
	}
	_, err = w.Write(append(line, '\n'))
	return err
}

// update applies change to the file under its lock.
func (q Queue) update(ctx context.Context, change func(*state) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, lockWait,
		refusal.Busy.New("another process has held the queue for %s; nothing was changed, so try again", lockWait))
	defer cancel()
	lock, err := host.Lock(ctx, filepath.Join(q.Dir, "run-requests.lock"))
	if err != nil {
		return err
	}
	defer lock.Close()
	s, err := q.load()
	if err != nil {
		return err
	}
	if err := change(&s); err != nil {
		return err
	}
	return q.save(s)
}

// load needs no lock, since save replaces the file in one step.
func (q Queue) load() (state, error) {
	data, err := os.ReadFile(filepath.Join(q.Dir, fileName))
	if errors.Is(err, fs.ErrNotExist) {
		return state{Version: formatVersion}, nil
	}
	var s state
	err = cmp.Or(err, json.Unmarshal(data, &s))
	if err == nil && s.Version != formatVersion && s.Version != formatVersionForced {
		err = fmt.Errorf("its format is version %d, which this program does not know", s.Version)
	}
	if err != nil {
		return state{}, refusal.NotConfigured.Wrap(err, "%s in the sidecar's state directory cannot be read; fix it or move it away", fileName)
	}
	return s, nil
}

func (q Queue) save(s state) error {
	s.Version = formatVersion
	if slices.ContainsFunc(s.Pending, func(r openapi.RunRequest) bool { return r.Force }) {
		s.Version = formatVersionForced
	}
	path := filepath.Join(q.Dir, fileName)
	f, err := os.OpenFile(path+".new", os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err := cmp.Or(json.NewEncoder(f).Encode(s), f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Rename(f.Name(), path); err != nil {
		return err
	}
	return host.SyncDir(q.Dir)
}

func now() time.Time { return time.Now().UTC().Truncate(time.Second) }
