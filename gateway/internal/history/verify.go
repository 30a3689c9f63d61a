package history

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github-backup-mcp/gateway/internal/proof"
	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream"
	"github-backup-mcp/upstream/errcode"
)

// The outcomes of verifying an archive.
const (
	Uncompromised = "VALID_UNCOMPROMISED" // it is sound, and equals its committed blob or its checksum
	NoChecksum    = "VALID_NO_CHECKSUM"   // it is sound, but there is nothing to compare it with
	Corrupt       = "CORRUPT"
	PartlyChecked = "PARTLY_CHECKED"
	NotChecked    = "NOT_CHECKED"
)

// ArchiveTimeout is the longest that one archive is waited for. It leaves room
// for the three minutes that the sidecar gives git.
const ArchiveTimeout = 4 * time.Minute

// A Check is the outcome of verifying one archive.
type Check struct {
	Archive string `json:"archive"`
	Outcome string `json:"outcome"`
	Detail  string `json:"detail,omitempty"`
	Proof   string `json:"proof,omitempty"` // Result's status

	Verification *openapi.Verification `json:"-"` // nil unless the archive is sound
	Result       *proof.Result         `json:"-"` // nil unless GitHub is set up too
}

// Integrity returns the outcome for an archive that the sidecar found sound,
// and for a corrupt one the reason.
func Integrity(v *openapi.Verification) (outcome, reason string) {
	switch {
	case v.ExpectedSHA256 != "" && !strings.EqualFold(v.ExpectedSHA256, v.SHA256): // a Backend may leave comparing to us
		return Corrupt, fmt.Sprintf("its checksum is %s, but %s was recorded", v.SHA256, v.ExpectedSHA256)
	case v.Committed || v.ExpectedSHA256 != "":
		return Uncompromised, ""
	}
	return NoChecksum, ""
}

// A Round is the outcomes of verifying every archive once.
type Round struct {
	ID     string
	Began  time.Time
	Checks []Check
}

// VerifyAll verifies the files in the folder in turn. No failure of one stops the others.
func (c *Collector) VerifyAll(ctx context.Context, e *Evidence, progress func(done, total int, message string)) *Round {
	files := slices.DeleteFunc(slices.Clone(e.Store.Files), func(f openapi.StoreFile) bool { return f.Archive == nil })
	round := &Round{ID: rand.Text()[:12], Began: time.Now(), Checks: make([]Check, len(files))}
	for i, f := range files {
		progress(i, len(files), "verifying "+f.Name)
		round.Checks[i] = c.check(ctx, e, *f.Archive)
	}
	progress(len(files), len(files), "verified")
	if !errors.Is(ctx.Err(), context.Canceled) { // nobody gets a cancelled call's cursor
		c.rounds.add(round)
	}
	return round
}

func (c *Collector) check(ctx context.Context, e *Evidence, a openapi.Archive) Check {
	if ctx.Err() != nil {
		return Check{Archive: a.Name, Outcome: NotChecked, Detail: "the audit ran out of time before it"}
	}
	ctx, cancel := context.WithTimeout(ctx, ArchiveTimeout)
	defer cancel()
	v, result, err := c.Verify(ctx, e, a, false)
	switch {
	case upstream.CodeOf(err) == errcode.IntegrityFailed:
		return Check{Archive: a.Name, Outcome: Corrupt, Detail: err.Error()}
	case err != nil:
		return Check{Archive: a.Name, Outcome: NotChecked, Detail: err.Error()}
	}
	outcome, reason := Integrity(v)
	switch {
	case outcome == Corrupt:
		return Check{Archive: a.Name, Outcome: Corrupt, Detail: reason}
	case len(v.NotChecked) > 0:
		outcome, reason = PartlyChecked, strings.Join(v.NotChecked, "; ")
	}
	check := Check{Archive: a.Name, Outcome: outcome, Detail: reason, Verification: v, Result: result}
	if result != nil {
		check.Proof = result.Status
	}
	return check
}

// Round returns an earlier round by its ID, or nil if it is no longer kept. So
// the next page of an audit need not read every archive again.
func (c *Collector) Round(id string) *Round {
	c.rounds.mu.Lock()
	defer c.rounds.mu.Unlock()
	for _, round := range c.rounds.kept {
		if round.ID == id && time.Since(round.Began) < roundLife {
			return round
		}
	}
	return nil
}

const (
	maxRounds = 8
	roundLife = time.Hour
)

type rounds struct {
	mu   sync.Mutex
	kept []*Round // oldest first
}

func (r *rounds) add(round *Round) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.kept = append(r.kept, round)
	if len(r.kept) > maxRounds {
		r.kept = slices.Delete(r.kept, 0, 1)
	}
}
