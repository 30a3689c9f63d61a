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
	// maxBytes bounds a rowSet. It is room for some hundreds of thousands of attempts.
	maxBytes = 48 << 20

	maxTextBytes = 4096
)

// A rowSet holds what the Backend has said, by run. Adding a row twice changes
// nothing. Its exported fields are saved.
type rowSet struct {
	Runs   map[int64]*record `json:"runs"`
	Listed int               `json:"listed"` // runs whose row we have
	Total  int               `json:"total"`  // runs that the Backend has

	Largest []openapi.Repo `json:"largest"`
	// LargestUntil is the start of the newest run that had ended when Largest was read.
	LargestUntil time.Time `json:"largest_until"`

	RunsAfter  time.Time `json:"runs_after"` // older runs are still unread; zero if none is
	LinesAfter time.Time `json:"lines_after"`
	FirstLine  time.Time `json:"first_line"`
	Pushes     bool      `json:"pushes"` // a line shows the worker pushing
	Floor      time.Time `json:"floor"`  // what is older was dropped to save memory
	Shown      time.Time `json:"shown"`  // the start of the oldest run that a view has covered

	secrets  *redact.Redactor
	maxBytes int

	unpacked    map[*record]*runLines // the records that lines are being added to
	unconfirmed bool                  // it was loaded, and has yet to be compared with the Backend
	rewritten   bool                  // the Backend's past is not the one that was read
	secretName  bool                  // a name or a commit, which must stay as it is, looks like a secret

	view   *View // nil once anything has changed
	builds int   // of views, so far
	logged int   // attempts that addLine has added so far
}

// runLines is a record's Lines and Errors, unpacked.
type runLines struct {
	attempts []Attempt
	errors   []openapi.Log
}

func newRowSet(secrets *redact.Redactor, maxBytes int) *rowSet {
	return &rowSet{secrets: secrets, maxBytes: maxBytes, Runs: map[int64]*record{}, unpacked: map[*record]*runLines{}}
}

// record returns the run's record, or nil if it is too old to be kept.
func (rows *rowSet) record(id int64, at time.Time) *record {
	if rows.Runs[id] == nil && at.After(rows.Floor) {
		rows.Runs[id] = &record{At: at}
	}
	return rows.Runs[id]
}

func (rows *rowSet) addRun(row *openapi.Run) {
	r := rows.record(row.ID, row.StartedAt)
	switch {
	case r == nil:
		return
	case r.Row == nil:
		rows.Listed++
	case !r.At.Equal(row.StartedAt), rows.unconfirmed && upstream.Final(r.Row) && !r.sameRow(row):
		rows.rewritten = true
	case r.sameRow(row),
		// A cached list can be older than the details, and the other way round.
		!upstream.Final(row) && (upstream.Final(r.Row) || row.Successful+row.Failed < r.Row.Successful+r.Row.Failed):
		return
	}
	r.Row, r.At, rows.view = new(*row), row.StartedAt, nil
	r.Row.Fixes, r.Row.ErrorMessage = nil, rows.clean(r, row.ErrorMessage)
	rows.checkNames(row.Status)
}

// setTotal notes how many runs the Backend has.
func (rows *rowSet) setTotal(total int) {
	if total != rows.Total {
		rows.rewritten = rows.rewritten || total < rows.Total
		rows.Total, rows.view = total, nil
	}
}

// sameDatabase reports whether the runs that we know can be among the Backend's.
func (rows *rowSet) sameDatabase() bool { return !rows.rewritten && rows.Listed <= rows.Total }

func (rows *rowSet) addLine(line *openapi.Log) {
	if rows.FirstLine.IsZero() || line.CreatedAt.Before(rows.FirstLine) {
		rows.FirstLine, rows.view = line.CreatedAt, nil
	}
	if !rows.Pushes && (strings.HasSuffix(line.Message, " and pushed") || strings.HasPrefix(line.Message, "Push failed: ")) {
		rows.Pushes, rows.view = true, nil
	}
	if line.RunID == nil {
		return
	}
	r := rows.record(*line.RunID, line.CreatedAt)
	if r == nil {
		return
	}
	if line.ID > r.LastLine {
		r.LastLine, rows.view = line.ID, nil
	}
	if line.Repository == "" && (r.Opening == 0 || line.ID < r.Opening) {
		r.Opening, rows.view = line.ID, nil
	}
	known := rows.unpacked[r]
	if known == nil {
		known = &runLines{r.Lines.appendAttempts(nil), r.Errors.errorLines(*line.RunID)}
		rows.unpacked[r] = known
	}
	if line.Level == "error" {
		if i, found := slices.BinarySearchFunc(known.errors, line.ID, func(e openapi.Log, id int64) int { return cmp.Compare(e.ID, id) }); !found {
			known.errors = slices.Insert(known.errors, i, *line)
			known.errors[i].Message, rows.view = rows.clean(r, line.Message), nil
		}
	}
	a, ok := AttemptIn(line)
	if !ok {
		return
	}
	i, found := slices.BinarySearchFunc(known.attempts, a, byRepo)
	switch {
	case !found:
		known.attempts = slices.Insert(known.attempts, i, a)
		rows.logged++
	case !a.outranks(&known.attempts[i]):
		return
	}
	a.Error = rows.clean(r, a.Error)
	rows.checkNames(a.Repo)
	known.attempts[i], rows.view = a, nil
}

