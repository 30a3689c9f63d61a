package tools_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/upstream/demo"
)

// firstDay is when the worker of newWorkerRig first runs.
var firstDay = time.Now().UTC().AddDate(0, 0, -20).Truncate(24 * time.Hour).Add(3 * time.Hour)

func day(n int) string { return firstDay.AddDate(0, 0, n).Format(time.DateOnly) }

// newWorkerRig returns a rig whose worker has no repositories yet.
func newWorkerRig(t *testing.T, policy string) *rig.Rig {
	t.Helper()
	return rig.New(t, rig.Options{Policy: policy, Worker: &demo.WorkerOptions{Start: firstDay, SizeLimit: 64 << 10}})
}

// backUp commits pairs of a path and its content, runs the worker, and lets a day pass.
func backUp(t *testing.T, r *rig.Rig, repo string, pairs ...string) {
	t.Helper()
	var files []demo.File
	for pair := range slices.Chunk(pairs, 2) {
		files = append(files, demo.File{Path: pair[0], Content: pair[1]})
	}
	if err := r.Worker.SetFiles(repo, files...); err != nil {
		t.Fatal(err)
	}
	r.Steps("run")
	r.Worker.Advance(24 * time.Hour)
}

// arguments returns a JSON object of pairs of a name and its value.
func arguments(pairs ...string) (object string) {
	for pair := range slices.Chunk(pairs, 2) {
		object = rig.With(object, pair[0], pair[1])
	}
	return object
}

func git(t *testing.T, dir string, args ...string) string {
	t.Helper()
	return strings.TrimSpace(string(rig.Must(exec.Command("git", append([]string{"-C", dir}, args...)...).Output())(t)))
}

func versionsOf(r *rig.Rig, repo string) []string {
	return follow(r, "list_archive_versions", arguments("repo_name", repo, "limit", "2"), "versions.*.version")
}

func TestVersionsAreTheStoresCommits(t *testing.T) {
	t.Parallel()
	r := newWorkerRig(t, "")
	for i := range 4 {
		backUp(t, r, "acme/api", "a", strings.Repeat("text\n", 10*i))
	}
	r.Steps("store_refuses_pushes")
	backUp(t, r, "acme/api", "a", "last")

	if got, want := versionsOf(r, "ACME/api"), strings.Fields(git(t, r.ArchiveDir, "log", "--format=%H", "--", "api.tar.gz")); !slices.Equal(got, want) {
		t.Errorf("got the versions %v, want %v", got, want)
	}
	var recorded string
	r.Update(func(h *demo.History) { recorded = h.Results[3].CommitHash })
	r.Call("list_archive_versions", `{"repo_name":"api"}`).Absent("removed_at", "warnings").Says("versions.1.stored_at", day(3)).Want(
		"repository", "acme/api", "versions.*.run_id", "5,4,3,2,1", "versions.*.pushed", "false,true,true,true,true", "versions.1.source_commit", recorded,
		"versions.1.size_bytes", git(t, r.ArchiveDir, "cat-file", "-s", "HEAD~:api.tar.gz"))
	r.Call("verify_archive_integrity", `{"repo_name":"acme/api"}`).Want("pushed", "false").Says("warnings", "only copy")
	r.Call("list_archive_versions", `{"repo_name":"acme/apii"}`).Fails("not_found", "the nearest name is acme/api")
}

func TestReadingByVersionAndTime(t *testing.T) {
	t.Parallel()
	r := newWorkerRig(t, "")
	for _, text := range []string{"first", "second", "third"} {
		backUp(t, r, "acme/api", "a", text, text, "")
	}
	versions := versionsOf(r, "acme/api")
	read := func(pairs ...string) rig.Doc {
		return r.Call("extract_backup_file", arguments(append(pairs, "repo_name", "acme/api", "file_path", "a")...))
	}
	read().Want("content", "third", "version", versions[0])
	read("version", versions[2]).Want("content", "first").Absent("warnings")
	read("version", strings.ToUpper(versions[1][:7])).Want("content", "second", "version", versions[1])
	for at, want := range map[string]string{
		day(0): "first", day(1): "second", day(9): "third",
		day(1) + "T02:00:00": "first", day(1) + " 04:00": "second", day(1) + "T04:00:00+02:00": "first",
	} {
		read("at", at).Want("content", want)
	}
	read("at", day(-1)).Fails("not_found", "oldest version")
	read("at", "last Tuesday").Fails("invalid_argument", "at")
	read("version", day(1)).Fails("invalid_argument", "a date goes in at")
	read("version", versions[0], "at", day(1)).Fails("invalid_argument")
	read("version", "0123456789").Fails("not_found", "list_archive_versions")

	old := arguments("repo_name", "acme/api", "at", day(0))
	r.Call("inspect_archive_contents", old).Want("files.*.path", "a,first")
	r.Call("verify_archive_integrity", old).Want("integrity_status", "VALID_UNCOMPROMISED", "version", versions[2], "pushed", "true")
}

