//go:build unix

package sidecar_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	st "github-backup-mcp/upstream/sidecar/internal/sidecartest"
)

// awkwardTree is a script that makes the folder api, of all that git or tar might change.
const awkwardTree = `mkdir api; cd api
printf '* text=auto\n*.bat eol=crlf\n*.sh eol=lf\n*.c ident\n*.dat filter=lfs\n*.ps1 working-tree-encoding=UTF-16LE\nsecret export-ignore\n' > .gitattributes
printf 'build/\n*.log\n' > .gitignore
mkdir -p build a/b/c a.b a-b .github .gitx; echo out > build/out; echo log > x.log; echo s > secret
printf 'a\r\nb\r\n' > crlf.sh; printf 'a\nb\n' > lf.bat; printf 'a\r\nb\nc\r' > mixed.txt
echo '$Id$ $Id: 1 $' > id.c; echo odd > x.ps1; echo data > x.dat; : > empty
cp ../noise large; cp large a/large; head -c 262144 large > a/buffer; head -c 262145 large > a/buffer+1
echo run > run; chmod 755 run; echo private > private; chmod 600 private
ln run a/hard; ln large a/b/hard
ln -s run link; ln -s a folder-link; ln -s /etc/passwd absolute; ln -s ../../nowhere a/dangling
for name in a/b/c/d a.b/x a-b/x a0 .github/x .gitx/x x.git ' space ' -rf '*' 'q"uote' 'back\slash' 'c:d' 'caf%E9' '100%' 日本語 "$(printf 'new\nline')" "$(printf 'tab\t\033[31m')" "$(printf '%0255d' 0)"; do
	printf %s "$name" > "./$name"
done
`

// linuxNames adds names that other systems refuse or merge.
const linuxNames = `echo 1 > "$(printf 'caf\351')"; mkdir "$(printf '\377')"; echo 2 > "$(printf '\377/\376')"
ln "$(printf 'caf\351')" latin-hard; ln -s "$(printf 'caf\351')" latin-link
echo 3 > README; echo 4 > readme; echo 5 > "$(printf 'e\314\201')"; echo 6 > "$(printf '\303\251')"
`

// treeID returns the tree that git itself makes of the bytes in dir.
func treeID(t *testing.T, dir string) string {
	t.Helper()
	return run(t, dir, `export GIT_DIR=`+t.TempDir()+` GIT_WORK_TREE=.
git init -q --template=; mkdir "$GIT_DIR/info"
echo '* -text !eol -ident -filter -working-tree-encoding' > "$GIT_DIR/info/attributes"
git add -Af; git write-tree`)
}

// wantSameFiles compares two folders without git's help.
func wantSameFiles(t *testing.T, got, want string) {
	t.Helper()
	describe := func(dir string) string {
		var all strings.Builder
		st.Check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
			switch {
			case err != nil || info.IsDir() && info.Name() != ".git":
			case info.IsDir():
				return fs.SkipDir
			case info.Mode().IsRegular():
				var content []byte
				content, err = os.ReadFile(path)
				fmt.Fprintf(&all, "%q %v %x\n", path[len(dir):], info.Mode()&0o100, sha256.Sum256(content))
			default:
				var target string
				target, err = os.Readlink(path)
				fmt.Fprintf(&all, "%q -> %q\n", path[len(dir):], target)
			}
			return err
		}))
		return all.String()
	}
	equal(t, "files", describe(got), describe(want))
}

