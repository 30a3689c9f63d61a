package demo

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"time"
)

// file is a file of a sample repository. Its mode is git's.
type file struct {
	mode          int64
	path, content string
}

const (
	regular    = 0o100644
	executable = 0o100755
	symlink    = 0o120000
)

// WriteArchives writes small real archives of [Sample]'s repositories into dir,
// and returns the size of each repository's file. Most are the worker's
// <name>.tar.gz. One is <owner>__<repo>.tar.gz, and one <owner>__<repo>.bundle
// if git is on the PATH. Some have a checksum beside them.
func WriteArchives(dir string) (sizes map[string]int64, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	_, err = exec.LookPath("git")
	hasGit := err == nil
	made := time.Now().Add(-sampleAge).Truncate(time.Second)
	zip := gzip.NewWriter(nil) // costly to make, so shared
	sizes = map[string]int64{}
	written := map[string]int64{}
	for i, repo := range sampleRepos {
		name, owned := path.Base(repo)+".tar.gz", strings.ToLower(strings.Replace(repo, "/", "__", 1))
		if size, taken := written[name]; taken {
			sizes[repo] = size
			continue
		}
		if repo == ownerRepo {
			name = owned + ".tar.gz"
		}
		var data []byte
		if repo == bundleRepo && hasGit {
			name = owned + ".bundle"
			data, err = bundle(sampleFiles(repo), made)
		} else {
			data, err = tarball(zip, path.Base(repo), sampleFiles(repo), made)
		}
		if err == nil {
			err = save(filepath.Join(dir, name), data, made, i%3 == 0)
		}
		if err != nil {
			return nil, fmt.Errorf("writing the sample archive %s: %w", name, err)
		}
		sizes[repo], written[name] = int64(len(data)), int64(len(data))
	}
	return sizes, nil
}

func save(name string, data []byte, made time.Time, checksum bool) error {
	if checksum {
		line := fmt.Appendf(nil, "%x  %s\n", sha256.Sum256(data), filepath.Base(name))
		if err := os.WriteFile(name+".sha256", line, 0o600); err != nil {
			return err
		}
	}
	if err := os.WriteFile(name, data, 0o600); err != nil {
		return err
	}
	return os.Chtimes(name, made, made)
}

func sampleFiles(repo string) []file {
	seed := sha256.Sum256([]byte(repo))
	noise := make([]byte, 2000+100*int(seed[0]))
	_, _ = rand.NewChaCha8(seed).Read(noise) // never fails
	files := []file{
		{regular, ".gitignore", "/build/\n*.log\n"},
		{regular, "README.md", "# " + repo + "\n\nA sample repository. Build it with `scripts/build.sh`.\n"},
		{regular, "assets/logo.bin", "\x00" + string(noise)},
		{symlink, "docs/index.md", "../README.md"},
		{executable, "scripts/build.sh", "#!/bin/sh\nexec go build -o build/ ./src\n"},
		{regular, "src/main.go", "package main\n\nfunc main() {\n\tprintln(\"Hello from " + repo + "\")\n}\n"},
	}
	if repo == dotenvRepo {
		files = append(files, file{regular, ".env", "PORT=8080\nGITHUB_TOKEN=" + SampleToken() +
			"\nDATABASE_URL=postgresql://auth:" + hash("password", 0)[:20] + "@db.example.com/auth\n"})
	}
	return files
}

// tarball packs files under the directory top, as the worker's tar does.
func tarball(zip *gzip.Writer, top string, files []file, made time.Time) ([]byte, error) {
	var out bytes.Buffer
	zip.Reset(&out)
	w := tar.NewWriter(zip)
	var errs []error
	add := func(h tar.Header, content string) {
		h.ModTime, h.Size, h.Format = made, int64(len(content)), tar.FormatGNU
		errs = append(errs, w.WriteHeader(&h))
		_, err := w.Write([]byte(content))
		errs = append(errs, err)
	}
	listed := map[string]bool{}
	for _, f := range files {
		name := path.Join(top, f.path)
		if dir := path.Dir(name); !listed[dir] {
			listed[dir] = true
			add(tar.Header{Typeflag: tar.TypeDir, Name: dir + "/", Mode: 0o755}, "")
		}
		if f.mode == symlink {
			add(tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: f.content, Mode: 0o777}, "")
		} else {
			add(tar.Header{Name: name, Mode: f.mode & 0o777}, f.content)
		}
	}
	err := errors.Join(append(errs, w.Close(), zip.Close())...)
	return out.Bytes(), err
}

// bundle has git commit the files and bundle the result.
func bundle(files []file, made time.Time) ([]byte, error) {
	repo, err := os.MkdirTemp("", "sample-bundle-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(repo)

	commit := fmt.Sprintf("commit refs/heads/main\ncommitter Sample <sample@example.com> %d +0000\ndata 5\nStart\n", made.Unix())
	stream := bytes.NewBufferString(commit)
	for _, f := range files {
		fmt.Fprintf(stream, "M %o inline %s\ndata %d\n%s\n", f.mode, f.path, len(f.content), f.content)
	}
	var out []byte
	for _, args := range [][]string{
		{"init", "--bare", "--template=", "--initial-branch=main"},
		{"fast-import", "--quiet"},
		{"bundle", "create", "-", "--all"},
	} {
		var complaint bytes.Buffer
		git := exec.Command("git", args...)
		git.Dir, git.Stdin, git.Stderr = repo, bytes.NewReader(stream.Bytes()), &complaint
		// The user's own settings and GIT_DIR must not reach this repository.
		git.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_DIR=."}
		if out, err = git.Output(); err != nil {
			return nil, fmt.Errorf("git %s: %w: %s", args[0], err, bytes.TrimSpace(complaint.Bytes()))
		}
	}
	return out, nil
}
