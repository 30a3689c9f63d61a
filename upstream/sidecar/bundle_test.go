//go:build unix

package sidecar_test

import (
	"bytes"
	"crypto/sha1"
	"fmt"
	"os"
	"strings"
	"testing"

	"github-backup-mcp/openapi"
	st "github-backup-mcp/upstream/sidecar/internal/sidecartest"
)

const bundle = "acme__api.bundle"

func TestBundle(t *testing.T) {
	r := serve(t, tree+`export GIT_DIR=git
		git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),vendored; git commit -qm second
		git tag -am release v1; git bundle create -q acme__api.bundle --all`)
	v := st.OK[openapi.Verification](t, r.verify(t, bundle))
	equal(t, "checksum", v.SHA256, r.sh(t, "sha256sum "+bundle)[:64])
	equal(t, "all was checked", v.PackVerified && len(v.NotChecked) == 0, true)
	var refs []string
	for _, ref := range v.Refs {
		refs = append(refs, ref.ObjectID+" "+ref.Name)
	}
	equal(t, "refs", strings.Join(refs, "\n"), r.sh(t, "git bundle list-heads "+bundle))

	equal(t, "paths", paths(t, r.files(t, bundle, "offset=4")), "far out src src/main.go vendored ü 世界.txt")
	r.wantTree(t, bundle)
	equal(t, "submodule", st.OK[openapi.ArchiveFile](t, r.file(t, bundle, "vendored")).Entry,
		openapi.ArchiveEntry{Path: "vendored", Type: "submodule", LinkTarget: r.sh(t, "git --git-dir=git rev-parse HEAD~")})
	r.file(t, bundle, "HEAD:README.md").Refused(t, "not_found", "")
}

func TestBundleOfSHA256(t *testing.T) {
	r := serve(t, "export GIT_DEFAULT_HASH=sha256\n"+st.Bundle)
	equal(t, "length of an ID", len(st.OK[openapi.Verification](t, r.verify(t, bundle)).Refs[0].ObjectID), 64)
	r.wantContent(t, bundle, "README.md", "hello\n")
}

func TestDefaultBranch(t *testing.T) {
	r := serve(t, st.Repo+`cd api; git tag v1
		for b in master alpha zeta; do git checkout -qb $b; echo $b > README.md; git commit -qam $b; done`)
	for _, c := range []struct{ refs, ref, readme string }{
		{"alpha master main HEAD", "HEAD", "zeta"},
		{"alpha master main", "refs/heads/main", "hello"},
		{"alpha master", "refs/heads/master", "master"},
		{"v1 alpha zeta", "refs/heads/alpha", "alpha"},
		{"v1", "refs/tags/v1", "hello"},
	} {
		r.sh(t, "git -C api bundle create -q ../"+bundle+" "+c.refs)
		got := st.OK[openapi.ArchiveFile](t, r.file(t, bundle, "README.md"))
		equal(t, c.refs, got.Ref+" "+string(got.Content), c.ref+" "+c.readme+"\n")
	}
}

func TestBundleOfALoneBlob(t *testing.T) {
	r := serve(t, st.Repo+"cd api; git tag key HEAD:README.md; git bundle create -q ../"+bundle+" key")
	equal(t, "all was checked", st.OK[openapi.Verification](t, r.verify(t, bundle)).PackVerified, true)
	r.files(t, bundle, "").Refused(t, "not_found", "has no branch")
}

