package history

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github-backup-mcp/openapi"
	"github-backup-mcp/policy/state"
	"github-backup-mcp/redact"
	"github-backup-mcp/upstream"
	"github-backup-mcp/upstream/demo"
)

var now = time.Date(2026, 6, 30, 12, 0, 0, 0, time.UTC)

const day, month = 24 * time.Hour, 30 * 24 * time.Hour

// story returns daily runs from lines like "o/a 1F.", with one character for
// each run: a size in MB, F for a failure, or a dot for a skip.
func story(lines ...string) *demo.History {
	h := new(demo.History)
	_, first, _ := strings.Cut(lines[0], " ")
	for i := range first {
		var attempts []demo.Attempt
		for _, line := range lines {
			switch name, runs, _ := strings.Cut(line, " "); runs[i] {
			case '.':
			case 'F':
				attempts = append(attempts, demo.Attempt{Repo: name, Error: "Clone x: exit status 128"})
			default:
				attempts = append(attempts, demo.Attempt{Repo: name, Size: int64(runs[i]-'0') * 1e6})
			}
		}
		h.AddRun(now.Add(-time.Hour-time.Duration(len(first)-1-i)*day), len(lines), attempts...)
	}
	return h
}

func indexOf(t testing.TB, backend http.Handler, ttl time.Duration) *Index {
	t.Helper()
	server := httptest.NewServer(backend)
	t.Cleanup(server.Close)
	return indexAt(t, server.URL, stateIn(t, t.TempDir()), ttl)
}