func TestAFileThatIsGoneIsReadFromTheStore(t *testing.T) {
	t.Parallel()
	for warning, steps := range map[string][]string{
		"was removed from the store":    {"delete acme/api", "run"},
		"is missing from the folder":    {"remove_file api.tar.gz"},
		"holds the backup of other/api": {"create other/api", "run"},
	} {
		r := newWorkerRig(t, "")
		r.Steps("create acme/web")
		backUp(t, r, "acme/api", "a", "ours")
		version := versionsOf(r, "acme/api")[0]
		r.Steps(steps...)

		const api = `{"repo_name":"acme/api"}`
		r.Call("extract_backup_file", rig.With(api, "file_path", "a")).Want("content", "ours", "version", version).Says("warnings", warning, "restore_repository")
		r.Call("inspect_archive_contents", api).Want("files.*.path", "a").Says("warnings", warning)
		r.Call("verify_archive_integrity", api).Fails("not_found", warning, version)
		r.Call("verify_archive_integrity", rig.With(api, "version", version)).Want("integrity_status", "VALID_UNCOMPROMISED")
		if removedAt := r.Call("list_archive_versions", api).Want("versions.*.version", version).Get("removed_at"); (removedAt != "") != strings.Contains(warning, "removed") {
			t.Errorf("after %v, removed_at is %q", steps, removedAt)
		}
	}
}

func TestOneOwnersContentIsNeverGivenAsAnothers(t *testing.T) {
	t.Parallel()
	r := newWorkerRig(t, "")
	for i := range 2 {
		backUp(t, r, "acme/docs", "who", fmt.Sprint("acme ", i))
		backUp(t, r, "globex/docs", "who", fmt.Sprint("globex corporation ", i))
	}
	acme, globex := versionsOf(r, "acme/docs"), versionsOf(r, "globex/docs")
	if len(acme) != 2 || len(globex) != 2 || slices.Contains(globex, acme[0]) {
		t.Fatalf("acme/docs has the versions %v and globex/docs %v, want two each of their own", acme, globex)
	}
	read := func(repo string, pairs ...string) rig.Doc {
		return r.Call("extract_backup_file", arguments(append(pairs, "repo_name", repo, "file_path", "who")...))
	}
	read("acme/docs").Want("content", "acme 1")
	read("acme/docs", "at", day(1)).Want("content", "acme 0")
	read("acme/docs", "version", globex[0]).Fails("not_found", "globex/docs")
	read("globex/docs").Want("content", "globex corporation 1")
	read("initech/docs").Fails("not_found", "globex/docs")
	read("initech/docs", "at", day(9)).Fails("not_found", "acme/docs")
	read("docs").Want("content", "globex corporation 1").Says("warnings", "globex/docs")
	r.Call("compare_backup_versions", `{"repo_name":"acme/docs","file_path":"who"}`).Says("diff", "-acme 0", "+acme 1")
	r.Call("search_backup_contents", `{"query":"1"}`).Want("matches.*.repository", "acme/docs,globex/docs", "matches.*.text", "acme 1,globex corporation 1")
	r.Call("list_archive_versions", `{"repo_name":"docs"}`).Want("versions.*.owner", "globex/docs,acme/docs,globex/docs,acme/docs")
}

