package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/upstream/demo"
)

// BenchmarkLargeFiles has sixteen agents each read another large file at once.
// The baseline is a gateway from which one agent reads one.
func BenchmarkLargeFiles(b *testing.B) {
	const readers, maxPeakMiB = 16, 96
	services := rig.New(b, rig.Options{Worker: new(demo.WorkerOptions)}).Services
	for version := range 2 {
		var files []demo.File
		for i := range readers {
			line := fmt.Sprintf("\tif name := \"file %02d\"; len(name) < limit {\n", i)
			files = append(files,
				demo.File{Path: fmt.Sprint("read", i), Content: strings.Repeat(line, 10<<20/len(line)-1) + demo.SampleToken()},
				demo.File{Path: fmt.Sprint("diff", i), Content: fmt.Sprintln(version) + strings.Repeat(line, 4<<20/len(line)-1) + fmt.Sprintln(version)})
		}
		if err := services.Worker.SetFiles("acme/large", files...); err != nil {
			b.Fatal(err)
		}
		services.Steps("run")
	}

	peak := func(b *testing.B, agents int, tool, file, field string) float64 {
		h := newHost(b, services.Env()...)
		p := h.serve("--transport", "http")
		var running sync.WaitGroup
		for i := range agents {
			client := rig.Client{T: b, URL: p.url + "/mcp", Token: h.token, Transport: new(http.Transport)}
			running.Go(func() {
				client.Call(tool, rig.With(`{"repo_name":"acme/large"}`, "file_path", fmt.Sprint(file, i))).Says(field, fmt.Sprintf("file %02d", i))
			})
		}
		running.Wait()
		return mebibytes(b, p.Process.Pid, "VmHWM")
	}
	for _, c := range [][3]string{{"extract_backup_file", "read", "content"}, {"compare_backup_versions", "diff", "diff"}} {
		b.Run(c[1], func(b *testing.B) {
			b.ReportMetric(peak(b, 1, c[0], c[1], c[2]), "one-reader-MiB")
			began := time.Now()
			b.ReportMetric(peak(b, readers, c[0], c[1], c[2]), "peak-MiB")
			b.ReportMetric(time.Since(began).Seconds(), "s")
			b.ReportMetric(maxPeakMiB, "budget-MiB")
			b.ReportMetric(0, "ns/op")
		})
	}
}