func stateIn(t testing.TB, dir string) *state.State {
	t.Helper()
	kept, err := state.Open(state.Config{Dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { kept.Close() })
	return kept
}

func indexAt(t testing.TB, url string, kept *state.State, ttl time.Duration) *Index {
	t.Helper()
	clients, err := upstream.New(upstream.Config{BackendURL: url, CacheTTL: ttl, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	return New(clients.Backend, kept, redact.New(nil))
}

// readAll reads until no call gets further, and shows each view on the way to see.
func readAll(t testing.TB, x *Index, see func(*View)) *View {
	t.Helper()
	for range 50 {
		v, err := x.Read(t.Context(), func(v *View) []Attempt { return v.unsized })
		if err != nil {
			t.Fatal(err)
		}
		if see != nil {
			see(v)
		}
		if v.Next == "" {
			return v
		}
	}
	t.Fatal("the index never came to an end")
	return nil
}

// oracle returns each repository's attempts, newest first, straight from the database.
func oracle(h *demo.History) map[string][]Attempt {
	truth := map[string][]Attempt{}
	for _, r := range h.Results {
		truth[r.RepoFullName] = append(truth[r.RepoFullName], Attempt{RunID: r.RunID, Status: r.Status, Commit: r.CommitHash, Size: r.ArchiveSizeBytes})
	}
	for _, line := range h.Logs {
		if line.Level == "warn" {
			truth[line.Repository] = append(truth[line.Repository], Attempt{RunID: *line.RunID, Status: Oversized})
		}
	}
	for _, attempts := range truth {
		slices.SortFunc(attempts, func(a, b Attempt) int { return int(b.RunID - a.RunID) })
	}
	return truth
}

func timeline(attempts []Attempt) string {
	var b strings.Builder
	for _, a := range attempts {
		fmt.Fprintf(&b, "%d:%s ", a.RunID, a.Status)
	}
	return b.String()
}

// agrees fails the test unless v is whole and says what the database does.
func agrees(t *testing.T, v *View, h *demo.History) {
	t.Helper()
	truth := oracle(h)
	if len(v.Repos) != len(truth) || len(v.Gaps) > 0 {
		t.Fatalf("%d repositories with gaps %q, want %d and none", len(v.Repos), v.Gaps, len(truth))
	}
	for name, attempts := range truth {
		r := v.Repo(name)
		if got, want := timeline(r.All()), timeline(attempts); got != want {
			t.Fatalf("%s: attempts %s, want %s", name, got, want)
		}
		successes := slices.DeleteFunc(attempts, func(a Attempt) bool { return a.Status != Completed })
		if len(successes) == 0 {
			continue
		}
		last, peak := successes[0], slices.MaxFunc(successes, func(a, b Attempt) int { return int(a.Size - b.Size) }).Size
		if got := r.LastSuccess; got.RunID != last.RunID || got.Commit != last.Commit || got.Size != last.Size {
			t.Fatalf("%s: last success %+v, want %+v", name, got, last)
		}
		if (r.Shrinkage != nil) != (2*last.Size < peak) || r.sizesUnknown {
			t.Fatalf("%s: shrank %+v, unsized %t, with %d of %d bytes", name, r.Shrinkage, r.sizesUnknown, last.Size, peak)
		}
		if r.Shrinkage != nil {
			if i := slices.IndexFunc(successes, func(a Attempt) bool { return a.RunID == r.Shrinkage.First.RunID }); 2*successes[i].Size >= peak || 2*successes[i+1].Size < peak {
				t.Fatalf("%s did not fall under half in run %d", name, r.Shrinkage.First.RunID)
			}
		}
	}
}

// grow adds runs in which anything may happen, and damages their log.
func grow(h *demo.History, random *rand.Rand, runs, repos int) {
	for range runs {
		var attempts []demo.Attempt
		for _, i := range random.Perm(repos)[:random.IntN(repos)] {
			a := demo.Attempt{Repo: fmt.Sprintf("org-%d/Repo-%d", i%2, i/2), Size: 1 + random.Int64N(1000)}
			switch random.IntN(12) {
			case 0:
				a.Error, a.Size = "Clone x: exit status 128", 0
			case 1:
				a.Error, a.Size = "push failed: Push (x): exit status 1", 2*a.Size
			case 2:
				a.Oversized = true
			}
			attempts = append(attempts, a)
		}
		first := len(h.Logs)
		h.AddRun(now.Add(time.Duration(len(h.Runs))*time.Hour), repos, attempts...)
		switch run, lines := &h.Runs[len(h.Runs)-1], h.Logs[first:]; random.IntN(8) {
		case 0:
			run.Status, run.ErrorMessage = Completed, "Marked completed after stale running state"
		case 1:
			for i := range lines {
				lines[i].Message = strings.Replace(lines[i].Message, "Backup completed and pushed", "Stored", 1)
			}
		case 2:
			h.Logs = h.Logs[:first+len(slices.DeleteFunc(lines, func(l openapi.Log) bool {
				return l.Repository != "" && l.Level != "warn" && random.IntN(2) == 0
			}))]
		}
	}
}

func TestIndexAgreesWithTheDatabase(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random, h := rand.New(rand.NewPCG(seed, 5)), new(demo.History)
			repos := 3 + random.IntN(25)
			grow(h, random, 1+random.IntN(120), repos)
			system := demo.New(h, demo.Options{June: seed%2 == 0, Zone: time.FixedZone("", 19800)})
			x := indexOf(t, system.Backend(), 0)
			for range 3 {
				truth := oracle(h)
				agrees(t, readAll(t, x, func(v *View) {
					// Whatever a view lacks, it must say so.
					for _, r := range v.Repos {
						if got, want := timeline(r.All()), timeline(truth[r.Name]); got != want && len(v.Gaps) == 0 {
							t.Fatalf("%s: attempts %s with no gap, want %s", r.Name, got, want)
						}
					}
				}), h)
				system.Update(func(live *demo.History) {
					grow(live, random, 1+random.IntN(50), repos)
					h.Runs, h.Results, h.Logs = slices.Clone(live.Runs), slices.Clone(live.Results), slices.Clone(live.Logs)
				})
			}
		})
	}
}

func TestRowsThatShiftAreNeitherLostNorDoubled(t *testing.T) {
	system := demo.New(demo.Generate(now.Add(-month), 520, 20, 1), demo.Options{})
	random, writes, backend := rand.New(rand.NewPCG(1, 1)), make(chan int, 4), system.Backend()
	for _, runs := range []int{1, 3, 90, 2} { // 90 runs push more than a page of lines
		writes <- runs
	}
	close(writes)
	x := indexOf(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("page") > "1" {
			system.Update(func(h *demo.History) { grow(h, random, <-writes, 20) })
		}
		backend.ServeHTTP(w, r)
	}), 0)
	readAll(t, x, nil)
	v := readAll(t, x, nil)
	system.Update(func(h *demo.History) { agrees(t, v, h) })
}

