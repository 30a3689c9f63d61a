package tools_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/policy"
	"github-backup-mcp/upstream/demo"
	"github-backup-mcp/upstream/sidecar"
)

const jobTool = "get_job_status"

// claim polls the queue, and sets the worker's clock to just after that.
func claim(t *testing.T, r *rig.Rig) {
	t.Helper()
	rig.Must(sidecar.Claim(t.Context(), r.SidecarStateDir, io.Discard))(t)
	r.Worker.Advance(time.Since(r.Worker.Now()) + time.Second)
}

func request(r *rig.Rig, trigger string) (job string) {
	return arguments("job_id", r.Call(triggerTool, trigger).Want("executed", "true").Get("job_id"))
}

func TestABackupJobFollowsTheFirstRunAfterItsClaim(t *testing.T) {
	t.Parallel()
	r := twoRepositories(t, allowWrites, "commit acme/api")
	job := request(r, `{"target_repo":"acme/api"}`)
	r.Call(jobTool, job).Want("status", "queued").Says("warnings", "polled the queue")
	r.Steps("run") // a scheduled one
	r.Call(jobTool, job).Want("status", "queued").Absent("result")

	claim(t, r)
	r.Call(jobTool, job).Want("status", "queued").Says("message", "no run has begun since")
	r.Steps("commit acme/api", "run", "lock acme/api", "run")
	r.Call(jobTool, job).Want("status", "succeeded", "result.run_id", "3", "result.outcome", "stored", "result.repositories.*.repository", "acme/api")
}

func TestOutcomesOfABackupJob(t *testing.T) {
	const api = `{"target_repo":"acme/api"}`
	for name, c := range map[string]struct{ trigger, steps, status, outcome string }{
		"unchanged":                 {api, "run", "succeeded", "unchanged"},
		"stored, and another fails": {api, "commit acme/api; lock acme/web; run", "succeeded", "stored"},
		"failed":                    {api, "lock acme/api; run", "failed", "failed"},
		"too large":                 {api, "grow_past_limit acme/api; run", "failed", "oversized"},
		"not listed":                {api, "hide acme/api; run", "failed", "not_listed"},
		"misspelt":                  {`{"target_repo":"acme/apl"}`, "run", "failed", "not_listed"},
		"skipped with no file":      {api, "remove_file api.tar.gz; run", "failed", "skipped"},
		"force was not carried out": {`{"target_repo":"acme/api","force":true}`, "run", "failed", "skipped"},
		"forced":                    {`{"target_repo":"api","force":true}`, "forget_hash acme/api; run", "succeeded", "stored"},
		"skipped, and stored empty": {api, "remove_default_branch acme/api; run; restore_default_branch acme/api; run", "failed", "skipped"},
		"all":                       {"", "commit acme/web; run", "succeeded", "stored"},
		"all, and one fails":        {"", "lock acme/web; run", "failed", "failed"},
		"all, and one is too large": {"", "grow_past_limit acme/web; run", "failed", "oversized"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			steps := strings.Split(c.steps, "; ") // the last is the run
			r := twoRepositories(t, allowWrites, steps[:len(steps)-1]...)
			job := request(r, c.trigger)
			claim(t, r)
			r.Steps("run")
			r.Call(jobTool, job).Want("status", c.status, "result.outcome", c.outcome)
		})
	}
}

func TestABackupJobWhoseWorkerDies(t *testing.T) {
	t.Parallel()
	var ahead atomic.Int64
	clock := demo.Options{Now: func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }}
	r := rig.New(t, rig.Options{Policy: allowWrites, Demo: clock, Worker: new(demo.WorkerOptions), Steps: []string{"create acme/api", "run", "commit acme/api"}})
	job := request(r, `{"target_repo":"acme/api"}`)
	claim(t, r)
	r.Steps("run_killed")
	r.Call(jobTool, job).Want("status", "running", "result.run_id", "2")
	r.Steps("run")
	r.Call(jobTool, job).Want("status", "unknown", "complete", "false").Says("message", "probably died")

	ahead.Store(int64(time.Hour)) // so that the Backend closes it as completed
	r.Call("get_dashboard_summary", "")
	r.Call(jobTool, job).Want("status", "failed", "result.outcome", "interrupted", "result.run_status", "interrupted")
}

func TestABackupJobSaysWhenNoRunFollows(t *testing.T) {
	t.Parallel()
	r := twoRepositories(t, allowWrites)
	id := r.Call(triggerTool, "").Get("job_id")
	claim(t, r)
	r.Sidecar.Inject(func(w http.ResponseWriter, req *http.Request, service http.Handler) {
		answer := httptest.NewRecorder()
		service.ServeHTTP(answer, req)
		w.Header().Set("Content-Type", "application/json")
		earlier := `"claimed_at":"` + time.Now().Add(-20*time.Minute).Format(time.RFC3339) + `"`
		w.Write(regexp.MustCompile(`"claimed_at":"[^"]+"`).ReplaceAll(answer.Body.Bytes(), []byte(earlier)))
	})
	r.Call(jobTool, arguments("job_id", id)).Want("status", "queued").Says("warnings", "no run has followed the claim in 20")
}

func TestABackupJobIsShownToThoseWhoAsked(t *testing.T) {
	t.Parallel()
	r := twoRepositories(t, allowWrites)
	job := request(r, "")
	other := policy.Caller{ID: "token:other", Role: policy.Agent}
	r.CallAs(other, jobTool, job).Fails("not_found")
	r.CallAs(policy.Caller{ID: "token:owner", Role: policy.Approver}, jobTool, job).Want("status", "queued")
	r.CallAs(other, triggerTool, "").Want("already_queued", "true")
	r.CallAs(other, jobTool, job).Want("status", "queued")
}

func TestAForcedBackupWithTheSameBytesIsNoFinding(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Options{})
	if err := r.Worker.RunRequested(time.Now(), "acme/cli"); err != nil { // its bundle comes out the same, so nothing is committed
		t.Fatal(err)
	}
	r.Call(auditTool, `{"repository":"acme/cli"}`).Want("verdict", "ok")
}
