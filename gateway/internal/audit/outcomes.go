package audit

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github-backup-mcp/gateway/internal/history"
	"github-backup-mcp/policy/state"
	"github-backup-mcp/redact"
)

// outcomes has the last verification of each archive: those in the state store,
// and over them this process's own that are not stored yet, or cannot be.
type outcomes struct {
	state   *state.State
	secrets *redact.Redactor

	mu      sync.Mutex
	unsaved map[string]*state.Verification
}

// lookup returns a function that gives the outcome for a file as it is now, or
// nil. With an error, it gives those that could be read.
func (o *outcomes) lookup(ctx context.Context) (func(*history.File) *state.Verification, error) {
	// In this order, an outcome that is being saved is in one or the other.
	o.mu.Lock()
	unsaved := maps.Clone(o.unsaved)
	o.mu.Unlock()
	stored, err := o.state.Verifications(ctx)
	return func(f *history.File) *state.Verification {
		own, other := unsaved[f.Name], stored.Of(f.Name)
		switch ownFits, otherFits := history.Describes(own, f), history.Describes(other, f); {
		case otherFits && (!ownFits || other.At.After(own.At)):
			return other
		case ownFits:
			return own
		}
		return inherited(cmp.Or(own, other), f)
	}, err
}

// inherited returns what the outcome for an earlier archive, which may be nil, says of f.
// A new archive mostly lacks what the last one did, so that stands until it is verified.
func inherited(earlier *state.Verification, f *history.File) *state.Verification {
	holder := f.Holder()
	if earlier == nil || earlier.LFSPointers.Total+earlier.Submodules.Total == 0 || holder != nil && holder.Name != earlier.Repository {
		return nil
	}
	return &state.Verification{
		Archive: f.Name, Outcome: history.NotChecked, Detail: "it has changed since it was verified",
		LFSPointers: earlier.LFSPointers, Submodules: earlier.Submodules,
	}
}

// ofFolder returns the outcomes for the files in the folder, by name.
func (o *outcomes) ofFolder(ctx context.Context, e *history.Evidence) (map[string]*state.Verification, error) {
	if e.Store == nil {
		return nil, nil
	}
	of, err := o.lookup(ctx)
	found := map[string]*state.Verification{}
	for _, f := range e.Files {
		if v := of(f); v != nil {
			found[f.Name] = v
		}
	}
	return found, err
}

func (o *outcomes) add(v *state.Verification) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.unsaved == nil {
		o.unsaved = map[string]*state.Verification{}
	}
	o.unsaved[v.Archive] = v
}

// save stores what has been added, even if the caller has left.
func (o *outcomes) save(ctx context.Context) error {
	o.mu.Lock()
	batch := slices.Collect(maps.Values(o.unsaved))
	o.mu.Unlock()
	batch = slices.DeleteFunc(batch, func(v *state.Verification) bool { return hasSecret(o.secrets, v.Archive+" "+v.Repository) })
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stateTimeout)
	defer cancel()
	if err := o.state.KeepVerifications(ctx, batch); err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, v := range batch {
		if o.unsaved[v.Archive] == v {
			delete(o.unsaved, v.Archive)
		}
	}
	return nil
}
