package history

import (
	"slices"
	"strings"
	"time"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream"
)

// A record is what has been read of one run. Its exported fields are saved.
type record struct {
	Row     *openapi.Run `json:"row"`               // nil while only its lines are known
	At      time.Time    `json:"at"`                // its start, or until that is known its oldest line
	Lines   packed       `json:"lines,omitempty"`   // the attempts that the log reports, by repository
	Results packed       `json:"results,omitempty"` // by repository
	Errors  packed       `json:"errors,omitempty"`  // its error lines, by id
	Altered bool         `json:"altered,omitempty"` // one of its texts was redacted or cut

	Opening  int64 `json:"opening"`           // the id of its oldest line about no repository
	LastLine int64 `json:"last_line"`         // the id of its newest line
	Detailed stamp `json:"detailed,omitzero"` // the run as it was when Results were read

	misses int // failed reads of its details
}

// A stamp changes whenever a run may have gained a result.
type stamp struct {
	Status     string `json:"status"`
	Successful int    `json:"successful"`
	Failed     int    `json:"failed"`
	LastLine   int64  `json:"last_line"`
}

func (r *record) stampOf(row *openapi.Run) stamp {
	s := stamp{row.Status, row.Successful, row.Failed, r.LastLine}
	if upstream.Final(row) {
		s.LastLine = -1
	}
	return s
}

// sameRow reports whether row says nothing new.
func (r *record) sameRow(row *openapi.Run) bool {
	return r.stampOf(r.Row) == r.stampOf(row) && r.Row.Skipped == row.Skipped && r.Row.TotalRepos == row.TotalRepos
}

// detailsCurrent reports whether reading the run's details again would add nothing.
func (r *record) detailsCurrent() bool { return r.Detailed == r.stampOf(r.Row) }

// bytes estimates the memory that the record takes, with a view's copy of its attempts.
func (r *record) bytes() int { return 600 + 2*len(r.Lines) + 2*len(r.Results) + len(r.Errors) }

// attempts returns the run's results, with its lines for those that are
// lacking, and whether that is surely all of them. It overwrites buffer.
func (r *record) attempts(buffer []Attempt) (all []Attempt, accounted bool) {
	all = r.Results.appendAttempts(buffer[:0])
	n := len(all)
	all = r.Lines.appendAttempts(all)
	results, lines := all[:n], all[n:]

	read := r.detailsCurrent()
	whole := read && upstream.Final(r.Row) && n >= r.Row.Successful+r.Row.Failed
	all = results
	for _, a := range lines {
		switch _, found := slices.BinarySearchFunc(results, a, byRepo); {
		case found, whole && a.Status == Completed:
			continue
		case whole && a.Status == Failed:
			a.Status = a.withoutResult()
		}
		a.unread = !read && (a.Status == Completed || a.Status == Failed)
		all = append(all, a)
	}
	successful, failed := count(all)
	// A run that has not ended may not have written its counters yet.
	counted := upstream.Final(r.Row) || successful+failed > 0
	return all, whole || counted && successful == r.Row.Successful && failed == r.Row.Failed
}

// covers reports whether the attempts are at least as many as the run's counters say.
func (r *record) covers(attempts []Attempt) bool {
	successful, failed := count(attempts)
	return successful >= r.Row.Successful && failed >= r.Row.Failed
}

func count(attempts []Attempt) (successful, failed int) {
	for i := range attempts {
		switch attempts[i].Status {
		case Completed:
			successful++
		case Failed:
			failed++
		}
	}
	return successful, failed
}

func byRepo(a, b Attempt) int { return strings.Compare(a.Repo, b.Repo) }
