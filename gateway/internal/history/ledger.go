package history

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github-backup-mcp/openapi"
	"github-backup-mcp/redact"
	"github-backup-mcp/upstream"
)

const (
	// maxBytes bounds a ledger, by the estimates below. They include a view's copy.
	maxBytes     = 48 << 20
	runBytes     = 600
	attemptBytes = 320

	maxTextBytes = 4096
)

// A ledger holds what the Backend has said, by run. Adding a row twice changes nothing.
type ledger struct {
	secrets  *redact.Redactor
	maxBytes int

	runs          map[int64]*record
	largest       []openapi.Repo
	listed, total int  // runs whose row we have, and runs that the Backend has
	rewritten     bool // a known id has come back as another run

	runsAfter, linesAfter time.Time // what is older is still unread; zero if nothing is
	firstLine             time.Time
	floor                 time.Time // what is older was let go, for want of room
	shown                 time.Time // the start of the oldest run that a view has vouched for

	view *View // nil once anything has changed
}

// A record is one run.
type record struct {
	row     *openapi.Run // nil while only its lines are known
	at      time.Time    // its start, or until that is known its oldest line
	lines   []Attempt    // by repository
	results []Attempt
	errors  []openapi.Log // by id
	clipped bool          // one of its texts is not whole

	opening, lastLine int64 // ids: of its oldest line about no repository, and of its newest line
	detailed          stamp // the run as it was when results were read
	misses            int   // failed reads of its details
}

// A stamp changes whenever a run may have gained a result.
type stamp struct {
	status             string
	successful, failed int
	lastLine           int64
}

func (r *record) stampOf(row *openapi.Run) stamp {
	s := stamp{row.Status, row.Successful, row.Failed, r.lastLine}
	if upstream.Final(row) {
		s.lastLine = -1
	}
	return s
}

// read reports whether the run's details could say nothing new.
func (r *record) read() bool { return r.detailed == r.stampOf(r.row) }

func newLedger(secrets *redact.Redactor, maxBytes int) *ledger {
	return &ledger{secrets: secrets, maxBytes: maxBytes, runs: map[int64]*record{}}
}

// record returns the run's record, or nil if it is too old to be kept.
func (l *ledger) record(id int64, at time.Time) *record {
	if l.runs[id] == nil && at.After(l.floor) {
		l.runs[id] = &record{at: at}
	}
	return l.runs[id]
}

func (l *ledger) addRun(row *openapi.Run) {
	r := l.record(row.ID, row.StartedAt)
	switch {
	case r == nil:
		return
	case r.row == nil:
		l.listed++
	case !r.at.Equal(row.StartedAt):
		l.rewritten = true
	case r.stampOf(r.row) == r.stampOf(row) && r.row.Skipped == row.Skipped && r.row.TotalRepos == row.TotalRepos,
		// A cached list can be older than the details, and the other way round.
		!upstream.Final(row) && (upstream.Final(r.row) || row.Successful+row.Failed < r.row.Successful+r.row.Failed):
		return
	}
	r.row, r.at, l.view = new(*row), row.StartedAt, nil
	r.row.Fixes, r.row.ErrorMessage = nil, l.clip(r, row.ErrorMessage)
}

// setTotal notes how many runs the Backend has, and reports whether those that we know can be among them.
func (l *ledger) setTotal(total int) bool {
	if total != l.total {
		l.rewritten = l.rewritten || total < l.total
		l.total, l.view = total, nil
	}
	return !l.rewritten && l.listed <= total
}

