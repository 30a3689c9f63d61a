package page_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github-backup-mcp/gateway"
	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream"
	"github-backup-mcp/upstream/demo"
)

// agentWords matches a tool's name, an RFC 3339 time, and other words that only an agent can act on.
var agentWords = sync.OnceValue(func() *regexp.Regexp {
	words := []string{`\d{4}-\d\d-\d\dT\d\d:\d\d`, `([Cc]all|audit) again`, `force: true`, `repository matching`, `acknowledged`,
		`run_id`, `target_repo`, `verify_archives`, `days_until_full`, `error_logs`}
	snapshots, _ := filepath.Glob("../../testdata/tools/*.json")
	for _, file := range snapshots {
		words = append(words, strings.TrimSuffix(filepath.Base(file), ".json"))
	}
	return regexp.MustCompile(strings.Join(words, "|"))
})

var notes = regexp.MustCompile(`<p class="note [a-z]+">(.*?)</p>`)

// speaksToTheOwner wants no words for agents, no warning before the verdict, and none twice.
func (s screen) speaksToTheOwner() screen {
	s.c.t.Helper()
	if found := agentWords().FindAllString(s.text(), -1); found != nil {
		s.c.t.Errorf("%s says %q: %s", s.url, found, s.text())
	}
	if before, _, found := strings.Cut(s.html, `<p class="verdict`); found && notes.MatchString(before) {
		s.c.t.Errorf("%s has a warning before its verdict: %s", s.url, s.text())
	}
	for _, note := range notes.FindAllStringSubmatch(s.html, -1) {
		if n := strings.Count(s.html, note[1]); n > 1 {
			s.c.t.Errorf("%s says %d times: %s", s.url, n, note[1])
		}
	}
	return s
}

func repositoryURL(r *rig.Rig, name string) string {
	return r.URL + "/approvals/repository?name=" + url.QueryEscape(name)
}

// readAll opens the overview, the findings and the page of each repository that has one. It returns their kinds.
func readAll(c *client, r *rig.Rig) []string {
	c.t.Helper()
	audit := r.Call("audit_backup_coverage", "")
	c.get(r.URL + "/approvals/overview").speaksToTheOwner()
	page := c.get(r.URL+"/approvals/findings").speaksToTheOwner().want(http.StatusOK, audit.All("findings.*.commands.*")...)
	if got, want := strings.Count(page.html, "Next: "), len(audit.All("findings.*.kind")); got != want {
		c.t.Errorf("%d next steps for %d findings: %s", got, want, page.text())
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(audit.All("findings.*.repository")))) {
		c.get(repositoryURL(r, name)).speaksToTheOwner().want(http.StatusOK, name, "Next: ")
	}
	return audit.All("findings.*.kind")
}

