//go:build unix

package archive

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github-backup-mcp/openapi"
	"github-backup-mcp/redact"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
	"github-backup-mcp/upstream/sidecar/internal/search"
	st "github-backup-mcp/upstream/sidecar/internal/sidecartest"
)

type namedFile struct{ path, content string }

func (r *Reader) writeTarOf(t *testing.T, name string, files []namedFile) {
	t.Helper()
	var data bytes.Buffer
	zip := gzip.NewWriter(&data)
	w := tar.NewWriter(zip)
	for _, f := range files {
		st.Check(t, w.WriteHeader(&tar.Header{Name: f.path, Size: int64(len(f.content)), Mode: 0o644}))
		_, err := w.Write([]byte(f.content))
		st.Check(t, err)
	}
	st.Check(t, errors.Join(w.Close(), zip.Close(), os.WriteFile(r.path(Target{Name: name}), data.Bytes(), 0o600)))
}

// A searchCase is a set of archives, with what a naive search of them finds.
type searchCase struct {
	archives       []openapi.ArchiveSource
	lines, secrets []openapi.SearchMatch // for the query "é", and for find_secrets
	skipped        []openapi.SearchSkipped
	missing        []int
}

func newSearchCase(t *testing.T, r *Reader, random *rand.Rand) (c searchCase) {
	token := "ghp_" + strings.Repeat("aZ3", 12)
	words := []string{"é", "É", "e", token, "\n", "\n", "\n"}
	for i := range 1 + random.IntN(5) {
		name := fmt.Sprint(i, ".tar.gz")
		if random.IntN(6) == 0 {
			c.archives, c.missing = append(c.archives, openapi.ArchiveSource{Name: "missing.tar.gz"}), append(c.missing, i)
			continue
		}
		files, binary := make([]namedFile, 1+random.IntN(5)), 0
		for j := range files {
			f := &files[j]
			f.path = fmt.Sprint("file", j)
			for range random.IntN(10) {
				f.content += words[random.IntN(len(words))] + " "
			}
			if random.IntN(5) == 0 {
				f.content += "\x00"
				binary++
				continue
			}
			for n, line := range strings.Split(f.content, "\n") {
				at := openapi.SearchPosition{Archive: i, Member: j + 1, Line: n + 1}
				if strings.ContainsAny(line, "éÉ") {
					c.lines = append(c.lines, openapi.SearchMatch{Position: at, Path: f.path, Text: strings.ReplaceAll(line, token, "[REDACTED:github-token]")})
				}
				for at.Index = range strings.Count(line, token) {
					c.secrets = append(c.secrets, openapi.SearchMatch{Position: at, Path: f.path, Kind: "github-token"})
				}
			}
		}
		if binary > 0 {
			c.skipped = append(c.skipped, openapi.SearchSkipped{Archive: i, Binary: binary})
		}
		r.writeTarOf(t, name, files)
		c.archives = append(c.archives, openapi.ArchiveSource{Name: name})
	}
	return c
}

func newSearch(t *testing.T, archives []openapi.ArchiveSource, text string) Search {
	query, err := search.NewQuery(redact.New(nil), text, text == "")
	st.Check(t, err)
	return Search{Archives: archives, Query: query, Limit: 1000, Log: slog.New(slog.DiscardHandler)}
}

