//go:build unix

package sidecar_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar"
	st "github-backup-mcp/upstream/sidecar/internal/sidecartest"
)

// A rig is a sidecar on a socket, with a client.
type rig struct {
	st.Client
	config sidecar.Config
	server *sidecar.Server
}

// serve starts a sidecar on the folder that script fills.
func serve(t *testing.T, script string) *rig {
	t.Helper()
	r := start(t, sidecar.Config{ArchiveDir: t.TempDir(), StateDir: t.TempDir(), SigningKey: st.NewKey()})
	r.sh(t, script)
	return r
}

func start(t *testing.T, config sidecar.Config) *rig {
	t.Helper()
	server, err := sidecar.New(config)
	st.Check(t, err)
	socket := httptest.NewServer(server)
	t.Cleanup(func() {
		st.Check(t, server.Close())
		socket.Close()
	})
	return &rig{st.Client{URL: socket.URL, Key: config.SigningKey}, config, server}
}

// sh runs script among the archives, and leaves them at rest.
func (r *rig) sh(t *testing.T, script string) string {
	t.Helper()
	defer st.Settle(t, r.config.ArchiveDir)
	return strings.TrimSpace(st.Sh(t, r.config.ArchiveDir, script))
}

func (r *rig) path(name string) string { return filepath.Join(r.config.ArchiveDir, name) }

func (r *rig) load(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(r.path(name))
	st.Check(t, err)
	return data
}

// save writes a file among the archives, and leaves them at rest.
func (r *rig) save(t *testing.T, name string, data []byte) {
	t.Helper()
	st.Check(t, os.WriteFile(r.path(name), data, 0o600))
	st.Settle(t, r.config.ArchiveDir)
}

func (r *rig) lookUp(t *testing.T, repo string) st.Answer {
	t.Helper()
	return r.Get(t, "/api/archive-lookup?repo="+url.QueryEscape(repo))
}

func (r *rig) verify(t *testing.T, name string) st.Answer {
	t.Helper()
	return r.Get(t, "/api/archives/"+url.PathEscape(name)+"/verify")
}

func (r *rig) files(t *testing.T, name, query string) st.Answer {
	t.Helper()
	return r.Get(t, "/api/archives/"+url.PathEscape(name)+"/files?"+query)
}

func (r *rig) file(t *testing.T, name, path string) st.Answer {
	t.Helper()
	return r.Get(t, "/api/archives/"+url.PathEscape(name)+"/file?path="+url.QueryEscape(path))
}

// refusesAll wants the same refusal from each route that opens the archive.
func (r *rig) refusesAll(t *testing.T, name, code, phrase string) {
	t.Helper()
	r.verify(t, name).Refused(t, code, phrase)
	r.files(t, name, "").Refused(t, code, phrase)
	r.file(t, name, "README.md").Refused(t, code, phrase)
}

func (r *rig) wantContent(t *testing.T, name, path, want string) {
	t.Helper()
	got := st.OK[openapi.ArchiveFile](t, r.file(t, name, path))
	if string(got.Content) != want || got.Entry.Type != "file" || got.Entry.SizeBytes != int64(len(want)) {
		t.Errorf("%s: got %+v with %.80q, want a file with %.80q", path, got.Entry, got.Content, want)
	}
}

// paths returns the paths of a listing, with spaces between.
func paths(t *testing.T, a st.Answer) string {
	t.Helper()
	var all []string
	for _, e := range st.OK[openapi.ArchiveFiles](t, a).Files {
		all = append(all, e.Path)
	}
	return strings.Join(all, " ")
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func TestNewRefusesBadSettings(t *testing.T) {
	dir, key := t.TempDir(), st.NewKey()
	st.Sh(t, dir, "mkdir repos; touch file; ln -s repos link")
	for _, c := range []struct{ archives, state, key, want string }{
		{"repos", "state", "", "set UPSTREAM_SIGNING_KEY or INTERNAL_SECRET"},
		{"repos", "state", key[:31], "has 31 bytes"},
		{"missing", "state", key, "BACKUP_ARCHIVE_PATH: "},
		{"file", "state", key, "BACKUP_ARCHIVE_PATH: "},
		{"repos", "file", key, "SIDECAR_STATE_DIR: "},
		{"repos", "repos", key, "must lie outside"},
		{"repos", "repos/a/b", key, "must lie outside"},
		{"repos", "link/a/b", key, "must lie outside"},
		{"link", "repos/a", key, "must lie outside"},
	} {
		_, err := sidecar.New(sidecar.Config{ArchiveDir: filepath.Join(dir, c.archives), StateDir: filepath.Join(dir, c.state), SigningKey: c.key})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("archives in %s, state in %s: got %v, want %q", c.archives, c.state, err, c.want)
		}
	}
	equal(t, "files made among the archives", st.Sh(t, dir, "ls -A repos"), "")
}

func TestArchiveFolderIsOnlyRead(t *testing.T) {
	r := serve(t, st.Tar+st.Bundle)
	before, err := os.Stat(r.config.ArchiveDir)
	st.Check(t, err)
	listed := r.Get(t, "/api/archives")
	for _, a := range st.OK[openapi.ArchiveList](t, listed).Archives {
		st.OK[openapi.Verification](t, r.verify(t, a.Name))
		r.wantContent(t, a.Name, "README.md", "hello\n")
	}
	after, err := os.Stat(r.config.ArchiveDir)
	st.Check(t, err)
	equal(t, "the folder's time", after.ModTime(), before.ModTime())
	equal(t, "the archives' versions", string(r.Get(t, "/api/archives").Body), string(listed.Body))
}

func TestDisk(t *testing.T) {
	r := serve(t, "")
	disk := st.OK[openapi.DiskSpace](t, r.Get(t, "/api/disk"))
	var kib int64
	_, err := fmt.Sscan(strings.Fields(r.sh(t, "df -Pk . | tail -n 1"))[1], &kib)
	st.Check(t, err)
	// Some file systems grow and shrink as others use the disk.
	if ratio := float64(disk.TotalDiskBytes) / float64(kib<<10); ratio < 0.9 || ratio > 1.1 || disk.AvailableDiskBytes <= 0 || disk.AvailableDiskBytes > disk.TotalDiskBytes {
		t.Errorf("got %+v, want the %d KiB that df reports", disk, kib)
	}
	equal(t, "path", disk.ArchivePath, r.config.ArchiveDir)
}

func TestFolderThatVanishes(t *testing.T) {
	r := serve(t, "")
	st.Check(t, os.Remove(r.config.ArchiveDir))
	for _, uri := range []string{"/api/archives", "/api/disk", "/api/store", "/api/store/changes", "/api/archive-lookup?repo=api", "/api/archives/api.tar.gz/verify"} {
		r.Get(t, uri).Refused(t, "not_configured", "BACKUP_ARCHIVE_PATH")
	}
	st.Check(t, os.Mkdir(r.config.ArchiveDir, 0o700))
	equal(t, "once it is back", string(r.Get(t, "/api/archives").Body), `{"archives":[]}`+"\n")
}

func TestUnknownRoutes(t *testing.T) {
	r := serve(t, "")
	r.Get(t, "/prefix/api/disk").Refused(t, "unknown_route", "SIDECAR_URL")
	st.Send(t, r.Request(t, http.MethodDelete, "/api/archives", "")).Refused(t, "unknown_route", "")
}
