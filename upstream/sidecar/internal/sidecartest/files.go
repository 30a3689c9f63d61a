package sidecartest

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// Sh runs a shell script in dir, with none of the user's settings for git or
// tar, and returns its output.
func Sh(t testing.TB, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "LC_ALL=C.UTF-8", "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=Test", "GIT_AUTHOR_EMAIL=test@example.com",
		"GIT_COMMITTER_NAME=Test", "GIT_COMMITTER_EMAIL=test@example.com",
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s\n%v: %s", script, err, out)
	}
	return string(out)
}

// Repo is a script that makes the repository api, with one commit on main.
const Repo = `mkdir -p api/src
echo hello > api/README.md
echo 'package main' > api/src/main.go
git -C api init -q -b main --template=
git -C api add .
git -C api commit -qm first
`

// Bundle is a script that makes acme__api.bundle of Repo.
const Bundle = Repo + `git -C api bundle create -q ../acme__api.bundle --all
rm -rf api
`

// Tar is a script that makes api.tar.gz of Repo as the worker does.
const Tar = Repo + `rm -rf api/.git
tar -czf api.tar.gz api
rm -rf api
`

// Settle dates all in dir two hours back, as if the worker had ended long ago.
func Settle(t testing.TB, dir string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	Check(t, err)
	then := time.Now().Add(-2 * time.Hour)
	for _, e := range entries {
		if e.Type().IsRegular() || e.IsDir() {
			Check(t, os.Chtimes(filepath.Join(dir, e.Name()), then, then))
		}
	}
}

// Noise returns n bytes that do not compress, the same each time.
func Noise(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // never fails
	return data
}

// ScratchRepos returns the scratch repositories in a state directory.
func ScratchRepos(t testing.TB, stateDir string) []string {
	t.Helper()
	repos, err := filepath.Glob(filepath.Join(stateDir, "scratch", "*", "repo*"))
	Check(t, err)
	return repos
}

// WrapGit puts a git first on the PATH that runs script before the real one
// whenever it is given the command.
func WrapGit(t testing.TB, command, script string) {
	t.Helper()
	git, err := exec.LookPath("git")
	Check(t, err)
	dir := t.TempDir()
	text := fmt.Sprintf("#!/bin/sh\ncase \" $* \" in *' %s '*)\n%s\nesac\nexec '%s' \"$@\"\n", command, script, git)
	// A child writes it, lest a fork of ours hold it open and make it "busy".
	Check(t, os.WriteFile(filepath.Join(dir, "text"), []byte(text), 0o600))
	Sh(t, dir, "cp text git; chmod +x git")
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
}

// A Stall watches gits that hang. Each holds a FIFO open for as long as it lives.
type Stall struct {
	fifo  string
	lines *bufio.Reader
}

// StallGit makes git hang on the command, in a child process if inChild.
func StallGit(t testing.TB, command string, inChild bool) *Stall {
	t.Helper()
	dir := t.TempDir()
	Sh(t, dir, "mkfifo fifo")
	s := &Stall{fifo: filepath.Join(dir, "fifo")}
	hang := "echo >&3; exec sleep 120"
	if inChild {
		hang = "sleep 120 & echo >&3; wait"
	}
	WrapGit(t, command, fmt.Sprintf("exec 3>'%s'; %s", s.fifo, hang))
	return s
}

// Started waits until one more git hangs.
func (s *Stall) Started(t testing.TB) {
	t.Helper()
	if s.lines == nil {
		f, err := os.Open(s.fifo)
		Check(t, err)
		t.Cleanup(func() { f.Close() })
		_ = f.SetReadDeadline(time.Now().Add(time.Minute)) // not on every system
		s.lines = bufio.NewReader(f)
	}
	_, err := s.lines.ReadByte()
	Check(t, err)
}

// Ended waits until all those gits and their children are dead.
func (s *Stall) Ended(t testing.TB) {
	t.Helper()
	if _, err := io.Copy(io.Discard, s.lines); err != nil {
		t.Fatalf("git is still alive: %v", err)
	}
}
