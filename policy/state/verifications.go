package state

import (
	"context"
	"errors"
	"iter"
	"maps"
	"time"
)

const (
	// verificationShards keeps a record under 100 kB with 4,000 archives.
	verificationShards = 16
	// pastRetention lets a report cover the whole of last year.
	pastRetention = 2 * 366 * 24 * time.Hour
)

// A Verification is the outcome of the last try at reading one file of the archive folder.
type Verification struct {
	Archive    string    `json:"archive"`
	Version    string    `json:"version"`              // of the file, as the sidecar gives it
	Blob       string    `json:"blob,omitempty"`       // of the bytes that were read, if they are sound
	Repository string    `json:"repository,omitempty"` // whose archive it was, if that could be told
	At         time.Time `json:"at"`
	Outcome    string    `json:"outcome"`
	Detail     string    `json:"detail,omitempty"`
	// TriedAt is later than At if a try since then has learnt nothing.
	TriedAt time.Time `json:"tried_at,omitzero"`

	// These are known only of a sound archive.
	Empty       bool         `json:"empty,omitempty"`
	LFSPointers PathList     `json:"lfs_pointers,omitzero"`
	Submodules  PathList     `json:"submodules,omitzero"`
	Proof       ProofSummary `json:"proof,omitzero"` // zero unless GitHub was set up
}

// A ProofSummary is what an audit needs of a [Proof], or why there is none.
type ProofSummary struct {
	Status    string    `json:"status"`
	Reason    string    `json:"reason,omitempty"`
	Failed    bool      `json:"failed,omitempty"` // by a fault that may pass
	Commit    string    `json:"commit,omitempty"`
	Differing int       `json:"differing,omitempty"` // paths
	CheckedAt time.Time `json:"checked_at,omitzero"`
}

// LastTry returns when the file was last read, or an attempt was made to.
func (v *Verification) LastTry() time.Time { return latest(v.At, v.TriedAt) }

type verificationShard map[string]*Verification // by archive

func (verificationShard) keepUntil() time.Time { return time.Time{} }

// Verifications has the last verification of each archive. It is shared, so nothing in it may be changed.
type Verifications struct{ shards []*verificationShard }

// Of returns the last verification of the file with this name, or nil.
func (vs Verifications) Of(archive string) *Verification {
	if len(vs.shards) == 0 {
		return nil
	}
	if shard := vs.shards[shardOf(archive, verificationShards)]; shard != nil {
		return (*shard)[archive]
	}
	return nil
}

// All returns them in no order, with those of files that have since changed or gone.
func (vs Verifications) All() iter.Seq[*Verification] {
	return func(yield func(*Verification) bool) {
		for _, shard := range vs.shards {
			if shard == nil {
				continue
			}
			for _, v := range *shard {
				if v != nil && !yield(v) {
					return
				}
			}
		}
	}
}

// Verifications returns what has been stored, and with an error as much as can be read.
func (s *State) Verifications(ctx context.Context) (Verifications, error) {
	shards, err := s.verifications.current(ctx)
	return Verifications{shards}, err
}

// KeepVerifications stores each in place of its archive's earlier one, and discards damaged records.
func (s *State) KeepVerifications(ctx context.Context, all []*Verification) error {
	if _, err := s.verifications.current(ctx); errors.Is(err, errDamaged) {
		if err := s.verifications.discardDamaged(ctx); err != nil {
			return err
		}
	}
	byShard := map[int][]*Verification{}
	for _, v := range all {
		shard := shardOf(v.Archive, verificationShards)
		byShard[shard] = append(byShard[shard], v)
	}
	for shard, added := range byShard {
		err := s.verifications.change(ctx, shard, func(kept *verificationShard) (*verificationShard, error) {
			if kept == nil {
				kept = &verificationShard{}
			}
			maps.DeleteFunc(*kept, func(_ string, v *Verification) bool { return v == nil || s.now().Sub(v.LastTry()) > pastRetention })
			for _, v := range added {
				// A file that has changed is always news, whatever the other process's clock says.
				if old := (*kept)[v.Archive]; old == nil || old.Version != v.Version || !v.At.Before(old.At) {
					(*kept)[v.Archive] = v
				}
			}
			return kept, nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
