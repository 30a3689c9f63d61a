package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github-backup-mcp/openapi"
	st "github-backup-mcp/upstream/sidecar/internal/sidecartest"
	"github-backup-mcp/upstream/sidecar/offline"
)

// byHand restores each archive of $store into the current folder.
const byHand = `for f in $(git -C $store ls-files); do
	git -C $store show HEAD:$f | tar -xz
	cd ${f%.tar.gz}; git init -q --template=; git add -Af; git -c gc.auto=0 commit -qm restored; cd ..
done`

// BenchmarkRestore runs the restore command and the server's jobs beside git and
// tar, which must give the same trees. The goals: each ratio at most 0.7, and
// each peak under 96 MiB. Nothing is deleted between them, as that keeps a disk busy.
func BenchmarkRestore(b *testing.B) {
	for _, c := range []struct {
		name            string
		archives, bytes int
	}{{"95MiB", 1, 95 << 20}, {"1000Archives", 1000, 100 << 10}} {
		b.Run(c.name, func(b *testing.B) {
			s := newSite(b, "")
			sources := writeSourceArchives(b, s.archives, c.archives, c.bytes)
			head := strings.TrimSpace(st.Sh(b, s.archives, st.Store+"commit 2026-01-01T00:00:00Z; git rev-parse HEAD"))
			srv := s.serve(b, "SIDECAR_RESTORE_PATH="+b.TempDir())
			var baseline, command, jobs cost
			var commandPeak float64
			timed := func(total *cost, work func()) {
				st.Sh(b, "/", "sync")
				start, cpu := time.Now(), srv.cpuSeconds(b)
				work()
				total.seconds += time.Since(start).Seconds()
				total.cpuSeconds += srv.cpuSeconds(b) - cpu
			}
			for b.Loop() {
				var fromCommand, fromJobs []string
				dir := b.TempDir()
				timed(&baseline, func() { st.Sh(b, dir, "store="+s.archives+"\n"+byHand) })
				timed(&command, func() { fromCommand = s.restoreAll(b, &commandPeak) })
				timed(&jobs, func() { fromJobs = srv.restoreEach(b, sources, head) })
				want := strings.Fields(st.Sh(b, dir, "for d in *; do git -C $d rev-parse HEAD^{tree}; done"))
				if !slices.Equal(fromCommand, want) || !slices.Equal(fromJobs, want) {
					b.Fatalf("got the trees %.7q and %.7q, want %.7q", fromCommand, fromJobs, want)
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(baseline.seconds/float64(b.N), "baseline-s")
			b.ReportMetric(baseline.cpuSeconds/float64(b.N), "baseline-CPU-s")
			for name, c := range map[string]cost{"command": command, "jobs": jobs} {
				b.ReportMetric(c.seconds/baseline.seconds, name+"/baseline")
				b.ReportMetric(c.cpuSeconds/baseline.cpuSeconds, name+"/baseline-CPU")
			}
			b.ReportMetric(commandPeak, "command-peak-RSS-MiB")
			b.ReportMetric(srv.peakMiB(b), "server-peak-RSS-MiB")
		})
	}
}

// A cost has CPU time too, which other work on the host changes less.
type cost struct{ seconds, cpuSeconds float64 }

// cpuSeconds adds up the CPU time of the server, and of the programs that it and this process have run.
func (s *server) cpuSeconds(b *testing.B) float64 {
	var ours syscall.Rusage
	st.Check(b, syscall.Getrusage(syscall.RUSAGE_CHILDREN, &ours))
	seconds := time.Duration(ours.Utime.Nano() + ours.Stime.Nano()).Seconds()
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", s.cmd.Process.Pid))
	st.Check(b, err)
	for _, field := range strings.Fields(string(stat))[13:17] { // utime to cstime, in hundredths
		ticks, err := strconv.ParseFloat(field, 64)
		st.Check(b, err)
		seconds += ticks / 100
	}
	return seconds
}

// restoreAll runs restore --all, and returns the trees by the archives' names.
func (s site) restoreAll(b *testing.B, peakMiB *float64) (trees []string) {
	var out strings.Builder
	cmd := s.command(b, nil, "restore", "--all", "--json", "--to", b.TempDir())
	cmd.Stdout, cmd.Stderr = &out, os.Stderr
	st.Check(b, cmd.Start())
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()
	for ; len(done) == 0; time.Sleep(10 * time.Millisecond) {
		mib, _ := peakMiBOf(cmd.Process) // it may have just ended
		*peakMiB = max(*peakMiB, mib)
	}
	st.Check(b, <-done)
	for _, line := range slices.Sorted(strings.Lines(out.String())) {
		var outcome offline.Outcome
		st.Check(b, json.Unmarshal([]byte(line), &outcome))
		trees = append(trees, outcome.TreeID)
	}
	return trees
}

func (s *server) restoreRequest(b *testing.B, in openapi.RestoreInput) *http.Request {
	body, err := json.Marshal(in)
	st.Check(b, err)
	return s.Request(b, http.MethodPost, "/api/restores", string(body))
}

// restoreEach runs a job for each archive, with 50 asked for at a time, and returns the trees.
func (s *server) restoreEach(b *testing.B, sources []openapi.ArchiveSource, commit string) (trees []string) {
	for batch := range slices.Chunk(sources, 50) {
		jobs := make([]openapi.RestoreJob, len(batch))
		for i, source := range batch {
			st.Check(b, fetch(s.restoreRequest(b, st.RestoreOf(source.Name, commit)), &jobs[i]))
		}
		for _, job := range jobs {
			if job = s.awaitCheaply(b, job); job.Result == nil {
				b.Fatalf("got %+v", job)
			}
			trees = append(trees, job.Result.TreeID)
		}
	}
	return trees
}

// awaitCheaply is AwaitJob, but takes little time from the job.
func (s *server) awaitCheaply(b *testing.B, job openapi.RestoreJob) openapi.RestoreJob {
	for {
		st.Check(b, fetch(s.Request(b, http.MethodGet, "/api/restores/"+job.ID, ""), &job))
		if job.FinishedAt != nil {
			return job
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// BenchmarkRestoreCrowd restores an archive with nearly as many files as a job
// takes, and one with more. Meanwhile others list that one, read the largest
// files, and ask for restores of the most versions. The goal: peak-RSS-MiB under 96.
func BenchmarkRestoreCrowd(b *testing.B) {
	s := newSite(b, "")
	writeTar(b, filepath.Join(s.archives, "many.tar.gz"), func(add func(string, []byte) int) {
		for i := range 150_000 {
			add(fmt.Sprintf("many/folder%03d/file%024d.go", i/1000, i), []byte(strconv.Itoa(i)))
		}
	})
	writeServiceFiles(b, filepath.Join(s.archives, "more.tar.gz"), 320_000)
	writeArchive(b, filepath.Join(s.archives, "api.tar.gz"), 1)
	head := strings.TrimSpace(st.Sh(b, s.archives, st.Store+"mkdir tiny; backup tiny 2026-01-01T00:00:00Z; git rev-parse HEAD"))
	st.Settle(b, s.archives)
	srv := s.serve(b, "SIDECAR_RESTORE_PATH="+b.TempDir())
	long := st.RestoreOf("tiny.tar.gz", slices.Repeat([]string{head}, 10_000)...)
	long.Versions[0].Name = "gone.tar.gz" // ends the job once it has had its turn
	for b.Loop() {
		many := st.OK[openapi.RestoreJob](b, srv.StartRestore(b, st.RestoreOf("many.tar.gz")))
		more := st.OK[openapi.RestoreJob](b, srv.StartRestore(b, st.RestoreOf("more.tar.gz")))
		var crowd errgroup.Group
		for range 64 {
			req := srv.restoreRequest(b, long)
			crowd.Go(func() error {
				_, err := st.Try(req) // most find the queue full
				return err
			})
		}
		for srv.Job(b, more.ID).FinishedAt == nil {
			req := srv.Request(b, http.MethodGet, "/api/archives/more.tar.gz/files", "")
			crowd.Go(func() error { return fetch(req, new(struct{})) })
			srv.readLargest(b)
			time.Sleep(100 * time.Millisecond)
		}
		st.Check(b, crowd.Wait())
		if many, more = srv.Job(b, many.ID), srv.Job(b, more.ID); many.Status != "succeeded" || !strings.Contains(more.Error, "too many files") {
			b.Fatalf("got %+v and %+v, want a success and a refusal", many, more)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(srv.peakMiB(b), "peak-RSS-MiB")
}
