package coverage_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github-backup-mcp/gateway/internal/coverage"
	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/upstream"
	"github-backup-mcp/upstream/demo"
)

const day = 24 * time.Hour

// system is a gateway and a sidecar beside the stand-in worker.
type system struct {
	*rig.Rig
	t *testing.T
}

func newSystem(t *testing.T, o demo.WorkerOptions) system {
	t.Helper()
	o.SizeLimit = 20_000
	return system{rig.New(t, rig.Options{Worker: &o}), t}
}

// backedUp returns a system that has backed up four repositories once.
func backedUp(t *testing.T, o demo.WorkerOptions) system {
	t.Helper()
	t.Parallel()
	s := newSystem(t, o)
	s.Steps("create acme/api acme/docs acme/web globex/notes", "run")
	return s
}

type result struct {
	Verdict, Summary string
	Checked          []string
	Skipped          []string `json:"checks_skipped"`
	Findings         []coverage.Finding
}

func (s system) audit(verify bool) (r result) {
	s.t.Helper()
	s.Call("audit_backup_coverage", fmt.Sprintf(`{"max_age_hours":87600,"verify_archives":%t}`, verify)).Absent("error").Into(&r)
	return r
}

// String returns the verdict and each finding, such as "at_risk: high failing acme/api".
func (r result) String() string {
	var findings []string
	for _, f := range r.Findings {
		findings = append(findings, strings.TrimSpace(fmt.Sprint(f.Severity, " ", f.Kind, " ", f.Repository)))
	}
	return strings.TrimSuffix(r.Verdict+": "+strings.Join(findings, "; "), ": ")
}

func (s system) want(verify bool, want string) result {
	s.t.Helper()
	r := s.audit(verify)
	if r.String() != want {
		s.t.Fatalf("got %q, want %q\n%+v\nskipped: %q", r, want, r.Findings, r.Skipped)
	}
	return r
}

// sh runs lines in the worker's directory, with no git identity or other setting.
func (s system) sh(lines ...string) {
	s.t.Helper()
	for _, line := range lines {
		cmd := exec.CommandContext(s.t.Context(), "sh", "-c", line)
		cmd.Dir, cmd.Env = s.Worker.Dir(), []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
		if out, err := cmd.CombinedOutput(); err != nil {
			s.t.Fatalf("%s: %v\n%s", line, err, out)
		}
	}
}

// follow runs the commands of every finding, and wants there to be some.
func (s system) follow(r result) {
	s.t.Helper()
	var lines []string
	for _, f := range r.Findings {
		lines = append(lines, f.Commands...)
	}
	if len(lines) == 0 {
		s.t.Fatalf("no finding has commands: %+v", r.Findings)
	}
	s.sh(lines...)
}

// firstVersionOf returns the commit of the store in which the first run stored a repository.
func (s system) firstVersionOf(repo string) string {
	s.t.Helper()
	versions := rig.Must(s.Worker.State())(s.t).Versions
	return versions[slices.IndexFunc(versions, func(v demo.Version) bool { return v.Repo == repo && v.RunID == 1 })].StoreCommit
}

func each(finding string, repos ...string) string {
	return finding + " " + strings.Join(repos, "; "+finding+" ")
}

func TestEveryRecordingOfTheWorker(t *testing.T) {
	const (
		oversized = "at_risk: high oversized_skipped acme/web"
		renamed   = "at_risk: high removed_from_backup acme/docs; low removed_from_backup acme/web"
		orphaned  = "at_risk: high archive_missing acme/docs; low removed_from_backup globex/docs"
	)
	all := []string{"acme/api", "acme/docs", "acme/web", "globex/notes"}
	hidden := "at_risk: " + each("high removed_from_backup", "acme/api", "acme/docs")
	afterEachRun := map[string][]string{
		"ordinary":             {"ok", "ok", "ok", "ok", "ok"},
		"deleted-and-renamed":  {"ok", renamed, renamed},
		"missing-from-listing": {"ok", hidden, hidden, "at_risk: high removed_from_backup acme/docs"},
		"outage": {
			"ok", "at_risk: " + each("high failing", all...) + "; " + each("medium archive_missing", all...),
			"at_risk: " + each("medium archive_missing", all...), "at_risk: " + each("medium archive_missing", all[1:]...),
		},
		"damage-and-repair": {"ok", "at_risk: high archive_size_mismatch acme/api; medium archive_missing acme/web", "ok"},
		"push-refused":      {"ok", "at_risk: high failing acme/api; high not_pushed acme/api", "ok"},
		"index-lock":        {"ok", "at_risk: high failing acme/api; low store_unavailable", "ok"},
		"collision": {
			"ok", "at_risk: high name_collision acme/docs; medium name_collision globex/docs", orphaned, orphaned, "ok: low removed_from_backup globex/docs",
		},
		"oversized":         {"ok", oversized, oversized},
		"empty-deleted":     {"ok", "ok", "ok", "at_risk: medium archive_missing acme/api"},
		"lfs-and-submodule": {"ok", "at_risk: medium content_incomplete acme/api; low content_incomplete acme/web"},
	}
	for _, file := range rig.Must(filepath.Glob("../../../upstream/demo/testdata/worker/*.json"))(t) {
		name := strings.TrimSuffix(filepath.Base(file), ".json")
		wants := afterEachRun[name]
		delete(afterEachRun, name)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var steps []struct{ Do []string }
			if err := json.Unmarshal(rig.Must(os.ReadFile(file))(t), &steps); err != nil {
				t.Fatal(err)
			}
			s := newSystem(t, demo.WorkerOptions{})
			for _, step := range steps {
				s.Steps(strings.Join(step.Do, " "))
				if step.Do[0] == "run" {
					s.want(name == "lfs-and-submodule", wants[0])
					wants = wants[1:]
				}
			}
		})
	}
	if len(afterEachRun) > 0 {
		t.Errorf("no recording for %v", afterEachRun)
	}
}

