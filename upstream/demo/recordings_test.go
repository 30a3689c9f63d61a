package demo_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github-backup-mcp/upstream/demo"
)

// recording is an exchange with the real Backend of June.
type recording struct {
	name, state string
	request     *http.Request
	answer
}

func loadRecordings(t *testing.T) []recording {
	t.Helper()
	files, _ := filepath.Glob("testdata/recordings/*.json")
	if len(files) != 110 {
		t.Fatalf("got %d recordings, want 110", len(files))
	}
	var all []recording
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		stored := parse[struct {
			Request  struct{ Method, Path string }
			Response struct {
				Status  int
				Headers map[string]string
				Body    json.RawMessage
			}
		}](t, data)
		r := recording{
			name:    strings.TrimSuffix(filepath.Base(file), ".json"),
			request: httptest.NewRequest(stored.Request.Method, stored.Request.Path, nil),
			answer:  answer{stored.Response.Status, http.Header{}, stored.Response.Body},
		}
		r.state, _, _ = strings.Cut(r.name, "-")
		for name, value := range stored.Response.Headers {
			r.header.Set(name, value)
		}
		if !r.isJSON() {
			r.body = []byte(parse[string](t, r.body))
		}
		all = append(all, r)
	}
	return all
}

func (a answer) isJSON() bool { return a.header.Get("Content-Type") == "application/json" }

// backendIn returns a Backend in the state that a recording's name begins with.
func backendIn(t *testing.T, state string, seed *demo.History, june bool) http.Handler {
	t.Helper()
	now := seed.RecordedAt
	options := demo.Options{June: june, RateLimit: 100, Now: func() time.Time { return now }}
	switch state {
	case "empty":
		seed = new(demo.History)
	case "timezone":
		options.Zone = time.FixedZone("IST", 5*3600+1800)
	}
	system := demo.New(seed, options)
	switch state {
	case "dbdown":
		system.SetDatabaseDown(true)
	case "stale", "nullhash":
		system.Update(func(h *demo.History) { reseed(h, state == "nullhash") })
		now = now.Add(9285813 * time.Microsecond)
	}
	return system.Backend()
}

// reseed does what was done to the real database: it was seeded again a little
// later, its running run was made two hours older, and then empty hashes null.
func reseed(h *demo.History, nulls bool) {
	const running, older = 60, -2 * time.Hour
	h.Shift(h.RecordedAt.Add(8690360 * time.Microsecond))
	h.Runs[running-1].StartedAt = h.Runs[running-1].StartedAt.Add(older)
	for i, l := range h.Logs {
		if l.RunID != nil && *l.RunID == running {
			h.Logs[i].CreatedAt = l.CreatedAt.Add(older)
		}
	}
	for i, r := range h.Results {
		if r.RunID == running {
			h.Results[i].CreatedAt = r.CreatedAt.Add(older)
		}
		if nulls && r.CommitHash == "" {
			h.Results[i].CommitHash = demo.NullHash
		}
	}
}

// replay asks the stand-in each recorded question, in the recorded state and
// after as many requests as the real Backend had counted.
func replay(t *testing.T, june bool, compare func(t *testing.T, got answer, want recording)) {
	d := loadDocument(t, "backend")
	seed, err := demo.Load("testdata/dataset.json")
	if err != nil {
		t.Fatal(err)
	}
	var backend http.Handler
	var used int
	for _, want := range loadRecordings(t) {
		if want.state != "stale" || strings.HasPrefix(want.name, "stale-1") { // those three follow each other
			backend, used = backendIn(t, want.state, seed, june), 0
		}
		earlier := 0
		if left, err := strconv.Atoi(want.header.Get("X-Ratelimit-Remaining")); err == nil {
			earlier = 99 - left
		} else if want.state == "ratelimit" {
			earlier = 100
		}
		for ; used < earlier; used++ {
			backend.ServeHTTP(httptest.NewRecorder(), get("/api/nope"))
		}
		used++
		t.Run(want.name, func(t *testing.T) { compare(t, d.ask(t, backend, want.request), want) })
	}
}

func sameBody(t *testing.T, got, want answer) {
	t.Helper()
	if want.isJSON() && reflect.DeepEqual(parse[any](t, got.body), parse[any](t, want.body)) {
		return
	}
	if string(got.body) != string(want.body) {
		t.Errorf("got the body\n%.1500s\nwant\n%.1500s", got.body, want.body)
	}
}

func TestRecordingsAreAsDocumented(t *testing.T) {
	d := loadDocument(t, "backend")
	for _, r := range loadRecordings(t) {
		d.checkAnswer(t, r.request, r.answer)
	}
}

func TestJuneAnswersAsRecorded(t *testing.T) {
	replay(t, true, func(t *testing.T, got answer, want recording) {
		if got.status != want.status {
			t.Errorf("got status %d, want %d", got.status, want.status)
		}
		for _, name := range []string{
			"Content-Type", "Allow", "Retry-After", "X-Request-Id", "X-Ratelimit-Limit", "X-Ratelimit-Remaining", "X-Ratelimit-Reset",
		} {
			if got, want := got.header.Get(name), want.header.Get(name); got != want {
				t.Errorf("got %s %q, want %q", name, got, want)
			}
		}
		sameBody(t, got, want.answer)
	})
}

func TestLaterDiffersOnlyInHealthErrorsAndSnapshotIDs(t *testing.T) {
	replay(t, false, func(t *testing.T, got answer, want recording) {
		if want.name == "ready-absent" {
			want.status = http.StatusOK
		}
		if got.status != want.status || !got.isJSON() || got.header.Get("X-Request-Id") == "" {
			t.Fatalf("got status %d and %v, want %d in JSON with a request id", got.status, got.header, want.status)
		}
		switch wrapped := !want.isJSON() || want.status == http.StatusTooManyRequests; {
		case wrapped && want.status != http.StatusOK:
			if parse[struct{ Error struct{ Code string } }](t, got.body).Error.Code == "" {
				t.Errorf("got %s, want an error with a code", got.body)
			}
		case !wrapped && !strings.Contains(string(want.body), "captured_at"):
			sameBody(t, got, want.answer)
		}
	})
}
