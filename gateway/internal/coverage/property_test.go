package coverage_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github-backup-mcp/gateway/internal/coverage"
	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/upstream/demo"
)

var histories = flag.Int("histories", 24, "how many random histories to play")

// Few names, so that namesakes and returns are common.
var names = []string{"acme/api", "acme/docs", "acme/web", "globex/docs", "globex/api", "globex/notes", "initech/docs", "acme/.github", "globex/Docs"}

// play is a random history, with the worker's own state as the oracle.
type play struct {
	system
	random *rand.Rand
	done   []string
	// unrecorded is set once a repository has left while the index was locked.
	// Nothing then says which one, so findings may stay that no command clears.
	unrecorded bool
	listed     []string // at the last run
}

// try takes a step if it is possible now.
func (p *play) try(step ...string) {
	if strings.HasPrefix(step[0], "run") {
		p.noteDepartures()
	}
	if p.Worker.Do(step...) == nil {
		p.done = append(p.done, strings.Join(step, " "))
	}
}

func (p *play) noteDepartures() {
	var listed []string
	for _, repo := range rig.Must(p.Worker.State())(p.t).Repos {
		if repo.Listed {
			listed = append(listed, repo.Name)
		}
	}
	_, err := os.Stat(filepath.Join(p.Worker.StoreDir(), ".git", "index.lock"))
	left := slices.ContainsFunc(p.listed, func(name string) bool { return !slices.Contains(listed, name) })
	p.unrecorded, p.listed = p.unrecorded || left && err == nil, listed
}

func (p *play) pick(items ...string) string { return items[p.random.IntN(len(items))] }

func (p *play) changeGitHub() {
	switch step := p.pick("create", "create", "create_empty", "commit", "commit", "commit_on_branch", "force_push", "delete", "rename", "hide", "show", "show",
		"lock", "unlock", "unlock", "add_lfs_pointer", "add_submodule", "grow_past_limit", "shrink", "forget_hash",
		"undo_commit", "remove_default_branch", "restore_default_branch", "restore_default_branch", "break_clone", "fix_clone", "run_killed", "run_killed_while_cloning"); step {
	case "rename":
		p.try(step, p.pick(names...), p.pick(names...))
	default:
		p.try(step, p.pick(names...))
	}
}

func (p *play) changeHost() {
	switch step := p.pick("truncate_file", "remove_file", "check_out_file", "store_refuses_pushes", "store_accepts_pushes", "store_accepts_pushes", "leave_index_lock", "remove_index_lock", "remove_index_lock"); {
	case strings.HasSuffix(step, "_file"):
		p.try(step, p.pick("api", "docs", "web", "notes")+".tar.gz")
	default:
		p.try(step)
	}
}

// lost returns the listed repositories whose last backed-up commit is not on the remote's HEAD as their own file.
func (p *play) lost(state *demo.State) (lost []string) {
	lastBackedUp := map[string]string{}
	p.Update(func(h *demo.History) {
		for _, r := range h.Results {
			if r.Status == "completed" {
				lastBackedUp[r.RepoFullName] = r.CommitHash
			}
		}
	})
	for _, repo := range state.Repos {
		commit, ever := lastBackedUp[repo.Name]
		if repo.Head != nil && repo.Head.ID == repo.SavedHash {
			commit = repo.SavedHash // runs skip it, in the belief that this is stored
		}
		if stored := state.RemoteHead[repo.File]; repo.Listed && (!ever || stored.Repo != repo.Name || stored.SourceCommit != commit) {
			lost = append(lost, repo.Name)
		}
	}
	return lost
}

// check audits, and holds the verdict against the truth. quiet says that
// nothing has failed, shrunk, been skipped or left for 30 days.
func (p *play) check(quiet bool) (sound bool) {
	p.t.Helper()
	state := rig.Must(p.Worker.State())(p.t)
	lost := p.lost(state)
	sound = len(lost) == 0
	for name, archive := range state.Head {
		sound = sound && state.Folder[name].Blob == archive.Blob && archive.LFSPointers == 0
	}
	sound = sound && len(state.Folder) == len(state.Head)

	r := p.audit(quiet)
	story := strings.Join(p.done, `", "`)
	if r.Verdict == coverage.OK && len(lost) > 0 {
		p.t.Fatalf("%q, although the remote lacks %v, after \"%s\"", r, lost, story)
	}
	if quiet && sound && !p.unrecorded && r.Verdict != coverage.OK {
		p.t.Fatalf("%q, although all is sound, after \"%s\"\n%+v\n%q", r, story, r.Findings, r.Skipped)
	}
	for _, f := range r.Findings {
		own := func(v demo.Version) bool { return v.StoreCommit == f.RecoverableVersion && v.Repo == f.Repository }
		if f.RecoverableVersion != "" && !slices.ContainsFunc(state.Versions, own) {
			p.t.Fatalf("%+v names another repository's version, after \"%s\"", f, story)
		}
	}
	return sound
}

