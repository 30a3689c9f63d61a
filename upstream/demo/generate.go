package demo

import (
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"time"

	"github-backup-mcp/openapi"
)

// Generate makes up a history of runs six hours apart that ends shortly before
// now. The first run tries every repository. Each later one tries about four,
// and again those that have just failed. The same arguments give the same history.
func Generate(now time.Time, runs, repos int, seed uint64) *History {
	const gap = 6 * time.Hour
	failures := [...]string{
		"Clone %s: exit status 128",
		"Clone %s: exit status 128: " + earlyEOF,
		"Clone %s: exit status 128: " + noSuchHost,
		"Archive %s: exit status 2",
	}
	random := rand.New(rand.NewPCG(seed, 0))
	h := &History{RecordedAt: now}
	w := newFakeRuns(h)
	sizes := make([]int64, repos)
	for i := range sizes {
		sizes[i] = 10_000 + random.Int64N(20_000_000)
	}
	due := random.Perm(repos)
	start := now.Add(-time.Hour - time.Duration(repos)*attemptTime - time.Duration(runs-1)*gap)
	for range runs {
		var attempts []Attempt
		var failed []int
		for _, i := range due {
			a := Attempt{Repo: fmt.Sprintf("org-%d/repo-%03d", i%3, i)}
			if random.IntN(40) == 0 {
				a.Error = fmt.Sprintf(failures[random.IntN(len(failures))], path.Base(a.Repo))
				failed = append(failed, i)
			} else {
				sizes[i] += random.Int64N(10_000)
				a.Size = sizes[i]
			}
			attempts = append(attempts, a)
		}
		id := w.finish(w.start(start, repos, attempts))
		if len(failed) > 0 && random.IntN(4) == 0 {
			h.AddFix(w.now.Add(time.Minute), openapi.FixRequest{
				Title: fmt.Sprintf("Repair the failures of run %d", id), Author: "ops", AffectedRuns: []int64{id},
			})
		}
		start, due = start.Add(gap), failed
		for range min(random.IntN(9), repos) {
			if i := random.IntN(repos); !slices.Contains(due, i) {
				due = append(due, i)
			}
		}
	}
	return h
}