func (l *ledger) addLine(line *openapi.Log) {
	if l.firstLine.IsZero() || line.CreatedAt.Before(l.firstLine) {
		l.firstLine, l.view = line.CreatedAt, nil
	}
	if line.RunID == nil {
		return
	}
	r := l.record(*line.RunID, line.CreatedAt)
	if r == nil {
		return
	}
	if line.ID > r.lastLine {
		r.lastLine, l.view = line.ID, nil
	}
	if line.Repository == "" && (r.opening == 0 || line.ID < r.opening) {
		r.opening, l.view = line.ID, nil
	}
	if line.Level == "error" {
		if i, found := slices.BinarySearchFunc(r.errors, line.ID, func(e openapi.Log, id int64) int { return cmp.Compare(e.ID, id) }); !found {
			r.errors = slices.Insert(r.errors, i, *line)
			r.errors[i].Message, l.view = l.clip(r, line.Message), nil
		}
	}
	a, ok := AttemptIn(line)
	if !ok {
		return
	}
	i, found := slices.BinarySearchFunc(r.lines, a, byRepo)
	switch {
	case !found:
		r.lines = slices.Insert(r.lines, i, a)
	case !a.outranks(&r.lines[i]):
		return
	}
	a.Error = l.clip(r, a.Error)
	r.lines[i], l.view = a, nil
}

// outranks decides between two lines about one attempt: an outcome beats a mere warning, and then the later wins.
func (a *Attempt) outranks(b *Attempt) bool {
	if (a.Status == unexplained) != (b.Status == unexplained) {
		return b.Status == unexplained
	}
	return a.At.After(b.At)
}

func byRepo(a, b Attempt) int { return strings.Compare(a.Repo, b.Repo) }

func (l *ledger) addDetails(id int64, d *openapi.RunDetail) {
	r := l.runs[id]
	if d.Run.ID == id {
		l.addRun(&d.Run)
	}
	r.results = make([]Attempt, len(d.Results))
	for i := range d.Results {
		a := AttemptOf(&d.Results[i])
		a.RunID, a.Error = id, l.clip(r, a.Error)
		r.results[i] = a
	}
	slices.SortStableFunc(r.results, byRepo)
	r.detailed, r.misses, l.view = r.stampOf(&d.Run), 0, nil
}

func (l *ledger) miss(id int64) {
	l.runs[id].misses++
	l.view = nil
}

func (l *ledger) setLargest(rows []openapi.Repo) {
	if !slices.Equal(rows, l.largest) {
		l.largest, l.view = rows, nil
	}
}

// reach notes how far back the two lists have been read.
func (l *ledger) reach(runsAfter, linesAfter time.Time) {
	if !runsAfter.Equal(l.runsAfter) || !linesAfter.Equal(l.linesAfter) {
		l.runsAfter, l.linesAfter, l.view = runsAfter, linesAfter, nil
	}
}

// clip keeps both ends of a long text. It redacts first, since half a secret is not found.
func (l *ledger) clip(r *record, text string) string {
	if len(text) <= maxTextBytes {
		return text
	}
	r.clipped = true
	if text, _ = l.secrets.String(text); len(text) <= maxTextBytes {
		return text
	}
	const half = maxTextBytes/2 - 32
	return strings.ToValidUTF8(text[:half]+"\n[middle left out]\n"+text[len(text)-half:], "")
}

// newestFirst returns the ids of all records.
func (l *ledger) newestFirst() []int64 {
	return slices.SortedFunc(maps.Keys(l.runs), func(a, b int64) int {
		return upstream.Key{Micros: l.runs[b].at.UnixMicro(), ID: b}.Compare(upstream.Key{Micros: l.runs[a].at.UnixMicro(), ID: a})
	})
}

func (r *record) bytes() int {
	n := runBytes
	for _, attempts := range [...][]Attempt{r.lines, r.results} {
		for i := range attempts {
			n += attemptBytes + len(attempts[i].Error)
		}
	}
	for i := range r.errors {
		n += attemptBytes + len(r.errors[i].Message)
	}
	return n
}

// trim lets go of the oldest runs until the rest fit, and reports whether any ever went.
func (l *ledger) trim() bool {
	room := l.maxBytes
	for i, id := range l.newestFirst() {
		r := l.runs[id]
		if room -= r.bytes(); room >= 0 || i == 0 {
			continue
		}
		if r.at.After(l.floor) {
			l.floor = r.at
		}
		if r.row != nil {
			l.listed--
		}
		delete(l.runs, id)
		l.view = nil
	}
	return !l.floor.IsZero()
}
