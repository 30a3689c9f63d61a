package demo

import (
	"cmp"
	"time"

	"github-backup-mcp/openapi"
)

// What git prints in some common failures.
const (
	earlyEOF = "error: RPC failed; curl 18 transfer closed with outstanding read data remaining\n" +
		"fatal: early EOF\nfatal: fetch-pack: invalid index-pack output"
	noSuchHost = "ssh: Could not resolve hostname github.com: Temporary failure in name resolution"
	notFound   = "ERROR: Repository not found.\nfatal: Could not read from remote repository."
)

// The sample has one run a day, and a day's number is its run's id.
const (
	sampleDays     = 45
	sampleAge      = 2 * time.Hour // since the last run began
	tokenExpiryDay = 12
	outageDay      = 19
	diskFullDay    = 27
	oversizedDay   = 37
	shrinkDay      = 38
)

// The repositories that have a part in the sample's story.
const (
	failingRepo   = "acme/billing-service"
	bareErrorRepo = "globex/mobile-app"
	healedRepo    = "acme/ml-datasets"
	outageRepo    = "acme/web-frontend"
	shrunkRepo    = "acme/design-assets"
	oversizedRepo = "acme/video-assets"
	neverRepo     = "globex/partner-portal"
	dotenvRepo    = "acme/auth-service"
	bundleRepo    = "acme/cli"
	ownerRepo     = "globex/data-pipeline"
)

// sampleRepos are those that have been backed up at least once.
var sampleRepos = [...]string{
	"acme/api-gateway", dotenvRepo, failingRepo, bundleRepo, shrunkRepo, "acme/Design-System", "acme/docs",
	healedRepo, "acme/terraform-modules", oversizedRepo, outageRepo,
	ownerRepo, "globex/docs", "globex/firmware", bareErrorRepo, "globex/status.page",
}

// SampleToken returns the made-up GitHub token that the sample leaks, in a
// failure's text and in an archived .env file.
func SampleToken() string { return "ghp_" + fakeHash("token", 0)[:36] }

// Sample returns a history with no store behind it: 45 daily runs, mostly healthy, in which
//
//   - acme/billing-service has failed three times, with a token in git's output;
//   - globex/mobile-app has just failed, with a bare exit status;
//   - acme/ml-datasets failed on a full disk, which killed run 27, and has healed;
//   - acme/design-assets has shrunk, and acme/video-assets is skipped as oversized;
//   - globex/partner-portal has never been backed up;
//   - acme/docs and globex/docs share one archive.
//
// A repository's newest success has the size given in sizes, as returned by
// [WriteArchives], or else a made-up one. For a history with a store, see [NewSampleWorker].
func Sample(now time.Time, sizes map[string]int64) *History {
	h := &History{RecordedAt: now}
	w := newFakeRuns(h)
	for day := 1; day <= sampleDays; day++ {
		var attempts []Attempt
		for i, repo := range sampleRepos {
			a := Attempt{Repo: repo, Size: cmp.Or(sizes[repo], int64(i+1)*40_000)}
			changed := day == 1 || (day+i)%(2+i%4) == 0
			needed := applyStory(day, &a)
			if changed || needed {
				attempts = append(attempts, a)
			}
		}
		total := len(sampleRepos)
		if day > sampleDays-3 {
			total++
			attempts = append(attempts, Attempt{Repo: neverRepo, Error: "Clone partner-portal: exit status 128: " + notFound})
		}
		run := w.start(sampleRunStart(now, day), total, attempts)
		if day == diskFullDay {
			endRun(run, w.now.Add(3*time.Hour), staleMessage)
		} else {
			w.finish(run)
		}
	}
	addSampleFixes(h)
	return h
}

func sampleRunStart(now time.Time, day int) time.Time {
	return now.Add(-sampleAge - time.Duration(sampleDays-day)*24*time.Hour)
}

// authenticationFailed is git's output for the failing repository, which leaks a token.
func authenticationFailed() string {
	return "remote: Invalid username or token.\n" +
		"fatal: Authentication failed for 'https://x-access-token:" + SampleToken() + "@github.com/" + failingRepo + ".git/'"
}

func addSampleFixes(h *History) {
	fix := func(day int64, title, description string) {
		h.AddFix(h.Runs[day-1].StartedAt.Add(5*time.Hour), openapi.FixRequest{
			Title: title, Description: description, Author: "ops", CommitHash: fakeHash("fix", day)[:7], AffectedRuns: []int64{day},
		})
	}
	fix(tokenExpiryDay, "Replace the expired access token",
		"Cloning acme/billing-service ended in Authentication failed. Its token lasts 30 days; made a new one and restarted the worker.")
	fix(outageDay, "Give the worker a second DNS server",
		"Clones failed with Could not resolve hostname while the only resolver was being restarted.")
	fix(diskFullDay, "Free disk space on the worker's host",
		"tar stopped with No space left on device and the worker died. Removed old clone directories and grew the volume.")
}

// applyStory alters a as the story has it on that day, and reports whether the story
// needs the attempt even if the repository has not changed.
func applyStory(day int, a *Attempt) bool {
	fail := func(commit, text string) { a.Size, a.Commit, a.Error = 0, commit, text }
	head := fakeHash(a.Repo, int64(day))
	switch {
	case a.Repo == failingRepo && (day == tokenExpiryDay || day > sampleDays-3):
		fail("", "Clone billing-service: exit status 128: "+authenticationFailed())
	case a.Repo == bareErrorRepo && day == sampleDays:
		fail(head, "Clone mobile-app: exit status 128")
	case a.Repo == outageRepo && day == outageDay:
		fail("", "Clone web-frontend: exit status 128: "+noSuchHost)
	case a.Repo == healedRepo && day == diskFullDay:
		fail(head, "Archive ml-datasets: exit status 2: tar: ml-datasets.tar.gz: Cannot write: No space left on device")
	case a.Repo == oversizedRepo && day >= oversizedDay:
		a.Oversized = true
	case a.Repo == shrunkRepo && day < shrinkDay:
		a.Size += 48_000_000
		return false
	default:
		// A failure is tried again the next day.
		return a.Repo == shrunkRepo && day == shrinkDay ||
			a.Repo == failingRepo && day == tokenExpiryDay+1 ||
			a.Repo == outageRepo && day == outageDay+1 ||
			a.Repo == healedRepo && day == diskFullDay+1
	}
	return true
}
