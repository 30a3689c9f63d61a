package demo

import (
	"fmt"
	"path/filepath"
	"time"
)

// A store commits and pushes the files of the worker's folder. When git refuses, the error wraps an [exec.ExitError].
type store interface {
	// commit commits the named files as the folder has them, or their removal
	// if it has not. It makes no commit if nothing has changed.
	commit(subject string, at time.Time, files ...string) (committed bool, err error)
	push() error
	head() (storeHead, error)
}

// storeHead is what a snapshot says of the store's history.
type storeHead struct {
	id, subject string
	committedAt *time.Time
	commits     int
}

// gitStore runs git in the folder. It remembers nothing, so it meets whatever other programs have done there.
type gitStore struct{ dir string }

func (s gitStore) gitDir() string { return filepath.Join(s.dir, ".git") }

// create makes the repository, with a remote but no upstream branch.
func (s gitStore) create(remote string) error {
	return initRepository(s.gitDir(), fmt.Sprintf(`[core]
	bare = false
[user]
	name = %s
	email = %s
[remote "origin"]
	url = %s
	fetch = +refs/heads/*:refs/remotes/origin/*
`, committerName, committerEmail, quoteConfig(remote)))
}

func (s gitStore) git(args ...string) error {
	_, err := output(gitCommand(s.dir, ".git", args...))
	return err
}

func (s gitStore) commit(subject string, at time.Time, files ...string) (bool, error) {
	// Unlike `git add`, this accepts a file that neither the folder nor the index has.
	if err := s.git(append([]string{"update-index", "--add", "--remove", "--"}, files...)...); err != nil {
		return false, err
	}
	cmd := gitCommand(s.dir, ".git", "commit", "--quiet", "--message", subject)
	date := fmt.Sprintf("@%d +0000", at.Unix())
	cmd.Env = append(cmd.Env, "GIT_AUTHOR_DATE="+date, "GIT_COMMITTER_DATE="+date)
	_, err := output(cmd)
	if cmd.ProcessState.ExitCode() == 1 && s.git("diff", "--cached", "--quiet") == nil {
		return false, nil
	}
	return err == nil, err
}

func (s gitStore) push() error { return s.git("push", "--quiet", "origin", "main") }

func (s gitStore) head() (storeHead, error) {
	commits, err := readLog(s.gitDir())
	if len(commits) == 0 {
		return storeHead{}, err
	}
	return storeHead{commits[0].id, commits[0].subject, &commits[0].time, len(commits)}, nil
}
