package state

import (
	"context"
	"time"
)

// A Proof is the outcome of comparing an archive with a commit on GitHub. It is
// kept for good, since it cannot be made again once the repository is gone.
type Proof struct {
	Status     string    `json:"status"`
	Reason     string    `json:"reason,omitempty"`
	Repository string    `json:"repository"`
	Claimed    string    `json:"claimed"` // the commit that the worker recorded
	Commit     string    `json:"commit"`  // the one compared with: Claimed, or one pushed just after it
	CheckedAt  time.Time `json:"checked_at"`
	Requests   int       `json:"requests"` // to GitHub, so far

	Differing   PathList `json:"differing,omitzero"`
	NotCompared PathList `json:"not_compared,omitzero"`
	// OtherRefs is nil until they have been counted.
	OtherRefs *RefCounts `json:"other_refs,omitempty"`
}

// A PathList has the first of Total paths.
type PathList struct {
	First []string `json:"first"`
	Total int      `json:"total"`
}

// RefCounts are how many of a repository's branches and tags an archive lacks.
type RefCounts struct {
	Branches int `json:"branches"`
	Tags     int `json:"tags"`
}

func (Proof) keepUntil() time.Time { return time.Time{} }

// Proof returns the proof that was kept under the name, or nil if there is none.
func (s *State) Proof(ctx context.Context, name string) (*Proof, error) {
	return s.proofs.load(ctx, keyOf(name))
}

// KeepProof stores a proof under a name that stands for an archive's exact bytes.
func (s *State) KeepProof(ctx context.Context, name string, p *Proof) error {
	return s.proofs.put(ctx, keyOf(name), p)
}
