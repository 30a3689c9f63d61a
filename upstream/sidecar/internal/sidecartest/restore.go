package sidecartest

import (
	"encoding/json"
	"net/http"
	"testing"

	"github-backup-mcp/openapi"
)

// StartRestore asks for a restore.
func (c Client) StartRestore(t testing.TB, in openapi.RestoreInput) Answer {
	t.Helper()
	body, err := json.Marshal(in)
	Check(t, err)
	return Send(t, c.Request(t, http.MethodPost, "/api/restores", string(body)))
}

// Job returns a restore as it is now.
func (c Client) Job(t testing.TB, id string) openapi.RestoreJob {
	t.Helper()
	return OK[openapi.RestoreJob](t, c.Get(t, "/api/restores/"+id))
}

// AwaitJob returns a restore once it has ended.
func (c Client) AwaitJob(t testing.TB, id string) (job openapi.RestoreJob) {
	t.Helper()
	Await(t, "the end of the restore", func() bool {
		job = c.Job(t, id)
		return job.FinishedAt != nil
	})
	return job
}

// Restore runs a restore to its end.
func (c Client) Restore(t testing.TB, in openapi.RestoreInput) openapi.RestoreJob {
	t.Helper()
	return c.AwaitJob(t, OK[openapi.RestoreJob](t, c.StartRestore(t, in)).ID)
}

// RestoreOf asks for acme/api, from the archive in these commits or else in the folder.
func RestoreOf(archive string, commits ...string) openapi.RestoreInput {
	if len(commits) == 0 {
		commits = []string{""}
	}
	in := openapi.RestoreInput{Repository: "acme/api", Caller: "token:test"}
	for _, commit := range commits {
		in.Versions = append(in.Versions, openapi.ArchiveSource{Name: archive, Commit: commit})
	}
	return in
}

// Store is a script that makes the current folder a store, and defines two
// functions. `backup NAME TIME` commits the folder NAME as the worker does, and
// removes it. `commit TIME` commits whatever has changed.
const Store = `[ -d .git ] || git init -q -b main --template=
commit() { git add -A; GIT_COMMITTER_DATE=$1 git commit -qm backup; }
backup() { tar -czf "./$1.tar.gz" "./$1"; rm -rf "./$1"; commit "$2"; }
`

// PushOf is RestoreOf, with a push.
func PushOf(archive string) openapi.RestoreInput {
	in := RestoreOf(archive)
	in.Push = true
	return in
}
