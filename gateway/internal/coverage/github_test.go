package coverage_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github-backup-mcp/gateway/internal/coverage"
	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/upstream"
	"github-backup-mcp/upstream/demo"
)

// watched returns a system with GitHub set up, which has backed up three repositories once.
func watched(t *testing.T, o rig.Options) system {
	t.Helper()
	if o.Worker == nil {
		o.Worker = &demo.WorkerOptions{SizeLimit: 20_000}
	}
	if o.GitHub == nil {
		o.GitHub = new(demo.GitHubOptions)
	}
	s := system{rig.New(t, o), t}
	s.Steps("create acme/api acme/web globex/notes", "run")
	return s
}

func (r result) says(t *testing.T, phrase string) {
	t.Helper()
	if all := fmt.Sprint(r.Summary, r.Skipped, r.Findings); !strings.Contains(all, phrase) {
		t.Errorf("want %q in %s", phrase, all)
	}
}

func TestFindingsFromGitHub(t *testing.T) {
	for name, c := range map[string]struct {
		steps, want, says string
		remedy            string // the steps that the finding asks for, after which all is ok
	}{
		"all is stored":     {"run", "ok", "every repository that GitHub shows of acme, globex", ""},
		"never listed":      {"create acme/new; hide acme/new; run", "at_risk: critical not_in_backup acme/new", "worker's own GitHub token", "show acme/new; run"},
		"newer than a run":  {"create acme/new", "ok", "yet to store 1 newer repository", ""},
		"left out":          {"create acme/scratch-1; hide acme/scratch-1; run", "ok", "leaves out 1 repository", ""},
		"access lost":       {"hide acme/api; run", "at_risk: critical removed_from_backup acme/api", "has lost access", "show acme/api; run"},
		"dropped by design": {"create acme/scratch-1; run; hide acme/scratch-1; run", "ok: low removed_from_backup acme/scratch-1", "GITHUB_EXCLUDE leaves it out", ""},
		"deleted":           {"delete acme/api; run", "at_risk: high removed_from_backup acme/api", "restore_repository", ""},
		"deleted, then made again out of sight": {
			"delete acme/api; run; create acme/api; hide acme/api; run",
			"at_risk: critical not_in_backup acme/api; high removed_from_backup acme/api", "another repository of that name", "",
		},
		"blocked and unlisted":      {"block acme/api; hide acme/api; run", "at_risk: high removed_from_backup acme/api", "GitHub blocks access", ""},
		"deleted since the run":     {"delete acme/api", "unknown", "GitHub hides or blocks acme/api", ""},
		"renamed since the run":     {"rename acme/api acme/core", "ok", "", ""},
		"renamed, with new commits": {"rename acme/api acme/core; commit acme/core; run", "ok: low removed_from_backup acme/api", "to acme/core", ""},
		"transferred and stored":    {"rename acme/api initech/core; commit initech/core; run", "ok: low removed_from_backup acme/api", "not in GITHUB_OWNERS: initech/core", ""},
		"transferred away":          {"rename acme/api initech/core; hide initech/core; run", "at_risk: critical removed_from_backup acme/api", "transferred to initech/core", ""},
		"renamed and lost": {
			"rename acme/api acme/core; hide acme/core; run",
			"at_risk: critical not_in_backup acme/core; critical removed_from_backup acme/api", "has not been stored under that name", "",
		},
		"renamed, and its name reused":  {"rename acme/api acme/legacy; create acme/api", "unknown", "may have been renamed", "run"},
		"pushed since the run":          {"commit acme/api", "ok", "", ""},
		"pushed to another branch":      {"commit_on_branch acme/api; tag acme/web; run", "ok", "", ""},
		"pushed during the clone":       {"commit acme/api; commit_during_clone acme/api; run", "ok", "", ""},
		"skipped though it moved":       {"commit acme/api; skip acme/api; run", "at_risk: high behind acme/api", "did not try it", "forget_hash acme/api; run"},
		"skipped, and pushed to since":  {"commit acme/api; skip acme/api; run; commit acme/api", "at_risk: high behind acme/api", "", "run"},
		"skipped, and pushed back":      {"commit acme/api; skip acme/api; run; undo_commit acme/api", "ok", "", ""},
		"skipped, and a branch since":   {"commit acme/api; skip acme/api; run; commit_on_branch acme/api", "at_risk: high behind acme/api", "", ""},
		"empty":                         {"create_empty acme/new; run", "ok", "", ""},
		"empty, with a first push":      {"create_empty acme/new; run; commit acme/new", "ok", "", ""},
		"stored empty, with branches":   {"create_empty acme/new; commit_on_branch acme/new; run", "at_risk: high content_incomplete acme/new", "has branches", "commit acme/new; run"},
		"stored empty, pushed to since": {"create_empty acme/new; commit_on_branch acme/new; run; commit_on_branch acme/new", "at_risk: high content_incomplete acme/new", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := watched(t, rig.Options{Upstream: func(c *upstream.Config) { c.GitHub.Exclude = []string{"Scratch-*"} }})
			s.Steps(strings.Split(c.steps, "; ")...)
			r := s.want(false, c.want)
			r.says(t, c.says)
			if slices.Contains(r.Checked, coverage.CheckedGitHub) == (r.Verdict == coverage.Unknown) {
				t.Errorf("the verdict is %s, and checked has %v", r.Verdict, r.Checked)
			}
			if c.remedy != "" {
				s.Steps(strings.Split(c.remedy, "; ")...)
				s.want(true, "ok").says(t, "Each archive is file for file")
			}
		})
	}
}

