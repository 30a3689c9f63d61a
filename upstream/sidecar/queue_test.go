//go:build unix

package sidecar_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar"
	st "github-backup-mcp/upstream/sidecar/internal/sidecartest"
)

func runOf(target string) string {
	return fmt.Sprintf(`{"requested_by":"mcp","target_repo":%q}`, target)
}

func (r *rig) queued(t *testing.T) openapi.RunRequestList {
	t.Helper()
	return st.OK[openapi.RunRequestList](t, r.Get(t, "/api/run-requests"))
}

func (r *rig) claim(t *testing.T) string {
	t.Helper()
	var out strings.Builder
	n, err := sidecar.Claim(t.Context(), r.config.StateDir, &out)
	st.Check(t, err)
	equal(t, "lines", strings.Count(out.String(), "\n"), n)
	return out.String()
}

func TestRunRequests(t *testing.T) {
	r := serve(t, "")
	ask := func(target, want string) openapi.RunRequestReceipt {
		t.Helper()
		got := st.OK[openapi.RunRequestReceipt](t, r.Queue(t, runOf(target)))
		equal(t, "receipt", fmt.Sprintf("%d %q %s %t", got.Request.ID, got.Request.TargetRepo, got.Request.Status, got.AlreadyQueued), want)
		return got
	}
	equal(t, "a new queue", string(r.Get(t, "/api/run-requests").Body), `{"accepts_after_run_id":true,"requests":[]}`+"\n")
	ask("Acme/API", `1 "acme/api" pending false`)
	ask("acme/api", `1 "acme/api" pending true`)
	ask("", `2 "" pending false`)
	equal(t, "last polled", ask("", `2 "" pending true`).LastPolledAt, nil)

	equal(t, "claimed", strings.Count(r.claim(t), `"status":"claimed"`), 2)
	equal(t, "claimed again", r.claim(t), "")
	equal(t, "polled", ask("acme/api", `3 "acme/api" pending false`).LastPolledAt != nil, true)

	var got []string
	for _, q := range start(t, r.config).queued(t).Requests {
		got = append(got, fmt.Sprintf("%d %s %t", q.ID, q.Status, q.ClaimedAt != nil))
	}
	equal(t, "the queue", strings.Join(got, ", "), "3 pending false, 2 claimed true, 1 claimed true")
}

func TestIdlePollIsRecorded(t *testing.T) {
	r := serve(t, "")
	r.claim(t)
	equal(t, "polled", r.queued(t).LastPolledAt != nil, true)
}

func TestBadRunRequests(t *testing.T) {
	r := serve(t, "")
	withReason := func(n int) string { return `{"requested_by":"mcp","reason":"` + strings.Repeat("é", n) + `"}` }
	for body, want := range map[string]string{
		``:                                    "one JSON object",
		`[]`:                                  "one JSON object",
		`{"requested_by":"mcp"}}`:             "one JSON object",
		`{"requested_by":"mcp","target":"a"}`: "one JSON object",
		`{}`:                                  "requested_by must",
		runOf("acme/api; true"):               "target_repo",
		withReason(501):                       "500 characters",
		fmt.Sprintf(`{"requested_by":"%0201d"}`, 0): "1 to 200",
	} {
		r.Queue(t, body).Refused(t, "invalid_argument", want)
	}
	equal(t, "first ID", st.OK[openapi.RunRequestReceipt](t, r.Queue(t, withReason(500))).Request.ID, 1)
}

func TestClaimedTextStaysText(t *testing.T) {
	const reason = "a\nb\x1b[2J\x7f\u009b\u202e \"ü\""
	r := serve(t, "")
	body, err := json.Marshal(openapi.RunRequestInput{RequestedBy: "mcp", Reason: reason})
	st.Check(t, err)
	r.Queue(t, string(body))
	line := r.claim(t)
	var got openapi.RunRequest
	st.Check(t, json.Unmarshal([]byte(line), &got))
	equal(t, "reason", got.Reason, reason)
	equal(t, "raw controls in "+line, strings.ContainsAny(line, "\x1b\x7f\u009b\u202e"), false)
}

