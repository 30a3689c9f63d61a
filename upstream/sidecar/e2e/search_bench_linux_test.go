package e2e

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/errgroup"

	"github-backup-mcp/openapi"
	st "github-backup-mcp/upstream/sidecar/internal/sidecartest"
)

// BenchmarkSearch runs the built binary beside a loop of tar and grep, which must
// count the same lines. The goal: search/baseline at most 0.6.
func BenchmarkSearch(b *testing.B) {
	const query = "ServeContent("
	for _, c := range []struct {
		name            string
		archives, bytes int
	}{{"95MiB", 1, 95 << 20}, {"1000Archives", 1000, 100 << 10}} {
		b.Run(c.name, func(b *testing.B) {
			s := newSite(b, "")
			sources := writeSourceArchives(b, s.archives, c.archives, c.bytes)
			srv := s.serve(b)
			var baseline, search, secrets time.Duration
			for b.Loop() {
				start := time.Now()
				counts := st.Sh(b, s.archives, `for f in *.tar.gz; do tar -xzOf "$f" | LC_ALL=C grep -ci '`+query+`' || true; done`)
				baseline += time.Since(start)
				want := 0
				for count := range strings.FieldsSeq(counts) {
					n, err := strconv.Atoi(count)
					st.Check(b, err)
					want += n
				}
				start = time.Now()
				got, err := srv.countMatches(b, openapi.SearchInput{Archives: sources, Query: query})
				search += time.Since(start)
				if err != nil || got != want || want == 0 {
					b.Fatalf("got %d matches and %v, want %d", got, err, want)
				}
				start = time.Now()
				_, err = srv.countMatches(b, openapi.SearchInput{Archives: sources, FindSecrets: true})
				secrets += time.Since(start)
				st.Check(b, err)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(baseline.Seconds()/float64(b.N), "baseline-s")
			b.ReportMetric(search.Seconds()/float64(b.N), "search-s")
			b.ReportMetric(search.Seconds()/baseline.Seconds(), "search/baseline")
			b.ReportMetric(secrets.Seconds()/float64(b.N), "find-secrets-s")
			b.ReportMetric(srv.peakMiB(b), "peak-RSS-MiB")
		})
	}
}

// BenchmarkSearchCrowd has 16 callers search and compare at once, among files of
// the largest size that need decoding and redacting, while another reads a small
// file again and again. The goals: peak-RSS-MiB under 96, and no read refused.
func BenchmarkSearchCrowd(b *testing.B) {
	s := newSite(b, st.Tar)
	sources := writeSourceArchives(b, s.archives, 4, 4<<20)
	line := "needle caf\xe9 password=" + st.NewKey()[:20] + strings.Repeat(" and so on", 20) + "\n"
	st.Check(b, os.WriteFile(filepath.Join(s.archives, "log"), bytes.Repeat([]byte(line), openapi.MaxFileBytes/len(line)), 0o600))
	st.Sh(b, s.archives, `tar -czf large0.tar.gz log; cp large0.tar.gz large1.tar.gz`)
	sources = append(sources, openapi.ArchiveSource{Name: "large0.tar.gz"}, openapi.ArchiveSource{Name: "large1.tar.gz"})
	for i := range 2 {
		writeEmptyFiles(b, filepath.Join(s.archives, fmt.Sprintf("many%d.tar.gz", i)), fmt.Sprint("folder", i), 135_000)
	}
	st.Settle(b, s.archives)
	srv := s.serve(b)
	var slowest time.Duration
	for b.Loop() {
		var crowd errgroup.Group
		for i := range 16 {
			req := srv.searchRequest(b, openapi.SearchInput{Archives: sources[i%len(sources):], Query: "needle café", Limit: 1000})
			switch i % 4 {
			case 1:
				req = srv.searchRequest(b, openapi.SearchInput{Archives: sources[i%len(sources):], Query: "needle", Limit: 1000})
			case 2:
				req = srv.searchRequest(b, openapi.SearchInput{Archives: sources[i%len(sources):], FindSecrets: true, Limit: 1000})
			case 3:
				req = srv.Request(b, http.MethodGet, fmt.Sprintf("/api/comparison?from_name=many%d.tar.gz&to_name=many%d.tar.gz", i/4%2, i/8), "")
			}
			crowd.Go(func() error { return fetch(req, new(struct{})) })
		}
		done := make(chan error, 1)
		go func() { done <- crowd.Wait() }()
		for ; len(done) == 0; time.Sleep(50 * time.Millisecond) {
			start := time.Now()
			st.Check(b, fetch(srv.Request(b, http.MethodGet, "/api/archives/api.tar.gz/file?path=README.md", ""), new(openapi.ArchiveFile)))
			slowest = max(slowest, time.Since(start))
		}
		st.Check(b, <-done)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(slowest.Seconds()*1000, "slowest-read-ms")
	b.ReportMetric(srv.peakMiB(b), "peak-RSS-MiB")
}

func (s *server) searchRequest(b *testing.B, in openapi.SearchInput) *http.Request {
	body, err := json.Marshal(in)
	st.Check(b, err)
	return s.Request(b, http.MethodPost, "/api/search", string(body))
}

// fetch decodes the answer to req, and spends no time on checking it against the contract.
func fetch(req *http.Request, into any) error {
	a, err := st.Try(req)
	if err != nil || a.Status != http.StatusOK {
		return errors.Join(err, fmt.Errorf("%s: got %d %s", req.URL.Path, a.Status, a.Body))
	}
	return json.Unmarshal(a.Body, into)
}

// countMatches reads every page of a search of any number of archives.
func (s *server) countMatches(b *testing.B, in openapi.SearchInput) (matches int, _ error) {
	in.Limit = 1000
	for in.Archives = range slices.Chunk(in.Archives, 500) {
		for more := true; more; more = in.After != nil {
			var page openapi.SearchResult
			if err := fetch(s.searchRequest(b, in), &page); err != nil || len(page.Failures) > 0 {
				return 0, errors.Join(err, fmt.Errorf("failures: %v", page.Failures))
			}
			matches, in.After = matches+len(page.Matches), page.Next
		}
	}
	return matches, nil
}

// writeSourceArchives writes n tar.gz files of about size bytes each. They hold
// the files of Go's own source tree in order, as many times over as it takes.
func writeSourceArchives(b *testing.B, dir string, n, size int) (sources []openapi.ArchiveSource) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	st.Check(b, err)
	tree := os.DirFS(filepath.Join(strings.TrimSpace(string(root)), "src"))
	var paths []string
	st.Check(b, fs.WalkDir(tree, ".", func(path string, e fs.DirEntry, err error) error {
		if err == nil && e.Type().IsRegular() {
			paths = append(paths, path)
		}
		return err
	}))
	next := 0
	for i := range n {
		name := fmt.Sprintf("repo%04d", i)
		writeTar(b, filepath.Join(dir, name+".tar.gz"), func(add func(path string, content []byte) int) {
			for written := 0; written < size; next++ {
				path := paths[next%len(paths)]
				content, err := fs.ReadFile(tree, path)
				st.Check(b, err)
				written = add(fmt.Sprintf("%s/copy%d/%s", name, next/len(paths), path), content)
			}
		})
		sources = append(sources, openapi.ArchiveSource{Name: name + ".tar.gz"})
	}
	st.Settle(b, dir)
	return sources
}

// writeEmptyFiles writes a tar.gz of n files with paths of 60 bytes.
func writeEmptyFiles(b *testing.B, path, folder string, n int) {
	writeTar(b, path, func(add func(string, []byte) int) {
		for i := range n {
			add(fmt.Sprintf("%s/%0*d", folder, 59-len(folder), i), nil)
		}
	})
}

// writeTar writes the files that fill adds. Add returns the archive's size so far.
func writeTar(b *testing.B, path string, fill func(add func(path string, content []byte) int)) {
	var data bytes.Buffer
	zip, err := gzip.NewWriterLevel(&data, 6) // the gzip program's default
	st.Check(b, err)
	w := tar.NewWriter(zip)
	fill(func(path string, content []byte) int {
		st.Check(b, w.WriteHeader(&tar.Header{Name: path, Size: int64(len(content)), Mode: 0o644, Format: tar.FormatGNU}))
		_, err := w.Write(content)
		st.Check(b, err)
		return data.Len()
	})
	st.Check(b, errors.Join(w.Close(), zip.Close(), os.WriteFile(path, data.Bytes(), 0o600)))
}