func TestDamagedBundle(t *testing.T) {
	r := serve(t, st.Bundle+"git init -q --bare empty")
	good := r.load(t, bundle)
	pack := bytes.Index(good, []byte("\n\nPACK")) + 2
	// With its trailer made anew, only unpacking can tell.
	resealed := flip(good, pack+40)[:len(good)-sha1.Size]
	sum := sha1.Sum(resealed[pack:])

	for name, c := range map[string]struct {
		data       []byte
		gitAccepts bool
		want       string
	}{
		"empty":            {nil, false, "the file is empty"},
		"other text":       {[]byte("<html>\n"), false, "not a git bundle"},
		"cut in the refs":  {good[:30], false, "refs is cut short"},
		"no refs":          {[]byte("# v2 git bundle\n\n"), false, "refs is invalid"},
		"an option as ID":  {[]byte("# v2 git bundle\n--all HEAD\n\n"), false, "refs is invalid"},
		"no pack":          {good[:pack], true, "cut short"},
		"cut in the pack":  {good[:len(good)-30], true, "cut short"},
		"flip in the pack": {flip(good, pack+40), true, "its pack"},
		"flip at the end":  {flip(good, len(good)-1), true, "its pack"},
		"data at the end":  {append(bytes.Clone(good), "more"...), true, "its pack"},
		"resealed":         {append(resealed, sum[:]...), true, "git cannot unpack it"},
		"ref to nothing":   {fmt.Appendf(nil, "# v2 git bundle\n%040d HEAD\n\n%s", 1, good[pack:]), true, "lacks objects"},
	} {
		t.Run(name, func(t *testing.T) {
			r.save(t, bundle, c.data)
			if c.gitAccepts {
				r.sh(t, "git -C empty bundle verify ../"+bundle)
			}
			r.refusesAll(t, bundle, "integrity_failed", c.want)
			equal(t, "scratch repositories", len(st.ScratchRepos(t, r.config.StateDir)), 0)
		})
	}
}

func TestBundleThatCannotRestoreAlone(t *testing.T) {
	r := serve(t, st.Repo+`echo more >> api/README.md; git -C api commit -qam second
		git clone -q --depth 1 file://$PWD/api clone; git -C clone bundle create -q ../shallow.bundle HEAD
		cd api; git bundle create -q ../incremental.bundle HEAD~..HEAD
		(printf '# v2 git bundle\n%s HEAD\n\n' $(git rev-parse HEAD)
			git rev-list --objects HEAD | grep -v README | git pack-objects -q --stdout) > ../no-blob.bundle`)
	r.refusesAll(t, "shallow.bundle", "integrity_failed", "lacks objects")
	r.refusesAll(t, "no-blob.bundle", "integrity_failed", "lacks objects")

	v := st.OK[openapi.Verification](t, r.verify(t, "incremental.bundle"))
	if v.PackVerified || !strings.Contains(strings.Join(v.NotChecked, ""), "cannot restore the repository alone") {
		t.Errorf("got %+v, want it to say what was not checked", v)
	}
	r.files(t, "incremental.bundle", "").Refused(t, "not_found", "incremental")
}

func TestWithoutGit(t *testing.T) {
	r := serve(t, st.Tar+st.Bundle)
	t.Setenv("PATH", t.TempDir())
	r.refusesAll(t, bundle, "not_configured", "install git")
	r.wantContent(t, "api.tar.gz", "README.md", "hello\n")
	equal(t, "scratch repositories", len(st.ScratchRepos(t, r.config.StateDir)), 0)
}

func TestGitGetsNoSettingsOrSecrets(t *testing.T) {
	r, home := serve(t, st.Bundle), t.TempDir()
	st.Sh(t, home, "echo '[broken' > .gitconfig")
	for _, name := range []string{"HOME", "GIT_OBJECT_DIRECTORY"} {
		t.Setenv(name, home)
	}
	t.Setenv("GIT_CONFIG_SYSTEM", home+"/.gitconfig")
	t.Setenv("UPSTREAM_SIGNING_KEY", r.Key)
	st.WrapGit(t, "index-pack", "env > "+home+"/env")
	r.wantContent(t, bundle, "README.md", "hello\n")

	env, err := os.ReadFile(home + "/env")
	st.Check(t, err)
	for text, want := range map[string]bool{r.Key: false, "GIT_TERMINAL_PROMPT=0": true, "GIT_CONFIG_NOSYSTEM=1": true} {
		equal(t, "git's environment holds "+text, strings.Contains(string(env), text), want)
	}
}

func TestTroubleOnTheHostIsNotDamage(t *testing.T) {
	for script, code := range map[string]string{
		"echo 'fatal: write error: No space left on device' >&2; exit 128": "not_configured",
		"kill -9 $$": "internal", // as when memory runs out
	} {
		t.Run(code, func(t *testing.T) {
			r := serve(t, st.Bundle)
			st.WrapGit(t, "index-pack", script)
			r.refusesAll(t, bundle, code, "log")
		})
	}
}
