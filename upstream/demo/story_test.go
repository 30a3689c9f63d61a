package demo_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream"
	"github-backup-mcp/upstream/demo"
)

func newSampleWorker(t *testing.T, now time.Time) testWorker {
	t.Helper()
	w, system, err := demo.NewSampleWorker(t.TempDir(), now, demo.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return testWorker{w, t, system}
}

func TestSampleStoreIsWhatGitWouldHaveMade(t *testing.T) {
	t.Parallel()
	now := time.Now()
	worker, system, err := demo.PlaySampleWithGit(t.TempDir(), now)
	if err != nil {
		t.Fatal(err)
	}
	fast, slow := newSampleWorker(t, now), testWorker{worker, t, system}
	compare := func(when string) {
		if !reflect.DeepEqual(fast.history(), slow.history()) {
			t.Errorf("%s: the rows differ", when)
		}
		if !reflect.DeepEqual(fast.state(), slow.state()) {
			t.Errorf("%s: the states differ", when)
		}
		const look = `git -C _Repos for-each-ref; git -C origin.git for-each-ref; git -C _Repos ls-files --stage
			git -C _Repos status --porcelain; git -C _Repos fsck --strict; git -C origin.git fsck --strict; cksum _Repos/*`
		fast.want(look, slow.sh(look)...)
	}
	compare("after the story")
	fast.do("commit acme/cli", "run")
	slow.do("commit acme/cli", "run")
	compare("after one more run")
}

func TestSampleWorkerTellsItsStory(t *testing.T) {
	t.Parallel()
	now := time.Now()
	w := newSampleWorker(t, now)
	h, state := w.history(), w.state()
	results := resultsOf(&h)
	versions := map[string][]demo.Version{}
	for _, v := range state.Versions {
		versions[v.File] = append(versions[v.File], v)
	}
	billing, mobile, assets := results["acme/billing-service"], results["globex/mobile-app"], results["acme/design-assets"]
	portal, gateway := versions["legacy-portal.tar.gz"], versions["api-gateway.tar.gz"]
	renamed := results["globex/status.page"]
	listing := func(v demo.Version) []string { return w.sh("git -C _Repos cat-file blob " + v.Blob + " | tar -tzf -") }
	for claim, holds := range map[string]bool{
		"there are 45 runs, all past":             len(h.Runs) == 45 && h.Runs[44].CompletedAt.Before(now),
		"billing-service has failed three times":  slices.IndexFunc(billing, succeeded) == 3,
		"its failure leaks a token":               strings.Contains(billing[0].ErrorMessage, demo.SampleToken()),
		"mobile-app has just failed":              mobile[0].ErrorMessage == "Clone mobile-app: exit status 128" && succeeded(mobile[1]),
		"run 27 was killed":                       upstream.Interrupted(&h.Runs[26]) && h.Runs[26].Failed == 1,
		"ml-datasets has healed":                  succeeded(results["acme/ml-datasets"][0]),
		"design-assets has shrunk":                assets[0].ArchiveSizeBytes*4 < assets[len(assets)-1].ArchiveSizeBytes,
		"partner-portal has never been backed up": len(results["globex/partner-portal"]) == 3 && versions["partner-portal.tar.gz"] == nil,
		"video-assets is oversized":               state.Folder["video-assets.tar.gz"].RunID == 45 && state.Head["video-assets.tar.gz"].RunID < 37,
		"the two docs share a file":               len(versions["docs.tar.gz"]) == len(results["acme/docs"])+len(results["globex/docs"]),
		"legacy-portal was removed three days ago": portal[0].Removed && now.Sub(portal[0].StoredAt)/(24*time.Hour) == 3 &&
			slices.Contains(listing(portal[1]), "legacy-portal/pom.xml"),
		"status was renamed": versions["status.tar.gz"][0].Removed && renamed[len(renamed)-1].CommitHash == results["globex/status"][0].CommitHash,
		"the last version of api-gateway lost a file": !slices.Contains(listing(gateway[0]), "api-gateway/config/routes.yaml") &&
			slices.Contains(listing(gateway[1]), "api-gateway/config/routes.yaml"),
		"all is pushed": state.Versions[0].Pushed,
	} {
		if !holds {
			t.Errorf("it is not so that %s", claim)
		}
	}
	for file := range state.Head {
		if len(versions[file]) < 3 {
			t.Errorf("%s has %d versions, want several", file, len(versions[file]))
		}
	}
	w.want("tar -xzOf _Repos/globex__data-pipeline.tar.gz data-pipeline/pom.xml | grep -c log4j", "2")
	w.want("git -C _Repos status --porcelain", "D billing-service.tar.gz", "D mobile-app.tar.gz", "M video-assets.tar.gz")
}

func TestSampleResultsAgreeWithItsArchives(t *testing.T) {
	t.Parallel()
	w := newSampleWorker(t, time.Now())
	h, state := w.history(), w.state()
	stored := slices.DeleteFunc(state.Versions, func(v demo.Version) bool { return v.Removed })
	slices.Reverse(stored)
	if !slices.EqualFunc(slices.DeleteFunc(slices.Clone(h.Results), func(r openapi.Result) bool { return !succeeded(r) }), stored,
		func(r openapi.Result, v demo.Version) bool {
			return r.RepoFullName == v.Repo && r.CommitHash == v.SourceCommit && r.ArchiveSizeBytes == v.Size && r.RunID == v.RunID
		}) {
		t.Error("the successful results are not the store's versions")
	}
	checked := 0
	for _, repo := range state.Repos {
		if a := state.Folder[repo.File]; a.Repo != repo.Name || a.SourceCommit != repo.SavedHash {
			continue
		}
		checked++
		if path.Ext(repo.File) == ".bundle" {
			w.want("git clone -q _Repos/"+repo.File+" clone; cd clone; git fsck --strict; git rev-parse HEAD; git tag", repo.SavedHash, "v1")
		} else {
			w.wantTree(repo.File, path.Base(repo.Name), repo.Head.TreeID)
		}
	}
	if checked != 12 {
		t.Errorf("checked %d archives, want 12", checked)
	}
}

func TestRequestedRunStartsOnTimeAndForcesItsTarget(t *testing.T) {
	t.Parallel()
	now := time.Now()
	w := newSampleWorker(t, now)
	if err := w.RunRequested(now, "acme/design-system", "acme/api-gateway", "acme/cli", "acme/unknown"); err != nil {
		t.Fatal(err)
	}
	h := w.history()
	if run := h.Runs[45]; run.StartedAt.Before(now) || run.CompletedAt.Sub(now) > time.Second || run.Successful != 4 {
		t.Errorf("got %+v, want the three targets and mobile-app backed up just after %v", run, now)
	}
	// The bundle's bytes have not changed, so it has no commit.
	if got := w.observe().NewCommits; !slices.Equal(got[len(got)-3:], []string{
		"Backup Added on for the repo Design-System | M Design-System.tar.gz",
		"Backup Added on for the repo api-gateway | M api-gateway.tar.gz",
		"Backup Added on for the repo mobile-app | M mobile-app.tar.gz",
	}) {
		t.Errorf("got the commits %q", got[len(got)-3:])
	}
	for _, file := range []string{"acme__cli.bundle", "api-gateway.tar.gz", "status.page.tar.gz"} {
		data, err := os.ReadFile(filepath.Join(w.StoreDir(), file))
		if err != nil {
			t.Fatal(err)
		}
		w.want("cat _Repos/"+file+".sha256", fmt.Sprintf("%x  %s", sha256.Sum256(data), file))
	}
}

func BenchmarkSampleWorker(b *testing.B) {
	b.Run("in memory", func(b *testing.B) {
		for b.Loop() {
			if _, _, err := demo.NewSampleWorker(b.TempDir(), time.Now(), demo.Options{}); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("with git", func(b *testing.B) {
		for b.Loop() {
			if _, _, err := demo.PlaySampleWithGit(b.TempDir(), time.Now()); err != nil {
				b.Fatal(err)
			}
		}
	})
}