func TestSummaryClaimsOnlyWhatWasChecked(t *testing.T) {
	s := backedUp(t, demo.WorkerOptions{})
	if r := s.want(true, "ok"); fmt.Sprint(r.Checked) != "[runs files store remote contents]" || strings.Contains(r.Summary, "Not checked") || !strings.Contains(r.Summary, "no history") {
		t.Errorf("with every witness: %v, %s", r.Checked, r.Summary)
	}
	alone := system{rig.New(t, rig.Options{Worker: new(demo.WorkerOptions), Upstream: func(c *upstream.Config) { c.SidecarURL = "" }}), t}
	alone.Steps("create acme/api acme/web", "run")
	if r := alone.want(false, "ok"); fmt.Sprint(r.Checked) != "[runs]" || !strings.Contains(r.Summary, "its own records") {
		t.Errorf("without a sidecar: %v, %s", r.Checked, r.Summary)
	}
	alone.Steps("hide acme/api", "run")
	alone.want(false, "at_risk: medium repo_count_dropped")
}

func TestRemovalAges(t *testing.T) {
	for age, want := range map[time.Duration]string{6 * day: "at_risk: high", 8 * day: "at_risk: medium", 31 * day: "ok: low"} {
		t.Run(want, func(t *testing.T) {
			s := backedUp(t, demo.WorkerOptions{Start: time.Now().Add(-age), StoreSkew: -49 * time.Hour})
			s.Steps("delete acme/docs", "run")
			if got := s.want(false, want+" removed_from_backup acme/docs").Findings[0].RecoverableVersion; got != s.firstVersionOf("acme/docs") {
				t.Errorf("recoverable_version = %q, want that of run 1", got)
			}
			s.Call("list_tracked_repositories", "").Want("repositories.*.tracked", "true,false,true,true")
		})
	}
}

func TestARenameExcusesOnlyTheOldName(t *testing.T) {
	s := backedUp(t, demo.WorkerOptions{})
	s.Steps("rename acme/web acme/site", "run", "commit acme/site", "run", "rename acme/api globex/api", "run")
	s.want(false, "ok: "+each("low removed_from_backup", "acme/api", "acme/web"))
	s.Steps("delete globex/api", "run")
	s.want(false, "at_risk: high removed_from_backup globex/api; "+each("low removed_from_backup", "acme/api", "acme/web"))
}

func TestLostRemoteIsNeverOK(t *testing.T) {
	s := backedUp(t, demo.WorkerOptions{})
	s.want(false, "ok")
	s.sh("rm -rf " + s.Worker.RemoteDir())
	s.want(false, "unknown")
	s.sh("git init --quiet --bare --initial-branch=main " + s.Worker.RemoteDir())
	s.follow(s.want(false, "at_risk: "+each("high not_pushed", "acme/api", "acme/docs", "acme/web", "globex/notes")))
	s.want(false, "ok")
}

func TestLostGitFolderComesBackFromTheRemote(t *testing.T) {
	s := backedUp(t, demo.WorkerOptions{})
	s.sh("rm -rf _Repos/.git")
	_, advice, _ := strings.Cut(s.want(false, "at_risk: high store_unavailable").Findings[0].NextStep, "directory: ")
	s.sh(strings.Replace(advice, "REMOTE", s.Worker.RemoteDir(), 1))
	s.want(false, "ok")
}

const asOperator = "git -C _Repos -c user.name=operator -c user.email=operator@example.com "