func TestEveryKindOfFindingSpeaksToTheOwner(t *testing.T) {
	var (
		mu   sync.Mutex
		seen []string
	)
	scenario := func(t *testing.T, name string, o rig.Options, play func(r *rig.Rig, look func())) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, o)
			c := approver(t, r, "owner")
			play(r, func() {
				kinds := readAll(c, r)
				mu.Lock()
				defer mu.Unlock()
				seen = append(seen, kinds...)
			})
		})
	}
	worker := func() *demo.WorkerOptions { return &demo.WorkerOptions{SizeLimit: 20_000} }
	t.Run("all", func(t *testing.T) {
		once := func(_ *rig.Rig, look func()) { look() }
		scenario(t, "demo", rig.Options{GitHub: new(demo.GitHubOptions)}, once)
		scenario(t, "dataset", rig.Options{History: rig.Dataset(t)}, once)
		scenario(t, "nothing", rig.Options{History: new(demo.History)}, once)
		stuck := new(demo.History)
		stuck.AddRun(time.Now().Add(-24*time.Hour), 4, demo.Attempt{Repo: "acme/api", Size: 1})
		stuck.Runs = append(stuck.Runs, openapi.Run{ID: 2, Status: upstream.Running, StartedAt: time.Now().Add(-4 * time.Hour), TotalRepos: 4})
		stuck.Logs = append(stuck.Logs, openapi.Log{ID: 1000, RunID: new(int64(2)), Level: "info", Message: "still here", CreatedAt: time.Now()})
		scenario(t, "stuck", rig.Options{History: stuck}, once)

		for _, file := range rig.Must(filepath.Glob("../../../upstream/demo/testdata/worker/*.json"))(t) {
			var steps []struct{ Do []string }
			if err := json.Unmarshal(rig.Must(os.ReadFile(file))(t), &steps); err != nil {
				t.Fatal(err)
			}
			scenario(t, filepath.Base(file), rig.Options{Worker: worker()}, func(r *rig.Rig, look func()) {
				for _, step := range steps {
					if r.Steps(strings.Join(step.Do, " ")); strings.HasPrefix(step.Do[0], "run") {
						look()
					}
				}
			})
		}
		scenario(t, "GitHub", rig.Options{Worker: worker(), GitHub: &demo.GitHubOptions{Login: "globex"}}, func(r *rig.Rig, look func()) {
			r.Steps("create acme/api acme/web acme/docs acme/unseen", "hide acme/unseen", "add_lfs_pointer acme/docs", "commit_during_clone acme/web", "run",
				"commit acme/api", "skip acme/api", "run", "truncate_file api.tar.gz")
			r.Call("audit_backup_coverage", `{"verify_archives":true}`)
			look()
		})
		scenario(t, "another repository's files", rig.Options{Worker: worker(), GitHub: &demo.GitHubOptions{Login: "globex"}}, func(r *rig.Rig, look func()) {
			r.Steps("create acme/api acme/web", "commit acme/web", "run")
			swap := exec.Command("sh", "-c", "cp web.tar.gz api.tar.gz && touch -t 202001010000 api.tar.gz && git -c user.name=a -c user.email=a@example.com commit -qm other api.tar.gz")
			swap.Dir = r.ArchiveDir
			rig.Must(swap.Output())(t)
			r.Call("audit_backup_coverage", `{"verify_archives":true}`)
			look()
		})
		scenario(t, "on and off", rig.Options{Worker: worker()}, func(r *rig.Rig, look func()) {
			r.Steps("create acme/api", "run")
			for range 3 {
				r.Steps("lock acme/api", "run", "unlock acme/api", "commit acme/api", "run")
			}
			look()
		})
		scenario(t, "no sidecar", rig.Options{Worker: worker(), Upstream: func(c *upstream.Config) { c.SidecarURL = "" }}, func(r *rig.Rig, look func()) {
			r.Steps("create acme/api acme/web", "run", "hide acme/api", "run")
			look()
		})
	})

	documented := regexp.MustCompile("(?m)^\\| `([a-z_]+)` \\|.*\\| (?:Critical|High|Medium|Low)").FindAllSubmatch(rig.Must(os.ReadFile("../../../docs/coverage.md"))(t), -1)
	if len(documented) < 20 {
		t.Fatalf("found only %d kinds in docs/coverage.md", len(documented))
	}
	for _, kind := range documented {
		if !slices.Contains(seen, string(kind[1])) {
			t.Errorf("no scenario has a finding of the kind %s", kind[1])
		}
	}
}

func TestAnOutageIsToldOnce(t *testing.T) {
	for name, service := range map[string]func(*rig.Rig) *rig.Service{
		"Backend": func(r *rig.Rig) *rig.Service { return r.Backend }, "sidecar": func(r *rig.Rig) *rig.Service { return r.Sidecar },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, rig.Options{Worker: new(demo.WorkerOptions), Gateway: func(cfg *gateway.Config) { cfg.Notice = "this is sample data" }})
			r.Steps("create acme/api", "run")
			service(r).Inject(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusUnauthorized) })
			c := approver(t, r, "owner")
			for _, address := range []string{r.URL + "/approvals/overview", repositoryURL(r, "acme/api")} {
				page := c.get(address).speaksToTheOwner().want(http.StatusOK, "This is sample data.").lacks(`class="verdict good"`)
				if n := strings.Count(page.text(), "401"); n != 1 {
					t.Errorf("the cause is told %d times: %s", n, page.text())
				}
			}
		})
	}
}

func TestAFailureLeadsToItsDiagnosis(t *testing.T) {
	r := rig.New(t, rig.Options{Worker: new(demo.WorkerOptions)})
	r.Steps("create acme/api acme/web", "run", "break_clone acme/api", "commit acme/api", "run")
	version := r.Call("list_archive_versions", `{"repo_name":"acme/api"}`).Get("versions.0.version")
	failure := r.Call("diagnose_backup_failure", "")
	c := approver(t, r, "owner")
	c.get(r.URL+"/approvals/overview").follow("See the diagnosis").
		want(http.StatusOK, "at risk", "Why its last attempt failed", failure.Get("failures.0.command"), version[:12], "not verified", "Showing 2 of 2 attempts").
		want(http.StatusOK, failure.All("failures.0.clues.*")...).lacks("acme/web")
	c.get(repositoryURL(r, " ACME/Web ")).want(http.StatusOK, "acme/web", "Is it backed up?", " ok ").lacks("Why its last attempt", "acme/api")

	for _, name := range []string{"acme/nothing", "acme/*", "", "api", `"><script>x</script>`} {
		c.get(repositoryURL(r, name)).want(http.StatusNotFound, "No such repository").lacks("<script>").follow("Look for it in the list").lacks("<script>")
	}
}

