// Package proof compares an archive, file for file, with the commit on GitHub
// that it claims to be, and keeps the outcome.
package proof

import (
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github-backup-mcp/openapi"
	"github-backup-mcp/policy/state"
	"github-backup-mcp/redact"
	"github-backup-mcp/upstream/github"
)

// The statuses of a proof.
const (
	Matches    = "matches_github"
	Differs    = "differs"
	NotChecked = "not_checked"
)

// A Claim is what the records say that an archive is.
type Claim struct {
	File   string // the archive's name
	Blob   string // the archive's git blob ID; empty unless the store has it
	Repo   string
	Commit string // empty if none was recorded
	// Recorded says that Commit is from the result of this very archive, and not just the repository's last.
	Recorded bool
	// ReadAfter and StoredAt enclose the time in which Commit was read and the archive made.
	ReadAfter, StoredAt time.Time

	// Unknown, unless nil, is the result to give because the claim cannot be told.
	Unknown *Result
}

// key has the file's name, so that an archive which is copied over another does not bring its proof along.
func (c *Claim) key() string { return c.Blob + " " + c.File }

// A Result is a proof, or the reason why there is none.
type Result struct {
	state.Proof
	// Failed says that it is NotChecked because of a fault that may pass.
	Failed bool
	// KeepErr says why it could not be stored.
	KeepErr error
}

// Impossible returns the result for an archive that cannot be compared.
func Impossible(format string, args ...any) *Result {
	return &Result{Proof: state.Proof{Status: NotChecked, Reason: fmt.Sprintf(format, args...)}}
}

// Failure returns the result for an archive that cannot be compared just now.
func Failure(format string, args ...any) *Result {
	r := Impossible(format, args...)
	r.Failed = true
	return r
}

// A Prover makes proofs, each only once. It is safe for concurrent use.
type Prover struct {
	github  *github.Client
	state   *state.State
	secrets *redact.Redactor
	turn    *semaphore.Weighted // so that two callers do not both pay for one proof
}

// New returns a Prover that keeps its proofs in store.
func New(client *github.Client, store *state.State, secrets *redact.Redactor) *Prover {
	return &Prover{client, store, secrets, semaphore.NewWeighted(1)}
}

// Kept returns an earlier proof of the claim, or nil if there is none.
func (p *Prover) Kept(ctx context.Context, c Claim) (*Result, error) {
	if c.Blob == "" {
		return nil, nil
	}
	kept, err := p.state.Proof(ctx, c.key())
	switch {
	case kept == nil, c.Recorded && c.Commit != kept.Claimed, c.Repo != "" && !strings.EqualFold(c.Repo, kept.Repository):
		return nil, err
	case kept.Reason == erased && time.Since(kept.CheckedAt) > 24*time.Hour: // it may have been pushed again
		return nil, nil
	}
	return &Result{Proof: *kept}, nil
}

// Prove returns the proof of an archive that the sidecar has verified. Unless one
// is kept, v must have its Blobs. With countRefs, it also counts the branches and
// tags that the archive lacks, if the proof's requests allow that.
func (p *Prover) Prove(ctx context.Context, c Claim, v *openapi.Verification, countRefs bool) *Result {
	if c.Blob != "" && v.Blob != "" && c.Blob != v.Blob {
		return Failure("the file changed while it was read")
	}
	if p.turn.Acquire(ctx, 1) != nil {
		return Failure("the call ran out of time")
	}
	defer p.turn.Release(1)

	c.Blob = v.Blob
	r, err := p.Kept(ctx, c)
	spent := 0
	switch {
	case r != nil:
		spent = r.Requests
	case err != nil && v.Blobs == nil:
		return Failure("the state store, which may have its proof, could not be read")
	default:
		if r = p.refuse(c, v); r == nil {
			r = p.compare(ctx, c, v.Blobs)
		}
	}
	if r.CheckedAt.IsZero() {
		return r
	}
	if countRefs && r.Requests+2 <= maxRequests {
		p.countRefs(ctx, r, v)
	}
	if r.Requests > spent {
		r.KeepErr = p.state.KeepProof(ctx, c.key(), &r.Proof)
	}
	return r
}

// refuse returns nil if GitHub is worth asking.
func (p *Prover) refuse(c Claim, v *openapi.Verification) *Result {
	switch {
	case c.Unknown != nil:
		return c.Unknown
	case !p.github.Covers(c.Repo):
		return Impossible("its owner is not in GITHUB_OWNERS")
	case c.Commit == "":
		return Impossible("the worker recorded no commit for it")
	case v.Blobs == nil && v.TotalFiles == nil && v.Blob != "":
		return Impossible("its files could not be listed")
	case v.Blobs == nil:
		return Impossible("this sidecar does not give the files' blob IDs; have the operator upgrade it")
	case v.Blobs.TooMany:
		return Impossible("it has more files than GitHub lists of one commit")
	}
	return nil
}

// countRefs leaves OtherRefs nil if they cannot be counted. The proof stands without them.
func (p *Prover) countRefs(ctx context.Context, r *Result, v *openapi.Verification) {
	if len(v.Refs) < v.TotalRefs {
		return
	}
	count := func(kind, prefix string) (int, error) {
		stored := map[string]bool{}
		for _, ref := range v.Refs {
			if name, ok := strings.CutPrefix(ref.Name, prefix); ok {
				stored[name] = true
			}
		}
		return p.github.CountRefs(ctx, r.Repository, kind, stored)
	}
	branches, err := count("branches", "refs/heads/")
	tags := 0
	if err == nil {
		tags, err = count("tags", "refs/tags/")
	}
	if err != nil && mayPass(err) {
		return
	}
	if r.Requests += 2; err != nil {
		return
	}
	if v.TotalRefs == 0 { // a tar.gz stands for the default branch
		branches = max(branches-1, 0)
	}
	r.OtherRefs = &state.RefCounts{Branches: branches, Tags: tags}
}