func TestRestoredTreeIsExact(t *testing.T) {
	source, script := t.TempDir(), awkwardTree
	if runtime.GOOS == "linux" {
		script += linuxNames
	}
	st.Check(t, os.WriteFile(filepath.Join(source, "noise"), st.Noise(1<<20+1), 0o600))
	st.Sh(t, source, script)
	api := filepath.Join(source, "api")
	tree, files := treeID(t, api), strings.Count(run(t, api, "find . ! -type d -print0"), "\x00")
	for name, pack := range map[string]string{
		"top folder":    "tar -czf api.tar.gz -C " + source + " api",
		"no top folder": "tar --format=posix -czf api.tar.gz -C " + api + " .",
	} {
		t.Run(name, func(t *testing.T) {
			got := serveRestores(t, "", pack).restored(t, st.RestoreOf("api.tar.gz"))
			equal(t, "tree", got.TreeID, tree)
			equal(t, "files", got.Files, files)
			equal(t, "sentences about what is lacking", len(got.NotIncluded), 2)
			wantSameFiles(t, got.Path, api)
			equal(t, "status", run(t, got.Path, "touch ./*.*; git status --short --ignored"), "")

			// The same tree must also come out of a bundle.
			again := serveRestores(t, "", "git -C "+got.Path+` bundle create -q "$PWD/api.bundle" --all`).restored(t, st.RestoreOf("api.bundle"))
			equal(t, "the bundle's commit", again.Commit, got.Commit)
			equal(t, "the bundle's files", again.Files, files)
			wantSameFiles(t, again.Path, api)
		})
	}
}

// Git sorts a tree in its own way, which names that share a start put to the test.
func TestRestoredRandomTrees(t *testing.T) {
	r, random := serveRestores(t, "", ""), rand.New(rand.NewPCG(1, 2))
	names := []string{"a", "a.", "a-", "a0", "a a", "ab", "é", "%2E"}
	for range 8 {
		source := t.TempDir()
		for range 60 {
			path := filepath.Join(source, "api")
			for range 1 + random.IntN(4) {
				path = filepath.Join(path, names[random.IntN(len(names))])
			}
			if os.MkdirAll(filepath.Dir(path), 0o700) == nil { // a file or folder may be in the way
				_ = os.WriteFile(path, st.Noise(random.IntN(1<<random.IntN(20))), fs.FileMode(0o600+0o100*random.IntN(2)))
			}
		}
		r.sh(t, "tar -czf api.tar.gz -C "+source+" api")
		got := r.restored(t, st.RestoreOf("api.tar.gz"))
		equal(t, "tree", got.TreeID, treeID(t, filepath.Join(source, "api")))
		wantSameFiles(t, got.Path, filepath.Join(source, "api"))
	}
}

// tarOf returns a tar.gz that no tar program would make. Each file is empty.
func tarOf(t *testing.T, headers ...tar.Header) []byte {
	t.Helper()
	var data bytes.Buffer
	zip := gzip.NewWriter(&data)
	w := tar.NewWriter(zip)
	for _, h := range headers {
		st.Check(t, w.WriteHeader(&h))
	}
	st.Check(t, errors.Join(w.Close(), zip.Close()))
	return data.Bytes()
}