func TestALinkToARepositorySurvivesTheSignIn(t *testing.T) {
	r, proxy, publicURL := behindProxy(t)
	token, _ := r.Mint("owner", "approver")
	c := newClient(t)
	c.Transport = proxy.Client().Transport
	address := publicURL + "/approvals/repository?name=acme%2Fapi"
	c.get(address).submit("sign-in", "token", token).at(address)
}

func TestProofIsShownAndNeverMade(t *testing.T) {
	r := rig.New(t, rig.Options{Worker: new(demo.WorkerOptions), GitHub: &demo.GitHubOptions{Login: "globex"}})
	r.Steps("create acme/api", "run")
	c := approver(t, r, "owner")
	for _, path := range []string{"overview", "findings", "repositories", "repository?name=acme/api"} {
		c.get(r.URL + "/approvals/" + path).lacks("matches GitHub")
	}
	for _, request := range slices.Concat(r.Sidecar.Requests(), r.Backend.Requests(), r.Observatory.Requests()) {
		if !strings.HasPrefix(request, "GET ") || strings.Contains(request, "verif") {
			t.Errorf("opening a page sent %s", request)
		}
	}
	r.Call("audit_backup_coverage", `{"verify_archives":true}`)
	c.get(repositoryURL(r, "acme/api")).want(http.StatusOK, "matches GitHub, ", "verified, ").lacks("not verified")

	for range 10 {
		r.Steps("commit acme/api", "run")
	}
	c.get(repositoryURL(r, "acme/api")).want(http.StatusOK, "11 versions", "not verified").lacks("matches GitHub").
		follow("Older versions").want(http.StatusOK, "matches GitHub").lacks("Older versions")
}

func TestAVerifiedRepositoryIsPlainlySafe(t *testing.T) {
	r := rig.New(t, rig.Options{Worker: new(demo.WorkerOptions), GitHub: &demo.GitHubOptions{Login: "globex"}})
	r.Steps("create acme/next.js", "run")
	r.Call("audit_backup_coverage", `{"verify_archives":true}`)
	approver(t, r, "owner").get(repositoryURL(r, "acme/next.js")).speaksToTheOwner().
		want(http.StatusOK, "As of the last whole run, it has its newest backup in the store and on the remote: no findings.", "verified, ", "an earlier verification").
		lacks("Not checked")
}

// askToAccept asks to accept a finding for a month. It returns what approves the request and repeats the call.
func askToAccept(t *testing.T, r *rig.Rig, kind, repository, reason string) (approve func()) {
	t.Helper()
	arguments := fmt.Sprintf(`{"kind":%q,"repository":%q,"until":%q,"reason":%q`, kind, repository, time.Now().AddDate(0, 1, 0).Format(time.DateOnly), reason)
	asked := r.Call("acknowledge_finding", arguments+"}").Want("status", "approval_required")
	return func() {
		t.Helper()
		rig.Must(r.State.Decide(t.Context(), asked.Get("approval.id"), auditor, true, ""))(t)
		r.Call("acknowledge_finding", arguments+`,"approval_token":"`+asked.Get("approval.token")+`"}`).Want("executed", "true")
	}
}

func TestARiskIsAcceptedAndShown(t *testing.T) {
	r := rig.New(t, rig.Options{Worker: new(demo.WorkerOptions)})
	r.Steps("create acme/api acme/web", "break_clone acme/api", "run")
	const reason = "<b>not_pushed</b> is fine"
	approve := askToAccept(t, r, "never_backed_up", "acme/api", reason)
	c := approver(t, r, "owner")
	queue := c.get(r.URL+"/approvals").want(http.StatusOK, "Accept a risk.", "Finding: “never backed up” acme/api", "Reason: "+reason)
	queue.find(`Until: <time`)
	if found := agentWords().FindAllString(queue.text(), -1); !slices.Equal(found, []string{"acknowledge_finding"}) {
		t.Errorf("the request says %q, want only the name under Tool", found)
	}

	approve()
	for _, address := range []string{r.URL + "/approvals/overview", r.URL + "/approvals/findings", repositoryURL(r, "acme/api")} {
		c.get(address).speaksToTheOwner().lacks("<b>not", "Next: ").
			want(http.StatusOK, "The only risks are accepted ones", "1 finding not fixed", "Accepted by cli:auditor until", reason, "A tar.gz archive has only")
	}
	c.get(repositoryURL(r, "acme/web")).lacks("Accepted", "accepted")
}