func TestSearchPagesNeitherRepeatNorDrop(t *testing.T) {
	r, random := newReader(t, ""), rand.New(rand.NewPCG(1, 2))
	endedByTime := 0
	for round := range 60 {
		c := newSearchCase(t, r, random)
		for text, want := range map[string][]openapi.SearchMatch{"é": c.lines, "": c.secrets} {
			s, random := newSearch(t, c.archives, text), rand.New(rand.NewPCG(uint64(round), uint64(len(text))))
			var all openapi.SearchResult
			var missing []int
			for {
				// A page with no time ends after one file.
				s.Limit, r.limits.searchTime = 1+random.IntN(6), []time.Duration{-time.Hour, time.Hour}[random.IntN(2)]
				page, err := r.Search(t.Context(), s)
				st.Check(t, err)
				all.Matches, all.Skipped = append(all.Matches, page.Matches...), append(all.Skipped, page.Skipped...)
				for _, f := range page.Failures {
					missing = append(missing, f.Archive)
				}
				if len(page.Matches) > s.Limit || page.Next != nil && comparePositions(*page.Next, s.After) <= 0 {
					t.Fatalf("round %d: after %+v with a limit of %d, got %+v", round, s.After, s.Limit, page)
				}
				if page.Next == nil {
					break
				}
				if len(page.Matches) < s.Limit {
					if r.limits.searchTime > 0 {
						t.Fatalf("round %d: a page with time left ended early: %+v", round, page)
					}
					endedByTime++
				}
				s.After = *page.Next
			}
			if !slices.Equal(all.Matches, want) || !slices.Equal(all.Skipped, c.skipped) || !slices.Equal(missing, c.missing) {
				t.Fatalf("round %d, query %q:\n got %+v %+v %v\nwant %+v %+v %v", round, text, all.Matches, all.Skipped, missing, want, c.skipped, c.missing)
			}
		}
	}
	if endedByTime < 50 {
		t.Errorf("only %d pages ran out of time", endedByTime)
	}
}

func TestABusySidecarIsNoFailureOfAnArchive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReader(t, st.Tar)
		s := newSearch(t, []openapi.ArchiveSource{{Name: "api.tar.gz"}}, "hello")
		st.Check(t, r.jobs.Acquire(t.Context(), maxJobs))
		_, err := r.Search(t.Context(), s)
		wantRefusal(t, err, refusal.Busy, "try again")

		time.AfterFunc(5*time.Second, func() { r.jobs.Release(maxJobs) })
		if page, err := r.Search(t.Context(), s); err != nil || len(page.Matches) != 1 {
			t.Errorf("got %+v and %v, want the match once a slot is free", page, err)
		}
	})
}

func TestAPanicFailsOnlyTheSearchOfItsArchive(t *testing.T) {
	s := newSearch(t, []openapi.ArchiveSource{{Name: "api.tar.gz"}}, "hello")
	s.Query = search.Query{} // it has no redactor
	page, err := newReader(t, st.Tar).Search(t.Context(), s)
	if err != nil || len(page.Failures) != 1 || page.Failures[0].Code != refusal.Internal.Name {
		t.Errorf("got %+v and %v, want one internal failure", page, err)
	}
}

func TestComparisonPagesRunPastWhatIsKept(t *testing.T) {
	r := newReader(t, st.Tar)
	files := make([]namedFile, 2500)
	want := []string{"README.md"}
	for i := range files {
		files[i].path = fmt.Sprintf("a%01000d", i)
		want = append(want, files[i].path)
	}
	want = append(want, "src/main.go")
	r.writeTarOf(t, "long.tar.gz", files)
	for _, limit := range []int{100, 1000} {
		var got []string
		for after, more := "", true; more; after = got[len(got)-1] {
			page, err := r.Compare(t.Context(), tarball, Target{Name: "long.tar.gz"}, after, limit)
			if err != nil || page.TotalChanges != len(want) || len(page.Changes) > min(limit, maxPageBytes/1000+2) {
				t.Fatalf("got %d of %d changes, and %v", len(page.Changes), page.TotalChanges, err)
			}
			for _, c := range page.Changes {
				got = append(got, c.Path)
			}
			more = page.More
		}
		if !slices.Equal(got, want) {
			t.Errorf("limit %d: got %d paths, want %d in order", limit, len(got), len(want))
		}
	}
	r.limits.indexBytes = 4 << 20
	_, err := r.Compare(t.Context(), Target{Name: "long.tar.gz"}, tarball, "", 1)
	wantRefusal(t, err, refusal.TooLarge, "too many entries to compare: the limit is 2 MiB")
}
