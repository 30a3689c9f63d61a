package tools_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/upstream"
	"github-backup-mcp/upstream/demo"
)

// playDays takes each day's steps on a UTC day of its own. The last is today.
func playDays(t *testing.T, o rig.Options, days ...string) *rig.Rig {
	const oneDay = 24 * time.Hour
	first := time.Now().Truncate(oneDay).AddDate(0, 0, 1-len(days))
	o.Worker = &demo.WorkerOptions{Start: first, SizeLimit: 20_000}
	r := rig.New(t, o)
	for i, steps := range days {
		r.Worker.Advance(first.AddDate(0, 0, i).Sub(r.Worker.Now()))
		if steps != "" {
			r.Steps(strings.Split(steps, "; ")...)
		}
	}
	return r
}

func TestDaysOfARepository(t *testing.T) {
	for name, c := range map[string]struct {
		days []string
		want string
	}{
		"ordinary":           {[]string{"run", "commit acme/api; run", "", "run"}, "sus-u"},
		"failed and stored":  {[]string{"break_clone acme/api; commit acme/api; run", "run; fix_clone acme/api; run", "run"}, "sfru"},
		"stored and failed":  {[]string{"commit acme/api; run; break_clone acme/api; commit acme/api; run"}, "sf"},
		"too large":          {[]string{"grow_past_limit acme/api; run", "run"}, "sff"},
		"after an outage":    {[]string{"lock acme/api; run", "unlock acme/api; run"}, "sfu"},
		"run killed":         {[]string{"run_killed", "run"}, "s?u"},
		"deleted":            {[]string{"run", "delete acme/api; run", "run"}, "su.."},
		"hidden for a while": {[]string{"hide acme/api; run", "run", "show acme/api; run", "run"}, "s..su"},
		"behind GitHub":      {[]string{"commit acme/api; skip acme/api; run", "run"}, "s??"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			days := append([]string{"create acme/web; run", "create acme/api; run"}, c.days...)
			r := playDays(t, rig.Options{GitHub: &demo.GitHubOptions{Login: "globex"}}, append(days, "")...)
			want := "." + c.want + "-"
			r.Call("list_tracked_repositories", `{"days":10,"name_contains":" API "}`).
				Want("repositories.*.days", strings.Repeat("-", 10-len(want))+want, "first_day", time.Now().UTC().AddDate(0, 0, -9).Format(time.DateOnly))
		})
	}
}

func TestDaysListTheTroubledFirst(t *testing.T) {
	steps := "create acme/a acme/b acme/c acme/d acme/e acme/e2; hide acme/e2; run; remove_file b.tar.gz; grow_past_limit acme/d; break_clone acme/c; commit acme/c; run; fix_clone acme/c; run"
	r := playDays(t, rig.Options{GitHub: &demo.GitHubOptions{Login: "globex"}}, steps, "")
	first := r.Call("list_tracked_repositories", `{"days":2,"limit":3}`).Want("total_repositories", "6",
		"repositories.*.full_name", "acme/e2,acme/d,acme/b", "repositories.*.finding", "not_in_backup,oversized_skipped,archive_missing", "repositories.0.days", "?-")
	r.Call("list_tracked_repositories", `{"days":2,"limit":3,"cursor":"`+first.Get("next_cursor")+`"}`).Want("repositories.*.full_name", "acme/c,acme/a,acme/e")
	r.Call("list_tracked_repositories", `{"days":2,"name_contains":"acme/e"}`).Want("repositories.*.full_name", "acme/e,acme/e2")
	r.Call("list_tracked_repositories", `{"name_contains":"/C"}`).Want("repositories.*.full_name", "acme/c", "total_repositories", "1").Absent("repositories.0.days")

	rig.Must(r.Gateway.LoadPolicy("policy.yaml", "version: 1\nrules:\n  - tools: [audit_backup_coverage]\n    decision: deny\n"))(t)
	r.Call("list_tracked_repositories", `{"days":2}`).Want("complete", "false", "repositories.0.full_name", "acme/d").Lacks("archive_missing", "acme/e2")
}

func TestADayThatWasNotReadIsNotKnown(t *testing.T) {
	t.Run("the log and the details fail", func(t *testing.T) {
		r := playDays(t, rig.Options{}, "create acme/api acme/web; run", "commit acme/web; run", "")
		r.Backend.Inject(func(w http.ResponseWriter, req *http.Request, backend http.Handler) {
			if strings.Contains(req.URL.Path, "/logs") || strings.Contains(req.URL.Path, "/backups/") {
				w.WriteHeader(http.StatusInternalServerError)
				return
			}
			backend.ServeHTTP(w, req)
		})
		got := r.Call("list_tracked_repositories", `{"days":3}`).Want("complete", "false").Get("repositories.*.days")
		if !strings.Contains(got, "??") || strings.ContainsAny(got, "su") {
			t.Errorf("days = %q, want none that looks fine", got)
		}
	})
	t.Run("the answer is old", func(t *testing.T) {
		r := playDays(t, rig.Options{Upstream: func(c *upstream.Config) { c.CacheTTL, c.MaxStale = time.Nanosecond, time.Hour }}, "create acme/api; run", "run", "")
		r.Call("list_tracked_repositories", `{"days":3}`).Want("repositories.0.days", "su-")
		r.Backend.Close()
		r.Call("list_tracked_repositories", `{"days":3}`).Want("stale", "true", "repositories.0.days", "s??")
	})
}
