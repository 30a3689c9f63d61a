package tools_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/upstream/demo"
)

func TestEncodings(t *testing.T) {
	t.Parallel()
	r := newWorkerRig(t, "")
	text, want := "café "+demo.SampleToken()+"\r\n", "café [REDACTED:github-token]\r\n"
	utf16 := func(order unicode.Endianness) string {
		return rig.Must(unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text))(t)
	}
	backUp(t, r, "acme/api", "le", utf16(unicode.LittleEndian), "be", utf16(unicode.BigEndian), "bom", "\ufeff"+text,
		"latin1", "caf\xe9 "+demo.SampleToken()+"\r\n", "replacement", "\ufffd")
	read := func(path string) rig.Doc {
		return r.Call("extract_backup_file", arguments("repo_name", "acme/api", "file_path", path))
	}
	for _, path := range []string{"le", "be", "bom"} {
		read(path).Want("content", want, "binary", "false").Absent("warnings")
	}
	read("latin1").Want("content", "caf\ufffd [REDACTED:github-token]\r\n").Says("warnings", "replaced", "1 place")
	read("replacement").Absent("warnings")
	r.Call("search_backup_contents", `{"query":"CAF"}`).Want("matches.*.path", "be,bom,latin1,le")
}

func TestTarsAsTheyReallyCome(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Options{History: healthy()})
	script := `mkdir linked && echo text > linked/a && ln linked/a linked/b && cp -a linked unended
tar -cz linked > "$1/linked.tar.gz"
tar -c unended | head -c 2048 | gzip > "$1/unended.tar.gz"
(tar -cz linked; printf 12345) > "$1/trailing.tar.gz"`
	cmd := exec.Command("sh", "-ec", script, "sh", r.ArchiveDir)
	cmd.Dir = t.TempDir()
	rig.Must(cmd.Output())(t)
	for _, path := range rig.Must(filepath.Glob(filepath.Join(r.ArchiveDir, "*")))(t) {
		if err := os.Chtimes(path, firstDay, firstDay); err != nil {
			t.Fatal(err)
		}
	}

	r.Call("inspect_archive_contents", `{"repo_name":"linked"}`).Want("files.*.size_bytes", "5,5")
	for _, path := range []string{"a", "b"} {
		r.Call("extract_backup_file", arguments("repo_name", "linked", "file_path", path)).Want("content", "text\n")
	}
	r.Call("inspect_archive_contents", `{"repo_name":"unended"}`).Want("files.#", "2", "complete", "false").Says("warnings", "end marker")
	r.Call("extract_backup_file", `{"repo_name":"unended","file_path":"a"}`).Want("content", "text\n").Says("warnings", "end marker")
	r.Call("verify_archive_integrity", `{"repo_name":"unended"}`).Fails("integrity_failed", "end marker")
	r.Call("verify_archive_integrity", `{"repo_name":"trailing"}`).Fails("integrity_failed", "trailing bytes").Lacks("cut short")
}