func TestNoMemberWritesOutsideOrIntoGit(t *testing.T) {
	outside := t.TempDir()
	st.Sh(t, outside, "echo mine > file")
	symlink := func(name, target string) tar.Header {
		return tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target}
	}
	type hostile struct {
		members   []tar.Header
		kept, why string
	}
	cases := []hostile{
		{[]tar.Header{{Name: "../escaped"}}, "", "leads out"},
		{[]tar.Header{{Name: "api/../../../escaped"}}, "", "leads out"},
		{[]tar.Header{{Name: outside + "/escaped"}}, "", "leads out"},
		{[]tar.Header{symlink("api/l", outside), {Name: "api/l/escaped"}}, "l", "lies under a file or link"},
		{[]tar.Header{symlink("api/l", outside), {Name: "api/l/", Typeflag: tar.TypeDir}, {Name: "api/l/escaped"}}, "l/escaped", ""},
		{[]tar.Header{symlink("api/l", outside+"/file"), {Name: "api/l"}}, "l", ""},
		{[]tar.Header{symlink("api/l", ".git"), {Name: "api/l/hooks/escaped"}}, "l", "lies under a file or link"},
		{[]tar.Header{symlink("api/l", "../git"), {Name: "api/l/hooks/escaped"}}, "l", "lies under a file or link"},
		{[]tar.Header{{Name: "api/l/x"}, symlink("api/l", outside)}, "l/x", "has the name of a folder"},
		{[]tar.Header{{Name: "api/h", Typeflag: tar.TypeLink, Linkname: outside + "/file"}}, "", "hard link to no earlier file"},
		{[]tar.Header{symlink("api/.git", outside)}, "", "part of .git"},
		{[]tar.Header{symlink("api/.gitmodules", outside+"/file")}, "", "git forbids"},
		{[]tar.Header{symlink("api/.git\u200cmodules", outside+"/file")}, "", "git forbids"},
		{[]tar.Header{{Name: "api/pipe", Typeflag: tar.TypeFifo}}, "", "a device, a pipe"},
	}
	for _, git := range []string{".git", ".GIT", ".gIt", "sub/.git", "GIT~1", ".git. ", ".git::$INDEX_ALLOCATION", ".g\u200cit", `x\.git`} {
		cases = append(cases, hostile{[]tar.Header{{Name: "api/" + git + "/hooks/escaped"}}, "", "part of .git"})
	}
	r := serveRestores(t, "", "")
	for _, c := range cases {
		r.save(t, "api.tar.gz", tarOf(t, append([]tar.Header{{Name: "api/good"}}, c.members...)...))
		got := r.restored(t, st.RestoreOf("api.tar.gz"))
		what := fmt.Sprintf("with %q", c.members[len(c.members)-1].Name)
		equal(t, what, run(t, got.Path, "git status --short; git ls-files"), strings.TrimSpace("good\n"+c.kept))
		if lacks := strings.Join(got.NotIncluded, "\n"); strings.Contains(lacks, "refused") != (c.why != "") || !strings.Contains(lacks, c.why) {
			t.Errorf("%s: got %q, want %q", what, lacks, c.why)
		}
	}
	equal(t, "outside", run(t, outside, "ls -A; cat file"), "file\nmine")
	equal(t, "escaped", run(t, filepath.Dir(r.config.RestoreDir), "find .. -name escaped ! -path '*/acme__api-*/l/escaped'"), "")
}

// A bundle's commits cannot be changed, so such a tree is kept and not checked out.
func TestBundleCannotWriteIntoGit(t *testing.T) {
	for _, name := range []string{".git", ".GIT", ".."} {
		r := serveRestores(t, "", `git init -q --bare -b main api; cd api
inner=$(printf '100755 blob %s\tescaped\n' $(echo x | git hash-object -w --stdin) | git mktree)
git update-ref HEAD $(git commit-tree -m x $(printf '040000 tree %s\t`+name+`\n' $inner | git mktree))
git bundle create -q ../api.bundle --all`)
		job := r.Restore(t, st.RestoreOf("api.bundle"))
		if job.Result == nil {
			t.Fatalf("%s: got %+v", name, job)
		}
		wantLacks(t, *job.Result, "of the work tree")
		equal(t, "escaped", run(t, r.config.RestoreDir, "find .. -name escaped"), "")
	}
}

func TestNameTooLongForTheHost(t *testing.T) {
	r, long := serveRestores(t, "", ""), strings.Repeat("n", 300)
	r.save(t, "api.tar.gz", tarOf(t, tar.Header{Name: "api/a"}, tar.Header{Name: "api/" + long}, tar.Header{Name: "api/z"}))
	got := r.restored(t, st.RestoreOf("api.tar.gz"))
	wantLacks(t, got, "of the work tree")
	equal(t, "checked out", run(t, got.Path, "ls"), "a\nz")
	equal(t, "status", run(t, got.Path, "git status --short 2>&1 | cut -c 1-300"), long)
	equal(t, "committed", run(t, got.Path, "git ls-tree --name-only HEAD"), "a\n"+long+"\nz")
}