func TestCommandsFixTheirFindings(t *testing.T) {
	for name, c := range map[string]struct {
		steps, shell []string
		verify       bool
		before       string
		after        string
	}{
		"outage":               {steps: []string{"lock acme/api acme/web", "run", "unlock acme/api acme/web", "run"}, before: each("medium archive_missing", "acme/api", "acme/web")},
		"cut short":            {steps: []string{"truncate_file api.tar.gz"}, verify: true, before: "critical archive_corrupt acme/api; high archive_size_mismatch acme/api"},
		"one byte":             {shell: []string{"printf x | dd of=_Repos/api.tar.gz bs=1 seek=100 conv=notrunc", "touch -t 202001010000 _Repos/api.tar.gz"}, before: "high archive_corrupt acme/api"},
		"missing under a lock": {steps: []string{"remove_file api.tar.gz", "leave_index_lock"}, before: "medium archive_missing acme/api; low store_unavailable"},
		"a namesake was renamed": {
			steps:  []string{"create globex/docs", "run", "rename globex/docs globex/manual", "run"},
			before: "high archive_missing acme/docs; low removed_from_backup globex/docs", after: ": low removed_from_backup globex/docs",
		},
		"an empty namesake has left": {steps: []string{"create_empty globex/docs", "run", "delete globex/docs", "run"}, before: "high name_collision acme/docs"},
		"someone committed another file": {
			shell: []string{"cp _Repos/README.md _Repos/api.tar.gz", asOperator + "commit -qam oops", "git -C _Repos push -q origin main"}, before: "high archive_size_mismatch acme/api",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := backedUp(t, demo.WorkerOptions{})
			s.Steps(c.steps...)
			s.sh(c.shell...)
			r := s.want(c.verify, "at_risk: "+c.before)
			if f := r.Findings[0]; f.RecoverableVersion != s.firstVersionOf(f.Repository) {
				t.Errorf("recoverable_version = %q, want that of run 1", f.RecoverableVersion)
			}
			s.follow(r)
			s.want(true, "ok"+c.after)
			s.Steps("commit acme/api", "run")
			s.want(true, "ok"+c.after)
		})
	}
}

func TestCommandsKeepANewerArchive(t *testing.T) {
	for _, damage := range []string{"remove_file", "truncate_file"} {
		t.Run(damage, func(t *testing.T) {
			s := backedUp(t, demo.WorkerOptions{})
			s.Steps(damage + " web.tar.gz")
			old := s.audit(false)
			s.Steps("grow_past_limit acme/web", "run")
			if f := s.want(true, "at_risk: high oversized_skipped acme/web").Findings[0]; f.Commands != nil {
				t.Errorf("got the commands %q", f.Commands)
			}
			s.follow(old)
			s.sh(`test -n "$(find . -name '*web.tar.gz*' -size +20000c)"`)
		})
	}
}

func TestLockAndRefusedPushAdvice(t *testing.T) {
	s := backedUp(t, demo.WorkerOptions{})
	s.Steps("leave_index_lock", "commit acme/api", "run")
	s.follow(s.want(false, "at_risk: high failing acme/api; low store_unavailable"))
	s.Steps("store_refuses_pushes", "run", "store_accepts_pushes")
	s.follow(s.want(false, "at_risk: high failing acme/api; high not_pushed acme/api"))
	s.want(false, "at_risk: high failing acme/api")
	s.Steps("run")
	s.want(false, "ok")
}

// The store does not say which of two namesakes left, so neither finding may age away.
func TestANamesakeThatLostItsFileStaysAtRisk(t *testing.T) {
	s := backedUp(t, demo.WorkerOptions{Start: time.Now().Add(-90 * day)})
	s.Steps("create globex/docs", "run", "hide acme/docs", "run")
	s.want(false, "at_risk: "+each("high archive_missing", "acme/docs", "globex/docs"))
	s.Call("list_tracked_repositories", "").Says("warnings", "no longer lists 1 repository")
	s.Steps("show acme/docs", "run")
	s.want(false, "at_risk: high name_collision globex/docs; medium name_collision acme/docs")
}

func TestAFileRemovedByHandIsNeverOK(t *testing.T) {
	s := backedUp(t, demo.WorkerOptions{Start: time.Now().Add(-90 * day)})
	s.sh("git -C _Repos rm -q api.tar.gz", "GIT_COMMITTER_DATE='"+s.Worker.Now().Format(time.RFC3339)+"' "+asOperator+"commit -qm tidy")
	s.Steps("run")
	s.want(false, "unknown: low removed_from_backup acme/api")
}

func TestDashboardCountsOnlyWhatIsStored(t *testing.T) {
	s := backedUp(t, demo.WorkerOptions{})
	before := s.Call("get_dashboard_summary", "").Absent("warnings")
	s.Steps("grow_past_limit acme/web", "run")
	s.Call("get_dashboard_summary", "").Says("warnings", "not stored").
		Want("total_size_bytes", before.Get("total_size_bytes"), "largest_archive_bytes", before.Get("largest_archive_bytes"))
}
