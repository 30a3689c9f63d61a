//go:build unix

package sidecar_test

import (
	"os"
	"strings"
	"testing"

	"github-backup-mcp/openapi"
	st "github-backup-mcp/upstream/sidecar/internal/sidecartest"
)

func TestLookupOrder(t *testing.T) {
	r := serve(t, "touch acme__api.bundle acme__api.tar.gz Api.tar.gz API.tar.gz ACME__API.bundle api.bundle other__api.tar.gz my-api.tar.gz")
	equal(t, "a bare name", st.OK[openapi.ArchiveMatch](t, r.lookUp(t, "Api")).Archive.Name, "Api.tar.gz")
	r.lookUp(t, "api").Refused(t, "not_found", "2 files differ")
	for _, want := range []struct{ name, format, rule string }{
		{"acme__api.bundle", "bundle", "owner_bundle"},
		{"acme__api.tar.gz", "tar.gz", "owner_tar_gz"},
		{"Api.tar.gz", "tar.gz", "legacy_name"},
		{"API.tar.gz", "tar.gz", "legacy_name_any_case"},
	} {
		got := st.OK[openapi.ArchiveMatch](t, r.lookUp(t, "Acme/Api"))
		equal(t, "match", [3]string{got.Archive.Name, got.Archive.Format, got.ResolvedBy}, [3]string{want.name, want.format, want.rule})
		st.Check(t, os.Remove(r.path(want.name)))
	}
	r.lookUp(t, "Acme/Api").Refused(t, "not_found", "acme__api.bundle, acme__api.tar.gz, Api.tar.gz")
	r.lookUp(t, "api").Refused(t, "not_found", "owner/name")
}

func TestUnusualNames(t *testing.T) {
	r := serve(t, "")
	for _, name := range []string{".github", "status.page", "event_bus", "a__b", "-x", "._x", "x.tar.gz", strings.Repeat("n", 100)} {
		r.sh(t, "n="+name+`; mkdir -- $n; echo hello > $n/README.md; tar -czf ./$n.tar.gz -- $n; rm -r -- $n`)
		match := st.OK[openapi.ArchiveMatch](t, r.lookUp(t, "acme/"+name))
		equal(t, "archive", match.Archive.Name, name+".tar.gz")
		r.wantContent(t, match.Archive.Name, "README.md", "hello\n")
	}
	for _, repo := range []string{"", "..", "../api", "acme/../api", "acme/*", "a\x00"} {
		r.lookUp(t, repo).Refused(t, "invalid_argument", "acme/api")
	}
}

func TestNothingOutsideTheFolderIsReached(t *testing.T) {
	outside := t.TempDir()
	st.Sh(t, outside, st.Tar)
	r := serve(t, st.Tar+"out="+outside+`
		ln -s $out/api.tar.gz absolute.tar.gz
		ln -s ../${out##*/}/api.tar.gz relative.tar.gz; test -f relative.tar.gz
		ln -s $out door; ln -s door/api.tar.gz indirect.tar.gz
		ln -s loop.tar.gz loop.tar.gz; ln -s nowhere dangling.tar.gz
		mkdir folder.tar.gz; mkfifo fifo.tar.gz
		ln -s api.tar.gz inside.tar.gz; touch README.md api.tar.gz.sha256.new`)
	for _, name := range []string{"absolute", "relative", "indirect", "loop", "dangling", "folder", "fifo", "missing"} {
		r.lookUp(t, name).Refused(t, "not_found", name)
		r.refusesAll(t, name+".tar.gz", "not_found", name)
	}
	for _, name := range []string{"../api.tar.gz", "door/api.tar.gz", `..\api.tar.gz`, "\x00.tar.gz", "README.md", strings.Repeat("n", 300) + ".tar.gz"} {
		r.refusesAll(t, name, "invalid_argument", "an archive's name")
	}
	var listed []string
	for _, a := range st.OK[openapi.ArchiveList](t, r.Get(t, "/api/archives")).Archives {
		listed = append(listed, a.Name)
		equal(t, "size", a.SizeBytes, int64(len(r.load(t, a.Name))))
	}
	equal(t, "archives", strings.Join(listed, " "), "api.tar.gz inside.tar.gz")
	st.OK[openapi.Verification](t, r.verify(t, "inside.tar.gz"))
}
