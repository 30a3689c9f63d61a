package coverage_test

import (
	"net"
	"strings"
	"testing"
	"time"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/upstream/demo"
	"github-backup-mcp/upstream/sidecar"
)

// longAgo starts a history in which every finding that ages has become low.
func longAgo() demo.WorkerOptions { return demo.WorkerOptions{Start: time.Now().Add(-90 * day)} }

func (s system) catchUp() { s.Worker.Advance(time.Since(s.Worker.Now()) - 10*time.Minute) }

func TestARunUnderWayHidesNothing(t *testing.T) {
	t.Run("a new repository that it has not reached", func(t *testing.T) {
		s := backedUp(t, longAgo())
		s.Steps("delete acme/docs", "run")
		s.catchUp()
		s.Steps("create acme/new", "run_killed")
		s.want(false, "unknown: low removed_from_backup acme/docs")
	})
	t.Run("a departure that the store does not show", func(t *testing.T) {
		s := backedUp(t, demo.WorkerOptions{Start: time.Now().Add(-10 * time.Minute)})
		s.Steps("leave_index_lock", "hide acme/docs", "run", "remove_index_lock", "check_out_file docs.tar.gz", "run_killed")
		s.want(false, "at_risk: medium repo_count_dropped")
	})
	t.Run("a commit that the remote has lost", func(t *testing.T) {
		s := backedUp(t, demo.WorkerOptions{Start: time.Now().Add(-10 * time.Minute)})
		s.Steps("commit acme/api", "run_killed acme/api")
		s.sh("git -C origin.git update-ref refs/heads/main main~")
		s.want(false, "unknown")
	})
	t.Run("an archive that could not be verified", func(t *testing.T) {
		s := backedUp(t, demo.WorkerOptions{Start: time.Now().Add(-10 * time.Minute)})
		s.Steps("add_lfs_pointer acme/api", "run", "commit acme/api", "run_killed_while_cloning acme/api")
		s.want(true, "unknown: low archive_missing acme/api")
	})
}

func TestAnArchiveOfACommitThatWasUndone(t *testing.T) {
	s := backedUp(t, longAgo())
	s.Steps("store_refuses_pushes", "commit acme/api", "run", "store_accepts_pushes", "undo_commit acme/api", "commit acme/web", "run")
	r := s.want(false, "at_risk: high archive_size_mismatch acme/api; low failing acme/api")
	s.sh(r.Findings[0].Commands...)
	s.want(true, "ok: low failing acme/api")
}

func TestAnEmptyArchiveThatNoRunReplaces(t *testing.T) {
	s := backedUp(t, longAgo())
	s.Steps("remove_default_branch acme/api", "run", "run")
	s.want(false, "ok: low shrunk acme/api")
	s.Steps("restore_default_branch acme/api", "run")
	f := s.want(false, "at_risk: high archive_size_mismatch acme/api; low shrunk acme/api").Findings[0]
	if f.RecoverableVersion != s.firstVersionOf("acme/api") {
		t.Errorf("recoverable_version = %q, want that of run 1", f.RecoverableVersion)
	}
	s.Steps("forget_hash acme/api", "run")
	s.want(true, "ok")
}

func TestAnEmptyRepositoryUnderAnOldNameLeavesQuietly(t *testing.T) {
	s := backedUp(t, longAgo())
	s.Steps("delete acme/api", "run", "create_empty acme/api", "run")
	s.catchUp()
	s.Steps("delete acme/api", "run")
	s.want(false, "ok")
}

func TestARemovalThatTheBackendCannotName(t *testing.T) {
	s := backedUp(t, demo.WorkerOptions{})
	version := s.firstVersionOf("acme/docs")
	s.Update(func(h *demo.History) { *h = demo.History{} })
	s.Steps("hide acme/docs", "commit acme/api acme/web globex/notes", "run")
	if f := s.want(false, "at_risk: high removed_from_backup").Findings[0]; f.RecoverableVersion != version || !strings.Contains(f.Evidence, "docs.tar.gz") {
		t.Errorf("got %+v, want docs.tar.gz at %s", f, version)
	}
}

func TestARemovalThatWasNeverCommittedExcusesNoOther(t *testing.T) {
	s := backedUp(t, longAgo())
	s.Steps("create globex/api", "run", "leave_index_lock", "hide acme/docs", "run", "remove_index_lock", "check_out_file docs.tar.gz")
	s.Worker.Advance(day)
	s.Steps("delete globex/api", "run")
	s.want(false, "at_risk: high archive_missing acme/api; high archive_missing globex/api")
}

// In this order, the evidence is the same as if both namesakes had left.
func TestANamesakeThatOnlySeemsToHaveLeft(t *testing.T) {
	s := backedUp(t, demo.WorkerOptions{})
	s.Steps("create globex/api", "run", "delete globex/api", "run", "leave_index_lock", "hide acme/docs", "run", "remove_index_lock", "check_out_file docs.tar.gz", "run")
	f := s.want(false, "at_risk: "+each("high removed_from_backup", "acme/api", "globex/api")).Findings[0]
	if !strings.Contains(f.NextStep, "force: true") {
		t.Errorf("next_step = %q, want a forced run", f.NextStep)
	}
	s.Steps("forget_hash acme/api", "run")
	s.want(false, "at_risk: high removed_from_backup globex/api; medium repo_count_dropped; medium repo_count_dropped")
}

func TestALostGitFolderShowsWithoutTheLog(t *testing.T) {
	s := backedUp(t, demo.WorkerOptions{})
	s.Update(func(h *demo.History) { h.Logs = nil })
	s.sh("rm -rf _Repos/.git")
	s.want(false, "at_risk: high store_unavailable")
}

func TestSomeoneElsePushedToTheRemote(t *testing.T) {
	s := backedUp(t, demo.WorkerOptions{})
	s.sh("git clone -q -b main origin.git other && cd other && echo hello >README.md && git -c user.name=a -c user.email=a@example.com commit -qam edit && git push -q origin main")
	s.Steps("commit acme/api", "run")
	_, advice, _ := strings.Cut(s.want(false, "at_risk: high failing acme/api; high store_unavailable").Findings[1].NextStep, "directory, ")
	look, _, _ := strings.Cut(advice, " shows")
	s.sh(look)
	if f := s.want(false, "at_risk: high failing acme/api; high not_pushed acme/api; high store_unavailable").Findings[1]; f.Commands != nil {
		t.Errorf("got %q, which the remote would refuse", f.Commands)
	}
	_, merge, _ := strings.Cut(advice, "run: ")
	s.sh(merge)
	s.Steps("run")
	s.want(true, "ok")
}

func TestASilentRemoteHidesNoOtherFinding(t *testing.T) {
	t.Parallel()
	silent := rig.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer silent.Close()
	s := system{rig.New(t, rig.Options{Worker: new(demo.WorkerOptions), Sidecar: func(c *sidecar.Config) {
		c.StoreRemote = "git://" + silent.Addr().String() + "/store.git"
	}}), t}
	s.Steps("create acme/api acme/web", "run", "remove_file api.tar.gz")
	if r := s.want(false, "at_risk: medium archive_missing acme/api"); !strings.Contains(strings.Join(r.Skipped, "\n"), "did not answer") {
		t.Errorf("checks_skipped = %q, want the silent remote", r.Skipped)
	}
}
