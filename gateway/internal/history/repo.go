package history

import (
	"slices"
	"strings"
	"time"

	"github-backup-mcp/gateway/internal/cause"
	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream"
)

// The statuses of an attempt.
const (
	Completed = upstream.Completed
	Failed    = upstream.Failed
	Oversized = "oversized"
)

// An Attempt is one try at backing up one repository.
type Attempt struct {
	Repo   string
	RunID  int64
	At     time.Time // in UTC
	Status string
	Error  string

	// Recorded says that the attempt's result was seen. A log line has no Commit or Size.
	Recorded bool
	Commit   string
	Size     int64

	unread bool // the run's details may have its result

	diagnose func() cause.Diagnosis // remembers its answer, so that warm calls match no rules
}

// Diagnosis returns what the attempt's error shows.
func (a *Attempt) Diagnosis() cause.Diagnosis {
	if a.diagnose == nil {
		return cause.Of(a.Error)
	}
	return a.diagnose()
}

// A Repo is a repository's true state.
type Repo struct {
	Name string // owner/name, as last spelled
	Key  string // Name in lower case

	Attempts    []Attempt // newest first; none if they lie beyond what was read
	LastSuccess *Attempt

	largest  *openapi.Repo // its largest result of any status, if the Backend lists it
	warning  *Attempt      // an unexplained line that is newer than every attempt
	peak     int64         // its largest success that is known
	shrank   *Attempt      // the success with which it fell to under half of peak, and stayed
	lastFall *Attempt      // shrank, or a later success with which it halved again
	departed bool          // it was last not stored, and seems since to have left GitHub
	unsized  bool          // sizes that could make it shrunk are not known

	// How many repositories left GitHub in the run of its first attempt, and
	// after that of its last. Unless some have since, it cannot be among them.
	leftAtDebut, leftSince int
}

// Last returns the newest attempt, or nil.
func (r *Repo) Last() *Attempt {
	if len(r.Attempts) == 0 {
		return nil
	}
	return &r.Attempts[0]
}

func (r *Repo) first() *Attempt {
	if len(r.Attempts) == 0 {
		return nil
	}
	return &r.Attempts[len(r.Attempts)-1]
}

// Before returns the attempts that are older than the one in the given run. If
// the run has none, ids stand in for times. Zero is after every run.
func (r *Repo) Before(runID int64) []Attempt {
	if runID == 0 {
		return r.Attempts
	}
	if i := slices.IndexFunc(r.Attempts, func(a Attempt) bool { return a.RunID == runID }); i >= 0 {
		return r.Attempts[i+1:]
	}
	if i := slices.IndexFunc(r.Attempts, func(a Attempt) bool { return a.RunID < runID }); i >= 0 {
		return r.Attempts[i:]
	}
	return nil
}

// Streak counts the failures with which attempts, newest first, begin.
func Streak(attempts []Attempt) int { return leading(attempts, Failed) }

func leading(attempts []Attempt, status string) int {
	if n := slices.IndexFunc(attempts, func(a Attempt) bool { return a.Status != status }); n >= 0 {
		return n
	}
	return len(attempts)
}

// FirstSuccess returns the first of attempts that completed, or nil.
func FirstSuccess(attempts []Attempt) *Attempt {
	if i := slices.IndexFunc(attempts, func(a Attempt) bool { return a.Status == Completed }); i >= 0 {
		return &attempts[i]
	}
	return nil
}

// sameAttempt is how far apart a result and its log line may be written.
const sameAttempt = 5 * time.Second

// learn takes in the repository's largest result. The row names no run, but its
// time picks out one line, which saves reading that run's details.
func (r *Repo) learn(row *openapi.Repo) {
	if r.largest == nil || row.ArchiveSizeBytes > r.largest.ArchiveSizeBytes {
		r.largest = row
	}
	fields := strings.Fields(row.LastBackedUp) // the zone's name may be anything, and adds nothing
	at, err := time.Parse("2006-01-02 15:04:05 -0700", strings.Join(fields[:min(len(fields), 3)], " "))
	if err != nil {
		if at, err = time.Parse(time.RFC3339, row.LastBackedUp); err != nil {
			return
		}
	}
	var match *Attempt
	for i := range r.Attempts {
		if a := &r.Attempts[i]; a.At.Sub(at).Abs() <= sameAttempt {
			if match != nil {
				return
			}
			match = a
		}
	}
	if match != nil && !match.Recorded && match.Status == row.LastStatus {
		match.At, match.Commit, match.Size = at.UTC(), row.LastCommitHash, row.ArchiveSizeBytes
		match.Recorded, match.unread = true, false
	}
}

// work fills in the state, and returns the older successes whose sizes it still needs.
func (r *Repo) work() (needed []Attempt) {
	if r.LastSuccess = FirstSuccess(r.Attempts); r.LastSuccess == nil {
		return nil
	}
	if r.unsized = !r.LastSuccess.Recorded; r.unsized {
		return nil
	}
	var successes, unsized []Attempt
	for _, a := range r.Attempts {
		if a.Status == Completed {
			successes, r.peak = append(successes, a), max(r.peak, a.Size)
			if !a.Recorded {
				unsized = append(unsized, a)
			}
		}
	}
	switch size := r.LastSuccess.Size; {
	case r.largest != nil && r.largest.LastStatus == Completed:
		r.peak = max(r.peak, r.largest.ArchiveSizeBytes)
	case r.largest == nil || small(size, r.largest.ArchiveSizeBytes):
		// The largest result is a failure, which only bounds the largest success.
		needed, r.unsized = unsized, len(unsized) > 0
	}
	if !small(r.LastSuccess.Size, r.peak) {
		return needed
	}

	r.unsized = false
	shrank, probe := fall(successes, r.peak)
	r.shrank, r.lastFall = shrank, shrank
	// An old fall must not hide that it has halved again since.
	for probe == nil && small(r.LastSuccess.Size, r.lastFall.Size) {
		r.lastFall, probe = fall(successes, r.lastFall.Size)
	}
	return append(needed, probe...)
}

// fall returns the oldest success since which all are known to be under half of
// peak. It may have fallen earlier: then probe is the success to read next.
// The first of successes, the newest, is known to be small.
func fall(successes []Attempt, peak int64) (fell *Attempt, probe []Attempt) {
	var between []Attempt
	for i, a := range successes {
		if a.Recorded && !small(a.Size, peak) {
			break
		}
		if a.Recorded {
			fell, between = new(successes[i]), nil
		} else if a.unread {
			between = append(between, a)
		}
	}
	if len(between) > 0 {
		probe = between[len(between)/2:][:1]
	}
	return fell, probe
}

// small reports whether size is under half of peak. A size of zero was not measured.
func small(size, peak int64) bool { return size > 0 && size < peak-size }

func baseName(fullName string) string { return fullName[strings.IndexByte(fullName, '/')+1:] }