func TestARunningRunIsFollowed(t *testing.T) {
	h := story("o/a 11", "o/b 1.")
	h.StartRun(now, 2, demo.Attempt{Repo: "o/a", Error: "Clone a: exit status 128"}, demo.Attempt{Repo: "o/b", Size: 7})
	ended := h.Runs[2]
	ended.Status = Failed
	// The worker has written one result, and no counters.
	result, line := h.Results[len(h.Results)-1], h.Logs[len(h.Logs)-1]
	h.Results, h.Logs, h.Runs[2].Successful, h.Runs[2].Failed = h.Results[:len(h.Results)-1], h.Logs[:len(h.Logs)-1], 0, 0
	system := demo.New(h, demo.Options{Now: func() time.Time { return now }})
	x := indexOf(t, system.Backend(), 0)
	for _, step := range []func(*demo.History){
		func(*demo.History) {},
		func(h *demo.History) { h.Results, h.Logs = append(h.Results, result), append(h.Logs, line) },
		func(h *demo.History) { h.Runs[2] = ended },
	} {
		system.Update(step)
		v := readAll(t, x, nil)
		system.Update(func(h *demo.History) { agrees(t, v, h) })
	}
}

func TestAnotherDatabaseIsNotMixedIn(t *testing.T) {
	system := demo.New(story("o/a 1F1"), demo.Options{})
	x := indexOf(t, system.Backend(), 0)
	readAll(t, x, nil)
	for _, other := range []*demo.History{story("o/b 22"), story("o/c 3333")} {
		system.Update(func(h *demo.History) { *h = *other })
		agrees(t, readAll(t, x, nil), other)
	}
}

func TestOneBrokenRunHidesNoOther(t *testing.T) {
	h := story("o/a 1F.", "o/b 111")
	h.Logs = nil
	backend := demo.New(h, demo.Options{}).Backend()
	x := indexOf(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/api/backups/3" {
			http.Error(w, "no", http.StatusBadRequest)
		} else {
			backend.ServeHTTP(w, r)
		}
	}), 0)
	var v *View
	for range 2 {
		v, _ = x.Read(t.Context(), nil)
	}
	if got := timeline(v.Repo("o/a").All()); got != "2:failed 1:completed " || !strings.Contains(v.Gaps[0], "run 3") {
		t.Errorf("attempts %q with gaps %q, want both of o/a and a gap for run 3", got, v.Gaps)
	}
}

func TestMemoryIsBounded(t *testing.T) {
	const room = 200_000
	system := demo.New(demo.Generate(now, 600, 20, 1), demo.Options{})
	x := indexOf(t, system.Backend(), 0)
	x.reader.rows.maxBytes = room
	readAll(t, x, nil)
	system.Update(func(h *demo.History) { grow(h, rand.New(rand.NewPCG(1, 1)), 30, 20) })
	readAll(t, x, nil)
	v := readAll(t, x, nil)
	held := x.reader.rows.bytes()
	if held > room || v.Runs[0].ID != 630 || len(v.Gaps) == 0 || !strings.Contains(v.Gaps[0], "too long to hold") {
		t.Errorf("%d bytes up to run %d with gaps %q, want at most %d up to run 630, and a gap", held, v.Runs[0].ID, v.Gaps, room)
	}
}

func TestALongTextIsRedactedBeforeItIsCut(t *testing.T) {
	rows, token := newRowSet(redact.New(nil), maxBytes), demo.SampleToken()
	for at := maxTextBytes/2 - 80; at < maxTextBytes/2; at += 5 {
		got := rows.clean(new(record), strings.Repeat(" ", at)+token+strings.Repeat(" é", 3000)+" the end")
		if len(got) > maxTextBytes || strings.Contains(got, token[:8]) || !strings.HasSuffix(got, "the end") {
			t.Fatalf("a token at %d leaves %d bytes: %q", at, len(got), strings.TrimSpace(got))
		}
	}
}

// BenchmarkView sets a warm read beside the work that the index saves it.
func BenchmarkView(b *testing.B) {
	x := indexOf(b, demo.New(demo.Generate(now, 400, 162, 1), demo.Options{}).Backend(), time.Hour)
	readAll(b, x, nil)
	b.Run("warm", func(b *testing.B) {
		for b.Loop() {
			readAll(b, x, nil)
		}
	})
	b.Run("rebuilt", func(b *testing.B) {
		for b.Loop() {
			x.reader.rows.view = nil
			x.reader.rows.current()
		}
	})
}
