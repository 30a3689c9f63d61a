package demo

import (
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// The parts of the story that only a real store can have.
const (
	deletedRepo     = "acme/legacy-portal"
	renamedRepo     = "globex/status.page"
	renamedRepoWas  = "globex/status"
	forcePushedRepo = "acme/api-gateway"
	unlistedRepo    = "acme/payroll"
	lostFile        = "config/routes.yaml"

	renameDay    = 33
	deletionDay  = sampleDays - 3
	forcePushDay = sampleDays - 2

	sampleSizeLimit = 64 << 10
)

// NewSampleWorker plays the demo's 45 daily runs in dir, and returns the worker
// and the system that has their rows. The last run began two hours before now,
// and the worker's clock stands at its end. The same now gives the same rows,
// archives and commits. The story is that of [Sample], and besides:
//
//   - acme/legacy-portal was deleted from GitHub three days ago;
//   - a force-push to acme/api-gateway lost config/routes.yaml two days ago;
//   - acme/payroll is on GitHub, but the worker's token cannot see it;
//   - globex/status has been renamed globex/status.page;
//   - three repositories have a pom.xml that names log4j;
//   - acme/auth-service has secrets in its .env;
//   - globex/mobile-app's fault has passed, so the next run backs it up.
//
// To show more of the gateway, and to stay small, it departs from the real
// worker in four ways. acme/billing-service's failures include git's output.
// acme/cli and globex/data-pipeline are stored as acme__cli.bundle and
// globex__data-pipeline.tar.gz. Three archives have a .sha256 file. An archive
// is oversized above 64 KiB.
func NewSampleWorker(dir string, now time.Time, o Options) (*Worker, *System, error) {
	w, err := newStoryWorker(dir, now, o)
	if err != nil {
		return nil, nil, err
	}
	past := &packStore{dir: w.StoreDir(), blobs: map[string]string{}}
	w.store = past
	if err := w.playStory(now); err != nil {
		return nil, nil, err
	}
	if err := past.writeTo(w.gitStore(), w.RemoteDir()); err != nil {
		return nil, nil, fmt.Errorf("writing the sample's store: %w", err)
	}
	w.store = w.gitStore()
	return w, w.system, nil
}

// newStoryWorker returns the sample's worker before its first run.
func newStoryWorker(dir string, now time.Time, o Options) (*Worker, error) {
	w, err := NewWorker(dir, New(&History{RecordedAt: now}, o),
		WorkerOptions{Start: sampleRunStart(now, 0), SizeLimit: sampleSizeLimit})
	if err != nil {
		return nil, err
	}
	w.fileNames = sampleFileNames
	w.checksummed = map[string]bool{forcePushedRepo: true, bundleRepo: true, renamedRepo: true}
	if err := os.WriteFile(filepath.Join(w.gitStore().gitDir(), "info", "exclude"), []byte("*.sha256\n"), 0o644); err != nil {
		return nil, err
	}
	for _, repo := range append(sampleRepos[:], deletedRepo) {
		if repo == renamedRepo {
			repo = renamedRepoWas
		}
		if err := w.SetFiles(repo, storyFiles(repo)...); err != nil {
			return nil, err
		}
	}
	w.sources[failingRepo].failureGitOutput = ": " + authenticationFailed()
	return w, nil
}

func storyFiles(repo string) []File {
	// A smaller logo, since every version holds a copy.
	files := withFiles(sampleFiles(repo), logo(repo, 8))
	switch repo {
	case failingRepo, deletedRepo:
		return append(files, pom(repo, "2.14.1"))
	case ownerRepo:
		return append(files, pom(repo, "2.24.3"))
	case shrunkRepo:
		return append(files, File{Path: "assets/originals.psd", Content: randomContent("originals", sampleSizeLimit/2)})
	case forcePushedRepo:
		return append(files, File{Path: lostFile, Content: "routes:\n" +
			"  - path: /login\n    service: auth-service\n" +
			"  - path: /invoices\n    service: billing-service\n    timeout: 30s\n"})
	}
	return files
}

func pom(repo, log4jVersion string) File {
	return File{Path: "pom.xml", Content: fmt.Sprintf(`<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>com.example.%s</groupId>
  <artifactId>%s</artifactId>
  <version>1.0.0</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.logging.log4j</groupId>
      <artifactId>log4j-core</artifactId>
      <version>%s</version>
    </dependency>
  </dependencies>
</project>
`, path.Dir(repo), path.Base(repo), log4jVersion)}
}

// storyEvents are the steps before each day's run, besides ordinary commits.
// A failed clone deletes the archive, and only a new commit brings it back.
var storyEvents = map[int][]string{
	tokenExpiryDay:     {"lock " + failingRepo},
	tokenExpiryDay + 1: {"unlock " + failingRepo, "commit " + failingRepo},
	outageDay:          {"lock " + outageRepo},
	outageDay + 1:      {"unlock " + outageRepo, "commit " + outageRepo},
	diskFullDay:        {"commit " + healedRepo, "break_archive " + healedRepo},
	diskFullDay + 1:    {"fix_archive " + healedRepo},
	30:                 {"tag " + bundleRepo, "commit_on_branch " + bundleRepo, "commit " + bundleRepo},
	renameDay:          {"rename " + renamedRepoWas + " " + renamedRepo},
	oversizedDay:       {"grow_past_limit " + oversizedRepo},
	shrinkDay:          {"force_push " + shrunkRepo + " assets/originals.psd"},
	deletionDay:        {"delete " + deletedRepo},
	forcePushDay: {
		"force_push " + forcePushedRepo + " " + lostFile,
		"create " + neverRepo, "lock " + neverRepo, "lock " + failingRepo,
	},
	sampleDays: {
		"commit " + bareErrorRepo, "break_clone " + bareErrorRepo,
		"create " + unlistedRepo, "hide " + unlistedRepo, "make_private " + unlistedRepo + " " + failingRepo,
	},
}

// storySteps returns the steps before a day's run.
func (w *Worker) storySteps(day int) []string {
	var steps []string
	for _, repo := range slices.Sorted(maps.Keys(w.sources)) {
		// Each repository has a commit every five to eight days. The force-pushed
		// one has none since, so its last two versions show what was lost.
		hasCommit := (day+len(repo))%(5+len(repo)%4) == 0
		isRenamedToday := repo == renamedRepoWas && day == renameDay
		if hasCommit && !isRenamedToday && (repo != forcePushedRepo || day < forcePushDay) {
			steps = append(steps, "commit "+repo)
		}
	}
	return append(steps, storyEvents[day]...)
}

func (w *Worker) playStory(now time.Time) error {
	for day := 1; day <= sampleDays; day++ {
		start := sampleRunStart(now, day)
		w.now = start.Add(-5 * time.Hour)
		for _, step := range w.storySteps(day) {
			if err := w.Do(strings.Fields(step)...); err != nil {
				return fmt.Errorf("day %d of the sample: %w", day, err)
			}
		}
		w.now = start.Add(-w.tick) // the worker lists the repositories before its run has a row
		run := []string{"run"}
		if day == diskFullDay {
			run = []string{"run_killed", healedRepo}
		}
		if err := w.Do(run...); err != nil {
			return fmt.Errorf("day %d of the sample: %w", day, err)
		}
	}
	w.system.Update(func(h *History) {
		killed := &h.Runs[diskFullDay-1]
		endRun(killed, killed.StartedAt.Add(3*time.Hour), staleMessage)
		addSampleFixes(h)
	})
	return w.Do("fix_clone", bareErrorRepo)
}
