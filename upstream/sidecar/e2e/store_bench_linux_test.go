package e2e

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/errgroup"

	"github-backup-mcp/openapi"
	st "github-backup-mcp/upstream/sidecar/internal/sidecartest"
)

const (
	storeCommits = 20_000
	storeFiles   = 1000
)

// BenchmarkStore reads a store as an audit does, beside `git log --raw`. The goals:
// first/baseline at most 1.5, next/first at most 0.05, peak-RSS-MiB under 64.
func BenchmarkStore(b *testing.B) {
	s := newSite(b, "")
	writeStore(b, s.archives)
	var baseline, first, next time.Duration
	var peak float64
	commits := storeCommits
	for b.Loop() {
		srv := s.serve(b) // a new one has read nothing
		start := time.Now()
		st.Sh(b, s.archives, "git log --raw >/dev/null")
		baseline += time.Since(start)
		last := srv.readStore(b, "", commits, &first)

		st.Sh(b, s.archives, "echo more >> repo0000.tar.gz; git commit -qm more repo0000.tar.gz")
		commits++
		srv.readStore(b, last, 1, &next)
		peak = max(peak, srv.peakMiB(b))
		srv.stop(os.Interrupt)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(baseline.Seconds()/float64(b.N), "baseline-s")
	b.ReportMetric(first.Seconds()/float64(b.N), "first-s")
	b.ReportMetric(first.Seconds()/baseline.Seconds(), "first/baseline")
	b.ReportMetric(next.Seconds()*1000/float64(b.N), "next-ms")
	b.ReportMetric(next.Seconds()/first.Seconds(), "next/first")
	b.ReportMetric(peak, "peak-RSS-MiB")
}

// readStore gets the store's state and all changes after a commit, and returns the last commit.
func (s *server) readStore(b *testing.B, after string, wantChanges int, total *time.Duration) string {
	files := st.OK[openapi.Store](b, s.timed(b, "/api/store", total)).Files
	same, changes := 0, 0
	for _, f := range files {
		if f.State == "same" {
			same++
		}
	}
	page := openapi.StoreChanges{More: true, Last: after}
	for page.More {
		page = st.OK[openapi.StoreChanges](b, s.timed(b, "/api/store/changes?after="+page.Last, total))
		changes += len(page.Changes)
	}
	if same != storeFiles || changes != wantChanges {
		b.Fatalf("got %d sound files and %d changes, want %d and %d", same, changes, storeFiles, wantChanges)
	}
	return page.Last
}

// writeStore makes a packed store in which each commit changes one file of 1 KiB.
func writeStore(b *testing.B, dir string) {
	path := filepath.Join(b.TempDir(), "commits")
	f, err := os.Create(path)
	st.Check(b, err)
	w, noise := bufio.NewWriter(f), st.Noise(storeCommits<<10)
	for i := range storeCommits {
		fmt.Fprintf(w, "commit refs/heads/main\ncommitter Test <test@example.com> %d +0000\ndata 6\nBackup\n", 1_700_000_000+60*i)
		fmt.Fprintf(w, "M 100644 inline repo%04d.tar.gz\ndata 1024\n%s\n", i%storeFiles, noise[i<<10:][:1024])
	}
	st.Check(b, errors.Join(w.Flush(), f.Close()))
	st.Sh(b, dir, "git init -q -b main; git config gc.auto 0; git fast-import --quiet <"+path+"; git reset -q --hard")
	st.Settle(b, dir)
}

// BenchmarkLargeListings lists five archives at once, each with an index near the
// limit. The goal: peak-RSS-MiB under 96.
func BenchmarkLargeListings(b *testing.B) {
	const archives, entries = 5, 320_000
	s := newSite(b, "")
	writeServiceFiles(b, filepath.Join(s.archives, "0.tar.gz"), entries)
	st.Sh(b, s.archives, fmt.Sprintf("for i in $(seq %d); do cp 0.tar.gz $i.tar.gz; done", archives-1))
	var peak float64
	for b.Loop() {
		srv := s.serve(b)
		answers := make([]st.Answer, archives)
		var group errgroup.Group
		for i := range answers {
			req := srv.Request(b, http.MethodGet, fmt.Sprintf("/api/archives/%d.tar.gz/files", i), "")
			group.Go(func() (err error) {
				answers[i], err = st.Try(req)
				return err
			})
		}
		st.Check(b, group.Wait())
		for _, a := range answers {
			if got := st.OK[openapi.ArchiveFiles](b, a).TotalFiles; got != entries {
				b.Fatalf("listed %d files, want %d", got, entries)
			}
		}
		peak = max(peak, srv.peakMiB(b))
		srv.stop(os.Interrupt)
	}
	b.ReportMetric(peak, "peak-RSS-MiB")
}

// writeServiceFiles writes a tar.gz of empty files with paths of 60 bytes.
func writeServiceFiles(b *testing.B, path string, files int) {
	f, err := os.Create(path)
	st.Check(b, err)
	zip := gzip.NewWriter(f)
	w := tar.NewWriter(zip)
	for i := range files {
		st.Check(b, w.WriteHeader(&tar.Header{Name: fmt.Sprintf("services/service%03d/internal/file%024d.go", i/1000, i), Mode: 0o644}))
	}
	st.Check(b, errors.Join(w.Close(), zip.Close(), f.Close()))
}