// pack packs the lines that were added. Call it before any record is read.
func (rows *rowSet) pack() {
	for r, lines := range rows.unpacked {
		r.Lines, r.Errors = packAttempts(lines.attempts), packLines(lines.errors)
	}
	clear(rows.unpacked)
}

// outranks decides between two lines about one attempt: an outcome beats a mere warning, and then the later wins.
func (a *Attempt) outranks(b *Attempt) bool {
	if (a.Status == unexplained) != (b.Status == unexplained) {
		return b.Status == unexplained
	}
	return a.At.After(b.At)
}

func (rows *rowSet) addDetails(id int64, d *openapi.RunDetail) {
	r := rows.Runs[id]
	if d.Run.ID == id {
		rows.addRun(&d.Run)
	}
	results := make([]Attempt, len(d.Results))
	for i := range d.Results {
		a := AttemptOf(&d.Results[i])
		a.RunID, a.Error = id, rows.clean(r, a.Error)
		rows.checkNames(a.Repo, a.Commit)
		results[i] = a
	}
	slices.SortStableFunc(results, byRepo)
	r.Results, r.Detailed, r.misses, rows.view = packAttempts(results), r.stampOf(&d.Run), 0, nil
}

func (rows *rowSet) miss(id int64) {
	rows.Runs[id].misses++
	rows.view = nil
}

func (rows *rowSet) setLargest(repos []openapi.Repo) {
	if !slices.Equal(repos, rows.Largest) {
		rows.Largest, rows.view = repos, nil
		for _, r := range repos {
			rows.checkNames(r.FullName, r.LastCommitHash, r.LastStatus, r.LastBackedUp)
		}
	}
}

// setProgress notes how far back the two lists have been read.
func (rows *rowSet) setProgress(runsAfter, linesAfter time.Time) {
	if !runsAfter.Equal(rows.RunsAfter) || !linesAfter.Equal(rows.LinesAfter) {
		rows.RunsAfter, rows.LinesAfter, rows.view = runsAfter, linesAfter, nil
	}
}

// clean redacts a text, and keeps both ends of a long one. It redacts first, since half a secret is not found.
func (rows *rowSet) clean(r *record, text string) string {
	text, secrets := rows.secrets.String(text)
	r.Altered = r.Altered || secrets > 0 || len(text) > maxTextBytes
	if len(text) <= maxTextBytes {
		return text
	}
	const half = maxTextBytes/2 - 32
	return strings.ToValidUTF8(text[:half]+"\n[middle left out]\n"+text[len(text)-half:], "")
}

// checkNames looks for secrets in values that are compared with others, and so cannot be redacted.
func (rows *rowSet) checkNames(values ...string) {
	for _, value := range values {
		_, secrets := rows.secrets.String(value)
		rows.secretName = rows.secretName || secrets > 0
	}
}

// newestFirst returns the ids of all records.
func (rows *rowSet) newestFirst() []int64 {
	return slices.SortedFunc(maps.Keys(rows.Runs), func(a, b int64) int {
		return upstream.Key{Micros: rows.Runs[b].At.UnixMicro(), ID: b}.Compare(upstream.Key{Micros: rows.Runs[a].At.UnixMicro(), ID: a})
	})
}

// bytes estimates the memory that the records take.
func (rows *rowSet) bytes() (n int) {
	for _, r := range rows.Runs {
		n += r.bytes()
	}
	return n
}

// trim drops the oldest runs until the rest fit, and reports whether any run was ever dropped.
func (rows *rowSet) trim() bool {
	rows.pack()
	room := rows.maxBytes
	for i, id := range rows.newestFirst() {
		r := rows.Runs[id]
		if room -= r.bytes(); room >= 0 || i == 0 {
			continue
		}
		if r.At.After(rows.Floor) {
			rows.Floor = r.At
		}
		if r.Row != nil {
			rows.Listed--
		}
		delete(rows.Runs, id)
		rows.view = nil
	}
	return !rows.Floor.IsZero()
}
