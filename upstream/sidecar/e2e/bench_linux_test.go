package e2e

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/errgroup"

	"github-backup-mcp/openapi"
	st "github-backup-mcp/upstream/sidecar/internal/sidecartest"
)

// BenchmarkArchive runs the built binary beside sha256sum and tar. The goals:
// verify/baseline and with-blobs/baseline at most 1, list-speedup at least 20, peak-RSS-MiB under 64.
// The peak also covers four reads at once of the largest file allowed.
func BenchmarkArchive(b *testing.B) {
	for _, mib := range []int64{95, 950} {
		b.Run(fmt.Sprint(mib, "MiB"), func(b *testing.B) {
			s := newSite(b, "")
			files := writeArchive(b, filepath.Join(s.archives, "api.tar.gz"), mib<<20)
			var baseline, verify, withBlobs, first, second time.Duration
			var peak float64
			for b.Loop() {
				srv := s.serve(b) // a new one has no index
				start := time.Now()
				sum := st.Sh(b, s.archives, "sha256sum api.tar.gz; tar -tzf api.tar.gz >/dev/null")[:64]
				baseline += time.Since(start)
				if v := st.OK[openapi.Verification](b, srv.timed(b, "/api/archives/api.tar.gz/verify", &verify)); v.SHA256 != sum {
					b.Fatalf("got the checksum %s, want %s", v.SHA256, sum)
				}
				if v := st.OK[openapi.Verification](b, srv.timed(b, "/api/archives/api.tar.gz/verify?blobs=true", &withBlobs)); len(v.Blobs.Files) != files && !v.Blobs.TooMany {
					b.Fatalf("got %d blob IDs, want %d", len(v.Blobs.Files), files)
				}
				for _, total := range []*time.Duration{&first, &second} {
					if page := st.OK[openapi.ArchiveFiles](b, srv.timed(b, "/api/archives/api.tar.gz/files", total)); page.TotalFiles != files {
						b.Fatalf("listed %d files, want %d", page.TotalFiles, files)
					}
				}
				srv.readLargest(b)
				peak = max(peak, srv.peakMiB(b))
				srv.stop(os.Interrupt)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(files), "files")
			b.ReportMetric(baseline.Seconds()/float64(b.N), "baseline-s")
			b.ReportMetric(verify.Seconds()/float64(b.N), "verify-s")
			b.ReportMetric(verify.Seconds()/baseline.Seconds(), "verify/baseline")
			b.ReportMetric(withBlobs.Seconds()/baseline.Seconds(), "with-blobs/baseline")
			b.ReportMetric(first.Seconds()/float64(b.N), "list-first-s")
			b.ReportMetric(second.Seconds()*1000/float64(b.N), "list-second-ms")
			b.ReportMetric(first.Seconds()/second.Seconds(), "list-speedup")
			b.ReportMetric(peak, "peak-RSS-MiB")
		})
	}
}

// timed adds the time of one call to total.
func (s *server) timed(b *testing.B, uri string, total *time.Duration) st.Answer {
	start := time.Now()
	a, err := st.Try(s.Request(b, http.MethodGet, uri, ""))
	*total += time.Since(start)
	st.Check(b, err)
	return a
}

func (s *server) readLargest(b *testing.B) {
	var group errgroup.Group
	for range 4 {
		req := s.Request(b, http.MethodGet, "/api/archives/api.tar.gz/file?path=largest", "")
		group.Go(func() error {
			a, err := st.Try(req)
			if len(a.Body) < openapi.MaxFileBytes {
				return errors.Join(err, fmt.Errorf("got %d %.200s, want the file", a.Status, a.Body))
			}
			return err
		})
	}
	st.Check(b, group.Wait())
}

func (s *server) peakMiB(b *testing.B) float64 {
	mib, err := peakMiBOf(s.cmd.Process)
	st.Check(b, err)
	return mib
}

// peakMiBOf asks /proc, since the rusage of a child starts at its parent's size.
func peakMiBOf(p *os.Process) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib float64
	_, err = fmt.Sscan(rest, &kib)
	return kib / 1024, err
}

// writeArchive writes a tar.gz of about size bytes, and returns its number of
// files. Of those, 19 in 20 are pieces of Go's own source and the rest binary.
// The gzip program would take minutes over it.
func writeArchive(b *testing.B, path string, size int64) (files int) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	st.Check(b, err)
	source := []byte(st.Sh(b, strings.TrimSpace(string(root)), "cat src/net/http/*.go src/go/types/*.go"))
	noise := st.Noise(openapi.MaxFileBytes)

	f, err := os.Create(path)
	st.Check(b, err)
	buffered := bufio.NewWriterSize(f, 256<<10)
	zip := gzip.NewWriter(buffered)
	w := tar.NewWriter(zip)
	add := func(name string, content []byte) (written int64) {
		st.Check(b, w.WriteHeader(&tar.Header{Name: "api/" + name, Size: int64(len(content)), Mode: 0o644, Format: tar.FormatGNU}))
		_, err := w.Write(content)
		st.Check(b, err)
		files++
		written, err = f.Seek(0, io.SeekCurrent)
		st.Check(b, err)
		return written
	}
	random := rand.New(rand.NewPCG(1, 2))
	for written := add("largest", noise); written < size; {
		from, most := source, 24<<10
		if files%20 == 0 {
			from, most = noise, 160<<10
		}
		piece := from[random.IntN(len(from)-most):][:random.IntN(most)]
		written = add(fmt.Sprintf("services/service%03d/internal/package%02d/file%06d.go", files/1000, files/25%40, files), piece)
	}
	st.Check(b, errors.Join(w.Close(), zip.Close(), buffered.Flush(), f.Sync(), f.Close()))
	return files
}