func TestLostAccessStaysCritical(t *testing.T) {
	t.Parallel()
	s := watched(t, rig.Options{Worker: &demo.WorkerOptions{Start: time.Now().Add(-100 * day)}})
	s.Steps("hide acme/api", "delete acme/web", "run")
	s.want(false, "at_risk: critical removed_from_backup acme/api; low removed_from_backup acme/web")
}

func TestLostAccessWithoutASidecar(t *testing.T) {
	t.Parallel()
	s := watched(t, rig.Options{Upstream: func(c *upstream.Config) { c.SidecarURL = "" }})
	s.Steps("delete acme/web", "run")
	s.want(false, "at_risk: medium repo_count_dropped")
	s.Steps("hide acme/api", "run")
	s.want(false, "at_risk: critical removed_from_backup; medium repo_count_dropped; medium repo_count_dropped").says(t, "at least 1 repository")
}

func TestAFormerNameIsNotBehind(t *testing.T) {
	t.Parallel()
	s := watched(t, rig.Options{
		Worker:   &demo.WorkerOptions{Start: time.Now().Add(-100 * day)},
		Upstream: func(c *upstream.Config) { c.SidecarURL = "" },
	})
	s.Steps("rename acme/api acme/core", "commit acme/core", "run")
	s.want(false, "ok")
}

func TestAGuessDoesNotExplainALowerCount(t *testing.T) {
	for _, steps := range []string{
		"create initech/x; run; hide acme/api; run",
		"create acme/scratch-1; run; hide acme/api; run",
		"rename acme/api acme/core; hide acme/core; run",
	} {
		t.Run(steps, func(t *testing.T) {
			t.Parallel()
			s := watched(t, rig.Options{
				Worker:   &demo.WorkerOptions{Start: time.Now().Add(-100 * day)},
				Upstream: func(c *upstream.Config) { c.SidecarURL, c.GitHub.Exclude = "", []string{"scratch-*"} },
			})
			s.Steps(strings.Split(steps, "; ")...)
			s.want(false, "unknown").says(t, "nothing says which")
		})
	}
}

func TestManyRenamesAtOnce(t *testing.T) {
	t.Parallel()
	s := watched(t, rig.Options{})
	const renamed = 20
	for i := range renamed {
		s.Steps(fmt.Sprint("create acme/old", i))
	}
	s.Steps("run")
	for i := range renamed {
		s.Steps(fmt.Sprintf("rename acme/old%d acme/new%[1]d", i), fmt.Sprint("commit acme/new", i))
	}
	s.Steps("run")
	if r := s.audit(false); r.Verdict != coverage.OK || len(r.Findings) != renamed {
		t.Errorf("got %q", r)
	}
}

func TestUnreadableGitHubIsNeverOK(t *testing.T) {
	for route, status := range map[string]int{
		"/orgs/acme/": http.StatusUnauthorized, "/orgs/globex/": http.StatusInternalServerError,
		"/commits": http.StatusForbidden, "/branches": http.StatusTooManyRequests, "/git/trees/": http.StatusBadGateway,
	} {
		t.Run(route, func(t *testing.T) {
			t.Parallel()
			s := watched(t, rig.Options{})
			s.Steps("create_empty acme/new", "tag acme/api", "run")
			s.GitHub.Inject(func(w http.ResponseWriter, r *http.Request, service http.Handler) {
				if strings.Contains(r.URL.Path, route) {
					w.WriteHeader(status)
				} else {
					service.ServeHTTP(w, r)
				}
			})
			s.want(true, "unknown: low content_incomplete acme/new").says(t, "GitHub")
		})
	}
}

func TestAGitHubThatListsNoPushes(t *testing.T) {
	t.Parallel()
	s := watched(t, rig.Options{})
	s.GitHub.Inject(func(w http.ResponseWriter, r *http.Request, service http.Handler) {
		r.URL.Path = strings.Replace(r.URL.Path, "/activity", "/unknown", 1)
		service.ServeHTTP(w, r)
	})
	s.Steps("run", "commit acme/api", "commit_on_branch acme/web")
	s.want(false, "ok")
	s.Steps("skip acme/api", "run", "tag acme/api")
	s.want(false, "unknown").says(t, "does not say whether it moved")
}

