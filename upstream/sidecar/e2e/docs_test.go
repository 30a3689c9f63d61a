//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github-backup-mcp/openapi"
	st "github-backup-mcp/upstream/sidecar/internal/sidecartest"
)

// recipe returns the text of docs/sidecar.md from start to the end of its code block.
func recipe(t *testing.T, start string) string {
	t.Helper()
	page, err := os.ReadFile(st.ProjectFile("docs/sidecar.md"))
	st.Check(t, err)
	_, rest, ok := strings.Cut(string(page), start)
	if !ok {
		t.Fatalf("the page has no %q", start)
	}
	block, _, _ := strings.Cut(rest, "```")
	return block
}

func TestChecksumRecipe(t *testing.T) {
	s := newSite(t, st.Tar+st.Bundle+"cp api.tar.gz .github.tar.gz; cp api.tar.gz ./-x.tar.gz; cp api.tar.gz gone.tar.gz")
	srv := s.serve(t)
	record := func() {
		st.Sh(t, t.TempDir(), "set -- "+s.archives+"\n"+recipe(t, "# Usage: record-checksums FOLDER\n"))
	}
	wantAllRecorded := func() {
		t.Helper()
		for _, a := range st.OK[openapi.ArchiveList](t, srv.Get(t, "/api/archives")).Archives {
			if v := st.OK[openapi.Verification](t, srv.Get(t, "/api/archives/"+a.Name+"/verify")); v.ExpectedSHA256 != v.SHA256 {
				t.Errorf("%s has no checksum", a.Name)
			}
		}
	}
	record()
	wantAllRecorded()

	st.Settle(t, s.archives)
	st.Sh(t, s.archives, "rm gone.tar.gz; mkdir api; tar -czf api.tar.gz api; rmdir api") // a backup run
	record()
	wantAllRecorded()
	if _, err := os.Stat(filepath.Join(s.archives, "gone.tar.gz.sha256")); err == nil {
		t.Error("a checksum outlived its archive")
	}

	st.Sh(t, s.archives, "cp api.tar.gz .github.tar.gz") // rot: other bytes, and no newer time
	st.Settle(t, s.archives)
	record()
	srv.Get(t, "/api/archives/.github.tar.gz/verify").Refused(t, "integrity_failed", "checksum mismatch")
}