func TestPolicyIsAskedAboutEveryOwnerOfAVersionThatNoRunExplains(t *testing.T) {
	t.Parallel()
	r := newWorkerRig(t, `{version: 1, rules: [{tools: [extract_backup_file], args: {repo_name: "globex/*"}, decision: deny}]}`)
	backUp(t, r, "globex/docs", "who", "globex corporation")
	backUp(t, r, "acme/docs", "who", "acme")
	pack(t, r, "docs", map[string]string{"who": "committed by hand"})
	git(t, r.ArchiveDir, "-c", "user.name=operator", "-c", "user.email=operator@example.com", "commit", "-am", "By hand")

	versions := r.Call("list_archive_versions", `{"repo_name":"acme/docs"}`).Want("versions.0.owner", "unknown").Says("warnings", "no run tells").All("versions.*.version")
	const who = `{"repo_name":"acme/docs","file_path":"who"}`
	r.Call("extract_backup_file", rig.With(who, "version", versions[0])).Fails("forbidden")
	r.Call("compare_backup_versions", rig.With(rig.With(who, "to", versions[0]), "from", versions[1])).Fails("forbidden")
	r.Call("extract_backup_file", who).Want("content", "acme").Says("warnings", "cannot be told")
}

func TestWhatAnArchiveLacksIsNamed(t *testing.T) {
	t.Parallel()
	r := newWorkerRig(t, "")
	r.Steps("create acme/api acme/big", "create_empty acme/empty", "add_lfs_pointer acme/api", "add_submodule acme/api", "run", "grow_past_limit acme/big", "run")
	const api = `{"repo_name":"acme/api"}`
	r.Call("verify_archive_integrity", api).Want("not_included.#", "3").Says("not_included", "history", "Git LFS file", "submodule").Says("warnings", "lacks")
	var listing struct {
		Files []struct {
			Path    string
			Pointer bool `json:"lfs_pointer"`
		}
	}
	r.Call("inspect_archive_contents", api).Says("warnings", "1 Git LFS pointer", "1 submodule").Into(&listing)
	for _, f := range listing.Files {
		if f.Pointer {
			r.Call("extract_backup_file", rig.With(api, "file_path", f.Path)).Want("lfs_pointer", "true").Says("warnings", "Git LFS pointer")
		}
	}
	r.Call("inspect_archive_contents", api).Want("files.*.lfs_pointer", "true")
	r.Call("verify_archive_integrity", `{"repo_name":"acme/empty"}`).Says("warnings", "no files")
	r.Call("verify_archive_integrity", `{"repo_name":"acme/big"}`).Want("pushed", "false").Says("warnings", "not stored")
}

func TestDamageLeadsToAVersionThatIsSound(t *testing.T) {
	t.Parallel()
	r := newWorkerRig(t, "")
	backUp(t, r, "acme/api", "a", "text")
	version := versionsOf(r, "acme/api")[0]
	r.Steps("truncate_file api.tar.gz")
	if err := os.Chtimes(filepath.Join(r.ArchiveDir, "api.tar.gz"), firstDay, firstDay); err != nil {
		t.Fatal(err)
	}
	r.Call("verify_archive_integrity", `{"repo_name":"acme/api"}`).Fails("integrity_failed", version)
	r.Call("extract_backup_file", arguments("repo_name", "acme/api", "file_path", "a", "version", version)).Want("content", "text")
}

func TestBundleRefsAndHead(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Options{})
	const cli = `{"repo_name":"acme/cli"}`
	verified := r.Call("verify_archive_integrity", cli).Want("not_included", "[]").Absent("warnings")
	r.Call("list_archive_versions", cli).Want("versions.0.source_commit", verified.Get("head_commit"))
	texts := map[string]bool{}
	for _, ref := range verified.All("refs.*.name") {
		short := ref[strings.LastIndex(ref, "/")+1:]
		texts[r.Call("extract_backup_file", arguments("repo_name", "acme/cli", "ref", short, "file_path", "CHANGELOG.md")).Absent("error").Get("content")] = true
	}
	if len(texts) < 3 {
		t.Errorf("a tag and two branches gave %d different texts, want 3", len(texts))
	}
	r.Call("inspect_archive_contents", rig.With(cli, "ref", "nope")).Fails("not_found", "nope")
	r.Call("inspect_archive_contents", `{"repo_name":"acme/api-gateway","ref":"main"}`).Fails("invalid_argument", "leave ref out")

	other := rig.New(t, rig.Options{})
	other.Update(func(h *demo.History) {
		for i := range h.Results {
			h.Results[i].CommitHash = strings.Repeat("a", 40)
		}
	})
	other.Call("verify_archive_integrity", cli).Says("warnings", "the bundle's head is", "recorded the commit aaaa")
}
