package history

import (
	"bytes"
	"compress/gzip"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github-backup-mcp/policy/state"
	"github-backup-mcp/upstream/demo"
)

// A site is a Backend and a state store, which outlive any one index.
type site struct {
	*demo.System
	t        *testing.T
	url      string
	state    *state.State
	requests atomic.Int64
}

func newSite(t *testing.T, h *demo.History) *site {
	s := &site{System: demo.New(h, demo.Options{}), t: t, state: stateIn(t, t.TempDir())}
	backend := s.Backend()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		backend.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func (s *site) newIndex() *Index { return indexAt(s.t, s.url, s.state, 0) }

// restart reads the whole history with a new index, compares it with the
// database, and returns how many requests that took.
func (s *site) restart() int64 {
	s.t.Helper()
	s.requests.Store(0)
	v := readAll(s.t, s.newIndex(), nil)
	s.Update(func(h *demo.History) { agrees(s.t, v, h) })
	return s.requests.Load()
}

func (s *site) saved() []byte {
	data, err := s.state.Cached(s.t.Context(), savedName)
	if err != nil {
		s.t.Fatal(err)
	}
	return data
}

func (s *site) save(data []byte) {
	if err := s.state.SetCached(s.t.Context(), savedName, data); err != nil {
		s.t.Fatal(err)
	}
}

func gunzip(t *testing.T, data []byte) []byte {
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		data, err = io.ReadAll(r)
	}
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func gzipped(data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(data) // a Buffer takes every write
	w.Close()
	return out.Bytes()
}

func TestARestartNeedsFiveRequestsAtMost(t *testing.T) {
	s := newSite(t, demo.Generate(now, 400, 2100, 1))
	cold := s.restart()
	if got := s.restart(); got > 2 || cold < 10 {
		t.Errorf("%d requests after a restart and %d at first, want 2 and many", got, cold)
	}
	s.Update(func(h *demo.History) { h.AddRun(now, 2100, demo.Attempt{Repo: "org-0/repo-000", Size: 30e6}) })
	if got := s.restart(); got > 5 {
		t.Errorf("%d requests after a restart and a new run, want at most 5", got)
	}
}

func TestASavedIndexAgreesWithTheDatabase(t *testing.T) {
	for seed := range uint64(6) {
		random, h := rand.New(rand.NewPCG(seed, 9)), new(demo.History)
		grow(h, random, 1+random.IntN(120), 20)
		s := newSite(t, h)
		for range 4 {
			// This process ends after one pass, wherever that leaves it.
			if _, err := s.newIndex().Read(t.Context(), nil); err != nil {
				t.Fatal(err)
			}
			s.Update(func(h *demo.History) { grow(h, random, random.IntN(3), 20) })
			s.restart()
			s.Update(func(h *demo.History) { grow(h, random, random.IntN(70), 20) })
		}
	}
}

func TestProcessesThatEachMakeOnePassGetToTheEnd(t *testing.T) {
	h := new(demo.History)
	grow(h, rand.New(rand.NewPCG(3, 3)), 600, 30)
	s := newSite(t, h)
	for passes := 1; passes < 20; passes++ {
		v, err := s.newIndex().Read(t.Context(), func(v *View) []Attempt { return v.unsized })
		if err != nil {
			t.Fatal(err)
		}
		if v.Next == "" {
			if agrees(t, v, h); passes < 3 {
				t.Fatalf("%d passes were enough, so the history is too short for this test", passes)
			}
			return
		}
	}
	t.Fatal("the index never came to an end")
}

func TestAnUnfinishedReplicaTakesOverAFinishedIndex(t *testing.T) {
	h := new(demo.History)
	grow(h, rand.New(rand.NewPCG(3, 3)), 600, 30)
	s := newSite(t, h)
	replica := s.newIndex()
	if v, err := replica.Read(t.Context(), nil); err != nil || v.Next == "" {
		t.Fatalf("got %v, want an unfinished view", err)
	}
	s.restart()
	s.requests.Store(0)
	replica.reader.saved.lookedAt = time.Time{}
	if agrees(t, readAll(t, replica, nil), h); s.requests.Load() > 5 {
		t.Errorf("the replica made %d requests, want at most 5", s.requests.Load())
	}
}

func TestAnUnusableIndexIsRebuilt(t *testing.T) {
	edit := func(from, to string) func(*testing.T, []byte) []byte {
		return func(t *testing.T, data []byte) []byte {
			text := string(gunzip(t, data))
			if !strings.Contains(text, from) {
				t.Fatalf("the index has no %s", from)
			}
			return gzipped([]byte(strings.Replace(text, from, to, 1)))
		}
	}
	for name, damage := range map[string]func(*testing.T, []byte) []byte{
		"emptied":         func(*testing.T, []byte) []byte { return []byte{} },
		"cut short":       func(_ *testing.T, data []byte) []byte { return data[:len(data)-3] },
		"one bit":         func(_ *testing.T, data []byte) []byte { data[len(data)/2] ^= 1; return data },
		"another version": edit(`"version":1`, `"version":2`),
		"another Backend": edit(`"backend":"`, `"backend":"0`),
		"a null run":      edit(`"runs":{`, `"runs":{"0":null,`),
		"a cut attempt":   edit(`"lines":"`, `"lines":"gA==","other":"`),
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, demo.Generate(now, 600, 20, 1))
			cold := s.restart()
			s.save(damage(t, s.saved()))
			if got := s.restart(); got != cold {
				t.Errorf("%d requests, want %d as at first", got, cold)
			}
			if got := s.restart(); got > 2 {
				t.Errorf("%d requests at the next start, want 2", got)
			}
		})
	}
}

