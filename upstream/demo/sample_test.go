package demo_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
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

// resultsOf returns each repository's results, newest first.
func resultsOf(h *demo.History) map[string][]openapi.Result {
	results := map[string][]openapi.Result{}
	for _, r := range slices.Backward(h.Results) {
		results[r.RepoFullName] = append(results[r.RepoFullName], r)
	}
	return results
}

func succeeded(r openapi.Result) bool { return r.Status == upstream.Completed }

func TestSampleTellsItsStory(t *testing.T) {
	h := demo.Sample(time.Now(), nil)
	results := resultsOf(h)
	billing, mobile := results["acme/billing-service"], results["globex/mobile-app"]
	datasets, assets := results["acme/ml-datasets"], results["acme/design-assets"]
	for claim, holds := range map[string]bool{
		"there are 45 runs, most without a failure": len(h.Runs) == 45 &&
			len(slices.DeleteFunc(slices.Clone(h.Runs), func(r openapi.Run) bool { return r.Failed == 0 })) < 10,
		"billing-service has failed three times":   slices.IndexFunc(billing, succeeded) == 3,
		"its failure leaks a token":                strings.Contains(billing[0].ErrorMessage, demo.SampleToken()),
		"mobile-app has just failed":               mobile[0].RunID == 45 && succeeded(mobile[1]),
		"its failure is bare":                      mobile[0].ErrorMessage == "Clone mobile-app: exit status 128",
		"run 27 was killed":                        upstream.Interrupted(&h.Runs[26]) && h.Runs[26].Failed == 1,
		"ml-datasets has healed":                   succeeded(datasets[0]),
		"design-assets has shrunk":                 assets[0].ArchiveSizeBytes*10 < assets[len(assets)-1].ArchiveSizeBytes,
		"partner-portal has never been backed up":  len(results["globex/partner-portal"]) > 0 && !slices.ContainsFunc(results["globex/partner-portal"], succeeded),
		"video-assets has no result for some days": results["acme/video-assets"][0].RunID < 40,
		"the two docs are one of 15 archives":      len(results) == 17 && h.Snapshots[len(h.Snapshots)-1].ArchiveCount == 15,
		"ml-datasets met a full disk": slices.ContainsFunc(datasets, func(r openapi.Result) bool {
			return r.RunID == 27 && strings.Contains(r.ErrorMessage, "No space left")
		}),
		"video-assets is skipped as oversized": slices.ContainsFunc(h.Logs, func(l openapi.Log) bool {
			return *l.RunID == 45 && l.Level == "warn" && l.Message == "Skipping oversized archive for acme/video-assets"
		}),
	} {
		if !holds {
			t.Errorf("it is not so that %s", claim)
		}
	}
}

func TestMadeUpHistoriesAddUpAndLieInThePast(t *testing.T) {
	now := time.Now()
	if !reflect.DeepEqual(demo.Generate(now, 200, 30, 1), demo.Generate(now, 200, 30, 1)) {
		t.Error("one seed gave two histories")
	}
	for name, h := range map[string]*demo.History{"Sample": demo.Sample(now, nil), "Generate": demo.Generate(now, 200, 30, 1)} {
		counts := map[int64]map[string]int{}
		for _, run := range h.Runs {
			counts[run.ID] = map[string]int{}
		}
		for _, r := range h.Results {
			counts[r.RunID][r.Status]++
		}
		for _, run := range h.Runs {
			if run.Successful != counts[run.ID][upstream.Completed] || run.Failed != counts[run.ID][upstream.Failed] || run.CompletedAt.After(now) {
				t.Errorf("%s: %+v has the results %v", name, run, counts[run.ID])
			}
			if upstream.Final(&run) && (run.Successful+run.Failed+run.Skipped != run.TotalRepos || (run.Status == upstream.Failed) != (run.Failed > 0)) {
				t.Errorf("%s: %+v does not add up", name, run)
			}
		}
	}
}

func run(t *testing.T, dir, program string, args ...string) {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s %v: %v: %s", program, args, err, out)
	}
}

func TestArchivesOpenWithTarAndGitAndMatchTheHistory(t *testing.T) {
	dir := t.TempDir()
	sizes, err := demo.WriteArchives(dir)
	if err != nil || len(sizes) != 16 {
		t.Fatalf("got %d sizes and %v, want 16", len(sizes), err)
	}
	results := resultsOf(demo.Sample(time.Now(), sizes))
	named := map[string]string{"acme/cli": "acme__cli.bundle", "globex/data-pipeline": "globex__data-pipeline.tar.gz"}
	checksums := 0
	for repo, size := range sizes {
		top, out := path.Base(repo), t.TempDir()
		name, special := named[repo]
		if !special {
			name = top + ".tar.gz"
		}
		file := filepath.Join(dir, name)
		data, err := os.ReadFile(file)
		if newest := results[repo][slices.IndexFunc(results[repo], succeeded)]; err != nil || int64(len(data)) != size || newest.ArchiveSizeBytes != size {
			t.Fatalf("%s: got %d bytes (%v) and a result of %d, want %d", repo, len(data), err, newest.ArchiveSizeBytes, size)
		}
		if line, err := os.ReadFile(file + ".sha256"); err == nil {
			checksums++
			if want := fmt.Sprintf("%x  %s\n", sha256.Sum256(data), name); string(line) != want {
				t.Errorf("got the checksum %q, want %q", line, want)
			}
		}

		if strings.HasSuffix(name, ".bundle") {
			run(t, out, "git", "clone", "--quiet", file, top)
		} else {
			run(t, out, "tar", "-xzf", file)
		}
		if readme, err := os.ReadFile(filepath.Join(out, top, "docs", "index.md")); !strings.Contains(string(readme), "/"+top+"\n") {
			t.Errorf("%s: the link to its README gives %q, %v", repo, readme, err)
		}
		if env, _ := os.ReadFile(filepath.Join(out, top, ".env")); strings.Contains(string(env), demo.SampleToken()) != (repo == "acme/auth-service") {
			t.Errorf("%s: got the .env %q, want a token in auth-service alone", repo, env)
		}
	}
	if checksums == 0 || checksums == len(sizes) {
		t.Errorf("got %d checksums, want some archives with one and some without", checksums)
	}
}

func TestWithoutGitTheBundleIsATarball(t *testing.T) {
	t.Setenv("PATH", "")
	dir := t.TempDir()
	if _, err := demo.WriteArchives(dir); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(filepath.Join(dir, "cli.tar.gz")); err != nil {
		t.Error(err)
	}
}