func TestUsersAsOwners(t *testing.T) {
	t.Parallel()
	s := watched(t, rig.Options{GitHub: &demo.GitHubOptions{Login: "acme", Users: []string{"globex"}}})
	s.Steps("create acme/diary", "make_private acme/diary", "hide acme/diary", "run")
	s.want(false, "at_risk: critical not_in_backup acme/diary").says(t, "private repositories of user globex")
}

func TestRequestsForAThousandRepositories(t *testing.T) {
	t.Parallel()
	s := watched(t, rig.Options{Upstream: func(c *upstream.Config) { c.GitHub.Owners = []string{"acme"} }})
	const pushedTo, deleted = 30, 20
	for i := range 998 + deleted {
		s.Steps(fmt.Sprint("create acme/r", i))
	}
	s.Steps("run")
	for i := range deleted {
		s.Steps(fmt.Sprint("delete acme/r", 500+i))
	}
	for i := range pushedTo / 2 {
		s.Steps(fmt.Sprint("commit_on_branch acme/r", i))
	}
	s.Steps("run")
	for i := range pushedTo / 2 {
		s.Steps(fmt.Sprint("commit acme/r", 100+i))
	}

	r := s.audit(false)
	if n := len(s.GitHub.Requests()); n > 15+pushedTo || len(r.Findings) != deleted || !slices.Contains(r.Checked, coverage.CheckedGitHub) {
		t.Errorf("%d requests, want at most %d, for %q", n, 15+pushedTo, r)
	}
	before := s.GitHubAPI.Used()
	if again := s.audit(false); s.GitHubAPI.Used() != before || again.String() != r.String() {
		t.Errorf("an unchanged audit used %d requests of the limit, and gave %q", s.GitHubAPI.Used()-before, again)
	}
}

// BenchmarkAuditWithGitHub audits 1,000 repositories, beside the same audit without GitHub.
func BenchmarkAuditWithGitHub(b *testing.B) {
	for _, c := range []struct {
		name   string
		gitHub *demo.GitHubOptions
	}{{"baseline", nil}, {"github", new(demo.GitHubOptions)}} {
		b.Run(c.name, func(b *testing.B) {
			r := rig.New(b, rig.Options{Worker: new(demo.WorkerOptions), GitHub: c.gitHub})
			for i := range 500 {
				r.Steps(fmt.Sprintf("create acme/a%d globex/g%[1]d", i))
			}
			r.Steps("run")
			r.Call("audit_backup_coverage", "")
			for b.Loop() {
				r.Call("audit_backup_coverage", "").Want("verdict", "ok")
			}
		})
	}
}

// TestRandomHistoriesOnGitHub holds the verdict against what is on GitHub, where
// TestRandomHistories holds it against what the worker lists.
func TestRandomHistoriesOnGitHub(t *testing.T) {
	for seed := range *histories {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			s := watched(t, rig.Options{Worker: &demo.WorkerOptions{Start: time.Now().Add(-100 * day), SizeLimit: 20_000}})
			p := &play{system: s, random: rand.New(rand.NewPCG(uint64(seed), 14))}
			for range 8 {
				for range 1 + p.random.IntN(3) {
					p.changeGitHub()
				}
				p.try(p.pick("skip", "commit_during_clone", "tag"), p.pick(names...))
				p.Worker.Advance(time.Minute)
				state := rig.Must(p.Worker.State())(t)
				p.try("run")
				p.checkAgainstGitHub(state)
			}
		})
	}
}

// checkAgainstGitHub is given the state before the last run.
func (p *play) checkAgainstGitHub(before *demo.State) {
	p.t.Helper()
	r, after := p.audit(true), rig.Must(p.Worker.State())(p.t)
	story := strings.Join(p.done, `", "`)
	for i, repo := range before.Repos {
		if strings.HasPrefix(repo.Name, "initech/") || repo.Head == nil {
			continue
		}
		stored := after.RemoteHead[repo.File]
		current := stored.Repo == repo.Name && (stored.SourceCommit == repo.Head.ID || stored.SourceCommit == after.Repos[i].Head.ID)
		if r.Verdict == coverage.OK && !current {
			p.t.Fatalf("%q, although the remote lacks the head of %s, after \"%s\"", r, repo.Name, story)
		}
	}
	for _, f := range r.Findings {
		if f.Kind == "content_mismatch" {
			p.t.Fatalf("%+v, although no archive was changed, after \"%s\"", f, story)
		}
	}
}
