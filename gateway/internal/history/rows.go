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
	// maxBytes bounds a rowSet, by the estimates below. They include a view's copy.
	maxBytes     = 48 << 20
	runBytes     = 600
	attemptBytes = 320

	maxTextBytes = 4096
)

// A rowSet holds what the Backend has said, by run. Adding a row twice changes nothing.
type rowSet struct {
	secrets  *redact.Redactor
	maxBytes int

	runs          map[int64]*record
	largest       []openapi.Repo
	listed, total int  // runs whose row we have, and runs that the Backend has
	rewritten     bool // a known id has come back as another run

	runsAfter, linesAfter time.Time // what is older is still unread; zero if nothing is
	firstLine             time.Time
	pushes                bool      // a line shows the worker pushing
	floor                 time.Time // what is older was dropped to save memory
	shown                 time.Time // the start of the oldest run that a view has covered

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

// detailsCurrent reports whether reading the run's details again would add nothing.
func (r *record) detailsCurrent() bool { return r.detailed == r.stampOf(r.row) }

func newRowSet(secrets *redact.Redactor, maxBytes int) *rowSet {
	return &rowSet{secrets: secrets, maxBytes: maxBytes, runs: map[int64]*record{}}
}

// record returns the run's record, or nil if it is too old to be kept.
func (rows *rowSet) record(id int64, at time.Time) *record {
	if rows.runs[id] == nil && at.After(rows.floor) {
		rows.runs[id] = &record{at: at}
	}
	return rows.runs[id]
}

func (rows *rowSet) addRun(row *openapi.Run) {
	r := rows.record(row.ID, row.StartedAt)
	switch {
	case r == nil:
		return
	case r.row == nil:
		rows.listed++
	case !r.at.Equal(row.StartedAt):
		rows.rewritten = true
	case r.stampOf(r.row) == r.stampOf(row) && r.row.Skipped == row.Skipped && r.row.TotalRepos == row.TotalRepos,
		// A cached list can be older than the details, and the other way round.
		!upstream.Final(row) && (upstream.Final(r.row) || row.Successful+row.Failed < r.row.Successful+r.row.Failed):
		return
	}
	r.row, r.at, rows.view = new(*row), row.StartedAt, nil
	r.row.Fixes, r.row.ErrorMessage = nil, rows.clip(r, row.ErrorMessage)
}

// setTotal notes how many runs the Backend has, and reports whether those that we know can be among them.
func (rows *rowSet) setTotal(total int) bool {
	if total != rows.total {
		rows.rewritten = rows.rewritten || total < rows.total
		rows.total, rows.view = total, nil
	}
	return !rows.rewritten && rows.listed <= total
}

func (rows *rowSet) addLine(line *openapi.Log) {
	if rows.firstLine.IsZero() || line.CreatedAt.Before(rows.firstLine) {
		rows.firstLine, rows.view = line.CreatedAt, nil
	}
	if !rows.pushes && (strings.HasSuffix(line.Message, " and pushed") || strings.HasPrefix(line.Message, "Push failed: ")) {
		rows.pushes, rows.view = true, nil
	}
	if line.RunID == nil {
		return
	}
	r := rows.record(*line.RunID, line.CreatedAt)
	if r == nil {
		return
	}
	if line.ID > r.lastLine {
		r.lastLine, rows.view = line.ID, nil
	}
	if line.Repository == "" && (r.opening == 0 || line.ID < r.opening) {
		r.opening, rows.view = line.ID, nil
	}
	if line.Level == "error" {
		if i, found := slices.BinarySearchFunc(r.errors, line.ID, func(e openapi.Log, id int64) int { return cmp.Compare(e.ID, id) }); !found {
			r.errors = slices.Insert(r.errors, i, *line)
			r.errors[i].Message, rows.view = rows.clip(r, line.Message), nil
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
	a.Error = rows.clip(r, a.Error)
	r.lines[i], rows.view = a, nil
}

// outranks decides between two lines about one attempt: an outcome beats a mere warning, and then the later wins.
func (a *Attempt) outranks(b *Attempt) bool {
	if (a.Status == unexplained) != (b.Status == unexplained) {
		return b.Status == unexplained
	}
	return a.At.After(b.At)
}

func byRepo(a, b Attempt) int { return strings.Compare(a.Repo, b.Repo) }

func (rows *rowSet) addDetails(id int64, d *openapi.RunDetail) {
	r := rows.runs[id]
	if d.Run.ID == id {
		rows.addRun(&d.Run)
	}
	r.results = make([]Attempt, len(d.Results))
	for i := range d.Results {
		a := AttemptOf(&d.Results[i])
		a.RunID, a.Error = id, rows.clip(r, a.Error)
		r.results[i] = a
	}
	slices.SortStableFunc(r.results, byRepo)
	r.detailed, r.misses, rows.view = r.stampOf(&d.Run), 0, nil
}

func (rows *rowSet) miss(id int64) {
	rows.runs[id].misses++
	rows.view = nil
}

func (rows *rowSet) setLargest(repos []openapi.Repo) {
	if !slices.Equal(repos, rows.largest) {
		rows.largest, rows.view = repos, nil
	}
}

// setProgress notes how far back the two lists have been read.
func (rows *rowSet) setProgress(runsAfter, linesAfter time.Time) {
	if !runsAfter.Equal(rows.runsAfter) || !linesAfter.Equal(rows.linesAfter) {
		rows.runsAfter, rows.linesAfter, rows.view = runsAfter, linesAfter, nil
	}
}

// clip keeps both ends of a long text. It redacts first, since half a secret is not found.
func (rows *rowSet) clip(r *record, text string) string {
	if len(text) <= maxTextBytes {
		return text
	}
	r.clipped = true
	if text, _ = rows.secrets.String(text); len(text) <= maxTextBytes {
		return text
	}
	const half = maxTextBytes/2 - 32
	return strings.ToValidUTF8(text[:half]+"\n[middle left out]\n"+text[len(text)-half:], "")
}

// newestFirst returns the ids of all records.
func (rows *rowSet) newestFirst() []int64 {
	return slices.SortedFunc(maps.Keys(rows.runs), func(a, b int64) int {
		return upstream.Key{Micros: rows.runs[b].at.UnixMicro(), ID: b}.Compare(upstream.Key{Micros: rows.runs[a].at.UnixMicro(), ID: a})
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

// trim drops the oldest runs until the rest fit, and reports whether any run was ever dropped.
func (rows *rowSet) trim() bool {
	room := rows.maxBytes
	for i, id := range rows.newestFirst() {
		r := rows.runs[id]
		if room -= r.bytes(); room >= 0 || i == 0 {
			continue
		}
		if r.at.After(rows.floor) {
			rows.floor = r.at
		}
		if r.row != nil {
			rows.listed--
		}
		delete(rows.runs, id)
		rows.view = nil
	}
	return !rows.floor.IsZero()
}
