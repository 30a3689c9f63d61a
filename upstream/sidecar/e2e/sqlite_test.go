//go:build unix && sqlite

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/demo"
	st "github-backup-mcp/upstream/sidecar/internal/sidecartest"
)

func TestRunRequestRecipeWithSQLite(t *testing.T) {
	worker, err := demo.NewWorker(t.TempDir(), demo.New(&demo.History{}, demo.Options{}), demo.WorkerOptions{SQLite: true})
	st.Check(t, err)
	st.Check(t, worker.Do("create", "Acme/API", "acme/a_b", "acme/axb", "acme/web"))
	st.Check(t, worker.Do("run"))
	s := site{archives: worker.StoreDir(), state: t.TempDir(), key: st.NewKey()}
	srv := s.serve(t)
	st.Check(t, os.WriteFile(filepath.Join(worker.Dir(), "run-requested"), []byte(recipe(t, "# Usage: flock worker.lock run-requested\n")), 0o600))
	st.Sh(t, worker.Dir(), `printf '#!/bin/sh\necho worker started\n' > run-worker; chmod +x run-worker`)

	queue := func(fields string) {
		t.Helper()
		st.OK[openapi.RunRequestReceipt](t, srv.Queue(t, `{"requested_by":"mcp",`+fields+`}`))
	}
	// want runs the recipe, then the worker, and compares what happened.
	want := func(env, want string) {
		t.Helper()
		got := st.Sh(t, worker.Dir(), fmt.Sprintf(`PATH=%s:$PATH SIDECAR_STATE_DIR=%s %s sh run-requested 2>errors || echo failed
			sqlite3 app.db "SELECT full_name FROM repos WHERE latest_commit_hash = '' ORDER BY 1"`, filepath.Dir(binary), s.state, env))
		if got = strings.Join(strings.Fields(got), " "); got != want {
			t.Errorf("got %q, want %q: %s", got, want, st.Sh(t, worker.Dir(), "cat errors"))
		}
		st.Check(t, worker.Do("run"))
	}
	want("", "")

	st.Check(t, worker.Do("remove_file", "API.tar.gz"))
	queue(`"target_repo":"acme/api","reason":"say \"force\":true"`)
	want("", "worker started")
	srv.Get(t, "/api/archives/API.tar.gz/verify").Refused(t, "not_found", "")

	queue(`"target_repo":"acme/web"`)
	queue(`"target_repo":"acme/api","force":true,"reason":"it's lost;\n\"all\" of it"`)
	queue(`"target_repo":"A_B","force":true`)
	want("", "worker started Acme/API acme/a_b")
	if v := st.OK[openapi.Verification](t, srv.Get(t, "/api/archives/API.tar.gz/verify")); !*v.Pushed {
		t.Errorf("after a forced run: got %+v, want it pushed", v)
	}
	want("", "")

	queue(`"force":true`)
	want("DB_PATH=missing/app.db", "failed")
	want("", "worker started Acme/API acme/a_b acme/axb acme/web")

	st.Sh(t, s.state, "echo damaged > run-requests.json")
	want("", "failed")
}
