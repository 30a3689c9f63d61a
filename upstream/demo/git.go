package demo

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// gitCommand returns a git command that runs in dir, on the repository gitDir.
// It sees none of the user's or the system's settings.
func gitCommand(dir, gitDir string, args ...string) *exec.Cmd {
	cmd := exec.Command("git", args...)
	cmd.Dir = dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GIT_DIR=" + gitDir,
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_ATTR_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=" + committerName, "GIT_AUTHOR_EMAIL=" + committerEmail,
		"GIT_COMMITTER_NAME=" + committerName, "GIT_COMMITTER_EMAIL=" + committerEmail,
	}
	return cmd
}

// output runs cmd and returns what it printed. An error includes its standard error.
func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", strings.Join(cmd.Args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(out), nil
}

// exitStatus returns text such as "exit status 128" if err is from a program that ran and failed.
func exitStatus(err error) (text string, exited bool) {
	exit, exited := errors.AsType[*exec.ExitError](err)
	if !exited {
		return "", false
	}
	return exit.Error(), true
}

// fastConfig spares a throwaway repository the work of syncing, compressing and tidying.
const fastConfig = `[core]
	fsync = none
	compression = 0
[gc]
	auto = 0
[maintenance]
	auto = false
[receive]
	autogc = false
`

// initRepository makes an empty repository on the branch main, as
// gitrepository-layout(5) describes it. That saves starting `git init` and `git config`.
func initRepository(gitDir, config string) error {
	for _, dir := range []string{"hooks", "info", "objects/pack", "refs/heads"} {
		if err := os.MkdirAll(filepath.Join(gitDir, dir), 0o755); err != nil {
			return err
		}
	}
	return errors.Join(
		os.WriteFile(filepath.Join(gitDir, "HEAD"), []byte("ref: refs/heads/main\n"), 0o644),
		os.WriteFile(filepath.Join(gitDir, "config"), []byte(fastConfig+config), 0o644))
}

// quoteConfig quotes a value for a git config file.
func quoteConfig(value string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(value) + `"`
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return !errors.Is(err, fs.ErrNotExist)
}

// loggedCommit is a commit of the store or of its remote.
type loggedCommit struct {
	id, subject string
	time        time.Time
	changes     []loggedChange
}

type loggedChange struct {
	file string
	blob string // empty if the file was removed
}

// readLog returns the commits of main, newest first. A repository that is empty or gone has none.
func readLog(gitDir string) ([]loggedCommit, error) {
	if !exists(filepath.Join(gitDir, "HEAD")) {
		return nil, nil
	}
	out, err := output(gitCommand(gitDir, ".", "log", "--format=%H %ct %s", "--raw", "--no-abbrev", "--no-renames",
		"--first-parent", "--ignore-missing", "refs/heads/main", "--"))
	if err != nil {
		return nil, err
	}
	var commits []loggedCommit
	for line := range strings.Lines(out) {
		line = strings.TrimSuffix(line, "\n")
		switch {
		case strings.HasPrefix(line, ":"): // :old-mode new-mode old-blob new-blob status<tab>file
			details, file, _ := strings.Cut(line, "\t")
			change := loggedChange{file: file}
			if fields := strings.Fields(details); fields[4] != "D" {
				change.blob = fields[3]
			}
			last := &commits[len(commits)-1]
			last.changes = append(last.changes, change)
		case line != "":
			fields := strings.SplitN(line, " ", 3)
			seconds, err := strconv.ParseInt(fields[1], 10, 64)
			if err != nil {
				return nil, fmt.Errorf("reading the log of %s: %w", gitDir, err)
			}
			commits = append(commits, loggedCommit{id: fields[0], time: time.Unix(seconds, 0).UTC(), subject: fields[2]})
		}
	}
	return commits, nil
}