// removeCauses undoes every fault that no command can, and leaves one repository of each name.
func (p *play) removeCauses() {
	p.try("store_accepts_pushes")
	p.try("remove_index_lock")
	taken := map[string]bool{}
	for _, repo := range rig.Must(p.Worker.State())(p.t).Repos {
		for _, step := range []string{"unlock", "fix_clone", "shrink"} {
			p.try(step, repo.Name)
		}
		if repo.Listed && taken[repo.File] {
			p.try("delete", repo.Name)
		}
		taken[repo.File] = taken[repo.File] || repo.Listed
	}
	p.try("run")
}

// followCommands runs the findings' commands and then the worker. No finding
// with commands may remain, and no listed repository may be lost.
func (p *play) followCommands() {
	p.t.Helper()
	before := p.audit(false)
	for _, f := range before.Findings {
		for _, line := range f.Commands {
			p.done = append(p.done, line)
			if strings.HasPrefix(line, "sqlite3 ") { // sqlite_test.go runs it as it stands
				p.try("forget_hash", f.Repository)
			} else {
				p.sh(line)
			}
		}
	}
	p.try("run")
	if p.unrecorded {
		p.check(false)
		return
	}
	after, story := p.audit(false), strings.Join(p.done, `", "`)
	if lost := p.lost(rig.Must(p.Worker.State())(p.t)); len(lost) > 0 {
		p.t.Fatalf("the remote lacks %v, although the commands of %q were run, after \"%s\"", lost, before, story)
	}
	for _, f := range after.Findings {
		if f.Commands != nil && f.Severity != coverage.Low {
			p.t.Fatalf("%+v remains, although the commands of %q were run, after \"%s\"", f, before, story)
		}
	}
}

// removeLFS gives each repository that has an LFS pointer plain files.
func (p *play) removeLFS() {
	for _, archive := range rig.Must(p.Worker.State())(p.t).Head {
		if archive.LFSPointers > 0 {
			_ = p.Worker.SetFiles(archive.Repo, demo.File{Path: "README.md", Content: archive.Repo}) // a failure shows as a history that is not sound
			p.done = append(p.done, "set_files "+archive.Repo)
		}
	}
	p.try("run")
}

func TestRandomHistories(t *testing.T) {
	sound := make([]bool, *histories)
	t.Run("seed", func(t *testing.T) {
		for seed := range *histories {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				t.Parallel()
				random := rand.New(rand.NewPCG(uint64(seed), 11))
				// All of it is long ago, so no finding that ages can hide a false ok.
				options := demo.WorkerOptions{Start: time.Now().Add(-100 * day), StoreSkew: time.Duration(random.IntN(3)-1) * 7 * time.Hour}
				p := &play{system: newSystem(t, options), random: random}
				p.try("create", "acme/api", "acme/docs", "acme/web")
				for range 8 {
					p.try("run")
					if random.IntN(3) == 0 {
						p.changeHost()
					}
					p.check(false)
					for range 1 + random.IntN(4) {
						p.changeGitHub()
					}
					p.Worker.Advance(time.Duration(random.IntN(2)) * day)
				}
				p.removeCauses()
				p.check(false)
				p.followCommands()
				p.removeLFS()
				p.Worker.Advance(time.Since(p.Worker.Now()) - time.Hour)
				p.try("run")
				sound[seed] = p.check(true)
			})
		}
	})
	if n := strings.Count(fmt.Sprint(sound), "true"); !t.Failed() && n < len(sound)/2 {
		t.Errorf("only %d of %d histories ended sound, too few to show that ok is reached", n, len(sound))
	}
}
