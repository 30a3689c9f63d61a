package recovery

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github-backup-mcp/openapi"
	"github-backup-mcp/policy/state"
)

// A Restore is one request to restore a repository that the gateway sent on.
type Restore struct {
	At         time.Time `json:"at"`
	Repository string    `json:"repository"`
	Caller     string    `json:"caller"`
	ApprovedBy string    `json:"approved_by,omitempty"`
	// Status is the job's, or damaged for one that succeeded only in part. Without a
	// job it is unknown, or not_started if the sidecar refused it.
	Status     string    `json:"status"`
	JobID      string    `json:"job_id,omitempty"`
	FinishedAt time.Time `json:"finished_at,omitzero"`
	Detail     string    `json:"detail,omitempty"`
}

// sameRestore is how far apart the gateway's and the sidecar's records of one restore may be.
const sameRestore = 10 * time.Minute

// Restores joins the sidecar's jobs, which say how a restore ended, with the audit
// trail's entries, which say who approved it. It returns those of the period, oldest first.
func Restores(jobs []openapi.RestoreJob, entries []state.Entry, p Period) []Restore {
	calls := sentCalls(entries)
	restores := make([]Restore, 0, len(jobs))
	for _, job := range slices.SortedFunc(slices.Values(jobs), func(a, b openapi.RestoreJob) int { return a.CreatedAt.Compare(b.CreatedAt) }) {
		r := Restore{At: job.CreatedAt.UTC(), Repository: job.Repository, Caller: job.Caller, Status: job.Status, JobID: job.ID, Detail: job.Error}
		if job.FinishedAt != nil {
			r.FinishedAt = job.FinishedAt.UTC()
		}
		if job.Error == "" && job.Result != nil && job.Result.Damaged {
			r.Status, r.Detail = "damaged", "the restored repository lacks, or may lack, files or versions"
		}
		if i := slices.IndexFunc(calls, r.wasAskedBy); i >= 0 {
			r.ApprovedBy = calls[i].ApprovedBy
			calls = slices.Delete(calls, i, i+1)
		}
		restores = append(restores, r)
	}
	restores = slices.DeleteFunc(append(restores, calls...), func(r Restore) bool { return !p.has(r.At) })
	slices.SortStableFunc(restores, func(a, b Restore) int { return a.At.Compare(b.At) })
	return restores
}

func (r Restore) wasAskedBy(call Restore) bool {
	job, asked := strings.ToLower(r.Repository), strings.ToLower(call.Repository)
	sameName := job == asked || strings.HasSuffix(job, "/"+asked) || strings.Replace(job, "/", "__", 1) == asked
	return sameName && call.Status == Unknown && call.Caller == r.Caller && r.At.Sub(call.At).Abs() <= sameRestore
}

// sentCalls returns the calls that got as far as the sidecar, oldest first. Each has
// the entry "started", and then one with its outcome unless the gateway died.
func sentCalls(entries []state.Entry) (calls []Restore) {
	type id struct {
		request string
		at      int64
	}
	places := map[id]int{}
	for _, e := range slices.Backward(entries) {
		call := id{e.RequestID, e.At.UnixNano()}
		switch place, started := places[call]; {
		case e.Outcome == "started" && !started:
			var args struct {
				Repo string `json:"repo_name"`
			}
			_ = json.Unmarshal(e.Arguments, &args) // a restore without a name is still listed
			places[call] = len(calls)
			calls = append(calls, Restore{
				At: e.At.UTC(), Repository: args.Repo, Caller: e.Caller, ApprovedBy: e.ApprovedBy,
				Status: Unknown, Detail: "only the audit trail has it, which does not say how it ended",
			})
		case started && !slices.Contains([]string{"started", "executed", "outcome_unknown"}, e.Outcome):
			calls[place].Status, calls[place].Detail = "not_started", e.Outcome
		}
	}
	return calls
}
