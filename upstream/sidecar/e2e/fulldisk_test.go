//go:build linux && unshare

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	st "github-backup-mcp/upstream/sidecar/internal/sidecartest"
)

// The disk is a file system of 1 MiB that only the sidecar sees.
func TestRestoreToAFullDisk(t *testing.T) {
	dir := t.TempDir()
	mount := []string{"unshare", "--map-root-user", "--mount", "sh", "-ec", `mount -t tmpfs -o size=1m small "$0"; exec "$@"`, dir}
	if out, err := exec.Command(mount[0], append(mount[1:], "true")...).CombinedOutput(); err != nil {
		t.Fatalf("this test needs a private mount: %v: %s", err, out)
	}
	s := newSite(t, st.Tar)
	st.Check(t, os.WriteFile(filepath.Join(s.archives, "noise"), st.Noise(2<<20), 0o600))
	// Noise fills the disk while the pack is written, and text only when it is checked out.
	st.Sh(t, s.archives, `yes | head -c 2000000 > text; tar -czf text.tar.gz text; tar -czf noise.tar.gz noise
git init -q src; mv noise src; git -C src add .; git -C src commit -qm x; git -C src bundle create -q ../noise.bundle --all; rm -rf src`)
	s.wrapper = mount
	srv := s.serve(t, "SIDECAR_RESTORE_PATH="+dir)
	for _, archive := range []string{"noise.tar.gz", "text.tar.gz", "noise.bundle"} {
		if job := srv.Restore(t, st.RestoreOf(archive)); job.Status != "failed" || job.Result != nil || !strings.Contains(job.Error, "disk is full") {
			t.Errorf("%s: got %+v, want a failure for a full disk", archive, job)
		}
		wantOutput(t, "/", fmt.Sprintf("ls -A /proc/%d/root%s", srv.cmd.Process.Pid, dir), "")
		s.run(t, nil, "restore", archive, "--to", dir).want(t, 1, "disk is full")
	}
	if job := srv.Restore(t, st.RestoreOf("api.tar.gz")); job.Status != "succeeded" {
		t.Errorf("got %+v for an archive that fits", job)
	}
}
