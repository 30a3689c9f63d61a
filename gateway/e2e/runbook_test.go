//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/upstream/sidecar"
)

// A runbook is a user who works through the shell blocks of docs/restore.md in order.
type runbook struct {
	shell  *host
	blocks []string
}

func openRunbook(t *testing.T, env ...string) *runbook {
	bin := filepath.Dir(programPath(t, sidecarProgram))
	r := &runbook{shell: newHost(t, env...).with("PATH="+bin+":"+os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1").using("sh")}
	page := string(rig.Must(os.ReadFile("../../docs/restore.md"))(t))
	for _, match := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(page, -1) {
		r.blocks = append(r.blocks, match[1])
	}
	return r
}

// sh runs a script that must succeed. What it exports lasts, as in one terminal.
func (r *runbook) sh(script string) string {
	r.shell.t.Helper()
	stdout, _ := r.shell.run(0, "-euc", "touch .exports; . ./.exports\n"+script+"\nexport -p > .exports")
	return strings.TrimSpace(stdout)
}

// next runs the next block, and wants the texts in its output.
func (r *runbook) next(texts ...string) string {
	t := r.shell.t
	t.Helper()
	if len(r.blocks) == 0 || t.Failed() {
		t.Fatalf("cannot go on, with %d blocks left", len(r.blocks))
	}
	out := r.sh(r.blocks[0])
	r.blocks = r.blocks[1:]
	wantIn(t, out, texts...)
	return out
}

// fillIn sets a variable to what the pattern's group matches in the output.
func (r *runbook) fillIn(name, pattern, output string) {
	r.shell.t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(output)
	if match == nil {
		r.shell.t.Fatalf("no %s in:\n%s", name, output)
	}
	r.sh("export " + name + "='" + match[1] + "'")
}

// wantSame wants two scripts to print the same, and to print something.
func (r *runbook) wantSame(a, b string) {
	r.shell.t.Helper()
	if gotA, gotB := r.sh(a), r.sh(b); gotA != gotB || gotA == "" {
		r.shell.t.Errorf("%s gave %q, but %s gave %q", a, gotA, b, gotB)
	}
}

// throughAnAgent follows that section, and returns the job's status.
func (r *runbook) throughAnAgent() string {
	r.shell.t.Helper()
	r.next("legacy-portal.tar.gz", "VERSION")
	r.fillIn("TOKEN", `approval_token=(\S+)`, r.next("Nothing has been done", "Pushed to", "Lacks"))
	r.fillIn("JOB_ID", `job_id: (\S+)`, r.next())
	status := r.next("not_included")
	r.fillIn("RESTORED", `path: (\S+)`, status)
	if log := r.next("Restore the backup of"); !strings.Contains(log, "\n") {
		r.shell.t.Errorf("got the log %q, want a commit for each version", log)
	}
	return status
}

// newRunbookSite starts the demo's services, whose restores are pushed to the folder $FORGE.
func newRunbookSite(t *testing.T) *runbook {
	forge := t.TempDir()
	s := rig.New(t, rig.Options{Sidecar: func(c *sidecar.Config) { c.RestoreRemote = forge + "/{owner}/{name}.git" }})
	return openRunbook(t, append(s.Env(), "FORGE="+forge, "STORE_URL="+s.Worker.RemoteDir())...)
}

func TestRestoreRunbook(t *testing.T) {
	t.Parallel()
	r := newRunbookSite(t)
	wantIn(t, r.throughAnAgent(), "status: succeeded", "pushed_to")
	r.wantSame(`git -C "$FORGE/acme/legacy-portal.git" show-ref`, `git -C "$RESTORED" show-ref`)

	// From here on there is nothing but the store's remote.
	storeURL, tree := r.sh("echo $STORE_URL"), r.sh(`git -C "$RESTORED" rev-parse HEAD^{tree}`)
	blocks := r.blocks
	r = openRunbook(t, "STORE_URL="+storeURL)
	r.blocks = blocks
	r.next()
	r.next("Restored legacy-portal.tar.gz", "The store removed this archive")
	r.wantSame("git -C legacy-portal rev-parse HEAD^{tree}", "echo "+tree)
	r.sh(`mkdir by-hand; last=$(git -C store.git rev-list -1 HEAD -- legacy-portal.tar.gz)
		git -C store.git show $last~:legacy-portal.tar.gz | tar -xz -C by-hand
		diff -r -x .git by-hand/legacy-portal legacy-portal`)

	r.fillIn("VERSION", `VERSION.*\n.*\n(\S+)`, r.next()) // the one before the newest
	r.next("Restored api-gateway.tar.gz")
	wantIn(t, r.sh("cat before/config/routes.yaml"), "/invoices")
	r.next("config/routes.yaml")

	names := r.sh("git -C store.git log --format= --name-only | grep -e tar.gz$ -e bundle$ | sort -u | wc -l")
	r.next("Restored " + names + " of " + names + " archives in full")

	r.sh(`export RESTORED=restored/acme__cli NEW_URL="$PWD/cli.git" NEW_OWNER_URL="$PWD/forge"; git init -q --bare cli.git`)
	r.next()
	r.wantSame("git -C cli.git show-ref", "git -C $RESTORED show-ref --heads --tags")

	r.sh(`mv restored/docs restored/.github; for name in $(ls -A restored); do git init -q --bare forge/$name.git; done; rm -r forge/firmware.git`)
	if got := r.next(); got != "NOT PUSHED: restored/firmware" {
		t.Errorf("got %q, want only the missing repository named", got)
	}
	const eachPushed = "for name in $(ls -A restored | grep -v firmware); do git -C %s show-ref --heads --tags; done"
	r.wantSame(fmt.Sprintf(eachPushed, "forge/$name.git"), fmt.Sprintf(eachPushed, "restored/$name"))
	if len(r.blocks) > 0 {
		t.Errorf("these blocks were not run: %q", r.blocks)
	}
}

func TestRestoreRunbookAfterAFailedPush(t *testing.T) {
	t.Parallel()
	r := newRunbookSite(t)
	r.sh(`git clone -q --bare "$STORE_URL" "$FORGE/acme/legacy-portal.git"`)
	wantIn(t, r.throughAnAgent(), "status: failed", "the target already has branches or tags")

	r.sh(`export NEW_URL="$PWD/other.git"; git init -q --bare other.git`)
	byHand := slices.IndexFunc(r.blocks, func(block string) bool { return strings.Contains(block, "$NEW_URL") })
	for range 2 { // the second is for a push that may or may not have arrived
		r.sh(r.blocks[byHand])
		r.wantSame("git -C other.git show-ref", `git -C "$RESTORED" show-ref`)
	}
}