func TestOnePendingRequestForEachTarget(t *testing.T) {
	first := serve(t, "")
	rigs := []*rig{first, start(t, first.config)}
	answers := make([]st.Answer, 24)
	var wg sync.WaitGroup
	for i := range answers {
		req := rigs[i%2].Request(t, http.MethodPost, "/api/run-requests", runOf(fmt.Sprint("repo", i%3)))
		wg.Go(func() { answers[i], _ = st.Try(req) }) // an error leaves no status
	}
	wg.Wait()
	made := 0
	for _, a := range answers {
		if !st.OK[openapi.RunRequestReceipt](t, a).AlreadyQueued {
			made++
		}
	}
	equal(t, "made and pending", [2]int{made, len(first.queued(t).Requests)}, [2]int{3, 3})
}

func TestFailedClaimLeavesRequestsPending(t *testing.T) {
	r := serve(t, "")
	r.Queue(t, runOf(""))
	_, closed := io.Pipe()
	closed.Close()
	if _, err := sidecar.Claim(t.Context(), r.config.StateDir, closed); err == nil {
		t.Error("claiming into a closed pipe succeeded")
	}
	equal(t, "status", r.queued(t).Requests[0].Status, "pending")
}

func TestClaimAsAnotherUserIsRefused(t *testing.T) {
	state := t.TempDir()
	st.Sh(t, state, `if [ $(id -u) = 0 ]; then mkdir seen-v1; chown 1 seen-v1; else ln -s / seen-v1; fi`)
	if _, err := sidecar.Claim(t.Context(), state, io.Discard); err == nil || !strings.Contains(err.Error(), "as that user") {
		t.Errorf("got %v, want a refusal", err)
	}
	equal(t, "files", st.Sh(t, state, "ls"), "seen-v1\n")
}

func TestUnreadableQueueIsNeitherEmptyNorOverwritten(t *testing.T) {
	r := serve(t, "")
	path := filepath.Join(r.config.StateDir, "run-requests.json")
	for _, text := range []string{"", `{"version":1,"pen`, `{"version":3}`} {
		st.Check(t, os.WriteFile(path, []byte(text), 0o600))
		r.Get(t, "/api/run-requests").Refused(t, "not_configured", "run-requests.json")
		r.Queue(t, runOf("")).Refused(t, "not_configured", "run-requests.json")
		equal(t, "the file", st.Sh(t, r.config.StateDir, "cat run-requests.json"), text)
	}
}

func TestForcedRunRequests(t *testing.T) {
	r := serve(t, "")
	ask := func(force bool) string {
		got := st.OK[openapi.RunRequestReceipt](t, r.Queue(t, fmt.Sprintf(`{"requested_by":"mcp","caller":"token:ci","target_repo":"acme/api","force":%t}`, force)))
		return fmt.Sprintf("%d %s force=%t repeat=%t", got.Request.ID, got.Request.Caller, got.Request.Force, got.AlreadyQueued)
	}
	// The release that knows nothing of force refuses any version but 1.
	version := func() string { return st.Sh(t, r.config.StateDir, `grep -o '"version":[0-9]*' run-requests.json`) }
	equal(t, "ordinary", ask(false), "1 token:ci force=false repeat=false")
	equal(t, "format", version(), `"version":1`+"\n")
	equal(t, "forced", ask(true), "2 token:ci force=true repeat=false")
	equal(t, "forced again", ask(true), "2 token:ci force=true repeat=true")
	equal(t, "format while it is pending", version(), `"version":2`+"\n")

	ordinary, forced, _ := strings.Cut(r.claim(t), "\n")
	if strings.Contains(ordinary, "force") || !strings.Contains(forced, `"force":true`) || !strings.Contains(forced, `"caller":"token:ci"`) {
		t.Errorf("claimed %s and %s, want force in the second only", ordinary, forced)
	}
	equal(t, "format afterwards", version(), `"version":1`+"\n")
	r.Queue(t, fmt.Sprintf(`{"requested_by":"mcp","caller":"%0201d"}`, 0)).Refused(t, "invalid_argument", "caller")
	r.Queue(t, `{"requested_by":"mcp","force":"yes"}`).Refused(t, "invalid_argument", "the boolean force")
}