func TestAcceptedRisksShowHoweverManyFindingsThereAre(t *testing.T) {
	// The folder is empty, so each archive is missing, and the findings fill several answers.
	r := rig.New(t, rig.Options{History: demo.Generate(time.Now(), 8, 300, 1)})
	audit := r.Call("audit_backup_coverage", "")
	for i := range 6 {
		askToAccept(t, r, audit.All("findings.*.kind")[i], audit.All("findings.*.repository")[i], "It is retired.")()
	}
	overview := approver(t, r, "owner").get(r.URL+"/approvals/overview").speaksToTheOwner().want(http.StatusOK, "6 findings not fixed")
	all := overview.follow("All 6 accepted risks").want(http.StatusOK, "More findings")
	if few, every := strings.Count(overview.html, "Accepted by"), strings.Count(all.html, "Accepted by"); few != 5 || every != 6 {
		t.Errorf("the overview shows %d accepted risks and the findings %d, want 5 and 6", few, every)
	}
}

func TestTheGridOfALargeOrganisation(t *testing.T) {
	r := rig.New(t, rig.Options{
		History: demo.Generate(time.Now(), 8, 1020, 1), Upstream: func(c *upstream.Config) { c.SidecarURL = "" },
		Gateway: func(cfg *gateway.Config) { cfg.MaxResultBytes = 8000 }, // less than a page of rows
	})
	rows := regexp.MustCompile(`<li><p><a [^>]*>([^<]*)</a>`)
	page := approver(t, r, "owner").get(r.URL + "/approvals/overview").follow("All 1020 repositories")
	if len(page.html) > 100<<10 {
		t.Errorf("a page of the grid has %d bytes", len(page.html))
	}
	names := map[string]bool{}
	for n := 1; n <= 3; n++ {
		for _, row := range rows.FindAllStringSubmatch(page.want(http.StatusOK, fmt.Sprintf("Page %d of 21", n)).html, -1) {
			names[row[1]] = true
		}
		page = page.follow("Next")
	}
	if len(names) != 150 {
		t.Errorf("three pages have %d repositories, want 150", len(names))
	}
	grid := r.URL + "/approvals/repositories"
	page.c.get(grid+"?q=+ORG-1/+").follow("Next").want(http.StatusOK, "340 repositories", "Page 2 of 7").lacks("org-2/")
	page.c.get(grid+"?q=%3Cb%3E").want(http.StatusOK, "No repository that is known has", "<b>").lacks("<b>")
	page.c.get(grid+"?page=99").follow("Go to its start").want(http.StatusOK, "Page 1 of 21")
}

func TestNamesStayText(t *testing.T) {
	h := demo.Generate(time.Now(), 1, 2, 1)
	names := []string{"acme/get_job_status", `acme/<img src=x>&a=#"`}
	for i := range h.Results {
		h.Results[i].RepoFullName = names[i]
	}
	h.Logs = nil
	r := rig.New(t, rig.Options{History: h})
	c := approver(t, r, "owner")
	c.get(r.URL+"/approvals/overview").want(http.StatusOK, names...).lacks("<img src=x")
	c.get(r.URL+"/approvals/repositories").follow(names[0]).want(http.StatusOK, names[0])
	c.get(r.URL + "/approvals/repositories").find(regexp.QuoteMeta(`?name=` + url.QueryEscape(names[1]) + `"`))
}

func TestOverviewShowsTheStoredSize(t *testing.T) {
	r := rig.New(t, rig.Options{})
	approver(t, r, "owner").get(r.URL + "/approvals/overview").find(`Stored size</dt><dd><strong>[\d.]+ .B<.*Disk full in</dt><dd><[^>]*>(\d+ days?|over 10 years)<.*<polyline`)
	young := rig.New(t, rig.Options{Worker: new(demo.WorkerOptions)})
	young.Steps("create acme/api", "run")
	approver(t, young, "owner").get(young.URL+"/approvals/overview").want(http.StatusOK, "Disk full in not known", "too little history")
}
