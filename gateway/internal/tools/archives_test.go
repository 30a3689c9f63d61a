package tools_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/upstream"
	"github-backup-mcp/upstream/demo"
)

// pack stores files in the rig's folder as the worker does, and returns the archive's path.
func pack(t *testing.T, r *rig.Rig, name string, files map[string]string) string {
	t.Helper()
	dir, archive := t.TempDir(), filepath.Join(r.ArchiveDir, name+".tar.gz")
	for path, text := range files {
		path = filepath.Join(dir, name, path)
		if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, []byte(text), 0o600) != nil {
			t.Fatal("cannot write", path)
		}
	}
	rig.Must(exec.Command("tar", "-czf", archive, "-C", dir, name).Output())(t)
	rig.Must(exec.Command("touch", "-t", "202001010000", archive).Output())(t) // or it is being written
	return archive
}

func TestVerifyTellsSoundFromDamaged(t *testing.T) {
	r := rig.New(t, rig.Options{})
	r.Call("verify_archive_integrity", `{"repo_name":"globex/docs"}`).Want("integrity_status", "VALID_UNCOMPROMISED", "format", "tar.gz", "pushed", "true").
		Says("warnings", "acme/docs").Says("not_included", "history")
	archive := pack(t, r, "tool", map[string]string{"a": strings.Repeat("text", 1000)})
	r.Call("verify_archive_integrity", `{"repo_name":"tool"}`).Want("integrity_status", "VALID_NO_CHECKSUM", "refs", "[]")

	for _, damage := range []string{
		`printf '%064d  tool.tar.gz\n' 0 > "$1.sha256"`,
		`rm "$1.sha256"; head -c 100 "$1" > "$1.cut"; mv "$1.cut" "$1"`,
		`: > "$1"`,
	} {
		rig.Must(exec.Command("sh", "-c", damage+`; touch -t 202001020000 "$1"*`, "sh", archive).Output())(t)
		r.Call("verify_archive_integrity", `{"repo_name":"tool"}`).Fails("integrity_failed")
	}
	r.Call("verify_archive_integrity", `{"repo_name":"acme/nothing"}`).Fails("not_found")
}

func TestBundle(t *testing.T) {
	r := rig.New(t, rig.Options{})
	bundles := rig.Must(filepath.Glob(filepath.Join(r.ArchiveDir, "*.bundle")))(t)
	arguments := rig.With("", "repo_name", strings.Replace(strings.TrimSuffix(filepath.Base(bundles[0]), ".bundle"), "__", "/", 1))
	r.Call("verify_archive_integrity", arguments).Want("format", "bundle", "pack_verified", "true").Says("refs.*.name", "refs/heads/")
	r.Call("inspect_archive_contents", arguments).Says("files.*.path", "README.md")
	r.Call("extract_backup_file", rig.With(arguments, "file_path", "./README.md")).Want("path", "README.md").Says("content", "#")
}

func TestListingPagesAndPrefix(t *testing.T) {
	r := rig.New(t, rig.Options{})
	files := map[string]string{"README.md": ""}
	for i := range 30 {
		files[fmt.Sprintf("src/%02d.go", i)] = "package x"
	}
	pack(t, r, "tool", files)
	const arguments = `{"repo_name":"tool","prefix":"src/","limit":7}`
	if got := follow(r, "inspect_archive_contents", arguments, "files.*.path"); len(got) != 30 || got[0] != "src/00.go" || got[29] != "src/29.go" {
		t.Errorf("got %v, want the 30 files in order", got)
	}
	cursor := r.Call("inspect_archive_contents", arguments).Want("total_files", "30").Get("next_cursor")
	pack(t, r, "tool", map[string]string{"src/new.go": ""})
	r.Call("inspect_archive_contents", rig.With(arguments, "cursor", cursor)).Fails("archive_changing")
}

func TestExtractRedactsTheWholeFileBeforePaging(t *testing.T) {
	r := rig.New(t, rig.Options{})
	line := "é " + demo.SampleToken() + " "
	pack(t, r, "tool", map[string]string{"long.txt": strings.Repeat(line, 6000), "empty": "", "huge": strings.Repeat("x", 10<<20+1)})
	const arguments = `{"repo_name":"tool","file_path":"long.txt"}`
	pages := follow(r, "extract_backup_file", arguments, "content")
	if got, want := strings.Join(pages, ""), strings.Repeat("é [REDACTED:github-token] ", 6000); len(pages) < 4 || got != want {
		t.Errorf("%d pages hold %d bytes, want several that hold the %d of the redacted file", len(pages), len(got), len(want))
	}
	r.Call("extract_backup_file", arguments).Want("redactions", "6000", "size_bytes", fmt.Sprint(6000*len(line)))
	r.Call("extract_backup_file", `{"repo_name":"tool","file_path":"empty"}`).Want("size_bytes", "0", "binary", "false").Absent("error")
	r.Call("extract_backup_file", `{"repo_name":"tool","file_path":"huge"}`).Fails("too_large", "10 MiB")
}

func TestWhatHasNoContent(t *testing.T) {
	r := rig.New(t, rig.Options{})
	for path, want := range map[string][]string{"assets/logo.bin": {"binary", "true"}, "docs/index.md": {"type", "symlink"}, "src": {"type", "directory"}} {
		r.Call("extract_backup_file", rig.With(`{"repo_name":"acme/api-gateway"}`, "file_path", path)).Want(want...).Lacks(`"content"`)
	}
}

func TestNoSpellingGetsRoundARule(t *testing.T) {
	r := rig.New(t, rig.Options{Policy: `
version: 1
rules:
  - tools: [extract_backup_file]
    args: {repo_name: "acme/secret-*"}
    decision: deny`})
	pack(t, r, "secret-plans", map[string]string{"a": "classified"})
	pack(t, r, "acme__secret-sauce", map[string]string{"a": "classified"})
	for _, name := range []string{
		"acme/secret-plans", "ACME/Secret-Plans", "secret-plans", "other/secret-plans", "https://github.com/other/secret-plans.git",
		"acme/secret-sauce", "acme__secret-sauce", "other/acme__secret-sauce", "ACME__secret-sauce",
	} {
		r.Call("extract_backup_file", rig.With(`{"file_path":"a"}`, "repo_name", name)).Fails("forbidden")
	}
	r.Call("extract_backup_file", `{"repo_name":"acme/docs","file_path":"README.md"}`).Absent("error")
}

func TestWithoutASidecar(t *testing.T) {
	r := rig.New(t, rig.Options{Upstream: func(c *upstream.Config) { c.SidecarURL = "" }})
	r.Call("verify_archive_integrity", `{"repo_name":"acme/docs"}`).Fails("upstream_unsupported", "github-backup-sidecar", "SIDECAR_URL")
	r.Call("trigger_backup_run", "").Fails("upstream_unsupported", "github-backup-sidecar")
	r.Call("get_system_health", "").Want("status", "HEALTHY", "storage.status", "not_configured")
}