func TestAnIndexOfAnotherDatabaseAtTheSameAddressIsRebuilt(t *testing.T) {
	for name, other := range map[string]*demo.History{
		"shorter":                  story("o/b 22"),
		"longer":                   story("o/c 3333"),
		"the same times, but more": story("o/a 1F1", "o/b 222"),
		"the same counts":          story("o/b 1F1"),
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, story("o/a 1F1"))
			s.restart()
			s.Update(func(h *demo.History) { *h = *other })
			s.restart()
		})
	}
}

func TestNoSecretIsSaved(t *testing.T) {
	token := demo.SampleToken()
	h := story("o/a 11")
	h.AddRun(now, 1, demo.Attempt{Repo: "o/a", Error: "Clone a: bad credentials " + token})
	h.Runs[2].ErrorMessage = "stopped at " + token
	s := newSite(t, h)
	s.restart()
	index := savedIndex{Rows: new(rowSet)}
	if err := index.decode(s.saved()); err != nil {
		t.Fatal(err)
	}
	r := index.Rows.Runs[3]
	if text := string(gunzip(t, s.saved())) + string(r.Lines+r.Results+r.Errors); strings.Contains(text, token) || !strings.Contains(text, "bad credentials") {
		t.Errorf("want the error without its token in %q", text)
	}

	h = new(demo.History)
	h.AddRun(now, 1, demo.Attempt{Repo: "o/" + token, Size: 1})
	s = newSite(t, h)
	if s.restart(); s.saved() != nil {
		t.Error("an index with a token for a name was saved")
	}
}

func TestPackedAttemptsComeBackWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	var want []Attempt
	for i := range 500 {
		want = append(want, Attempt{
			Repo: strings.Repeat("é", random.IntN(200)), RunID: random.Int64(), At: now.Add(time.Duration(random.Int32()) * time.Microsecond),
			Status: packedStatuses[i%len(packedStatuses)], Error: strings.Repeat("\x00", random.IntN(3)), Commit: strings.Repeat("a", random.IntN(41)),
			Size: random.Int64() - 1, Recorded: i%3 == 0, unread: i%5 == 0,
		})
	}
	if got := packAttempts(want).appendAttempts(nil); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v first, want %+v", got[0], want[0])
	}
}
