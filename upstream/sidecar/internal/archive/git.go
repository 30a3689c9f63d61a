package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"github-backup-mcp/upstream/sidecar/internal/host"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
)

// git runs the git program on one scratch repository.
type git struct {
	dir     string
	timeout time.Duration
}

// run runs one command. Unless read is nil it is given the output, and an
// error from it stops the command.
func (g git) run(ctx context.Context, stdin io.Reader, read func(io.Reader) error, args ...string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, g.timeout,
		refusal.Timeout.New("git took longer than %s and was stopped; check the bundle on its host", g.timeout))
	defer cancel()
	// Git holds a whole object in memory unless it counts as big.
	options := []string{"-c", "core.bigFileThreshold=16m", "-c", "core.deltaBaseCacheLimit=32m", "-c", "pack.threads=2"}
	cmd := exec.CommandContext(ctx, "git", append(options, args...)...)
	// Git inherits none of our environment, which holds the signing key.
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "LC_ALL=C", "GIT_DIR=" + g.dir,
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_TERMINAL_PROMPT=0",
	}
	var stderr tail
	cmd.Stdin, cmd.Stderr, cmd.WaitDelay = stdin, &stderr, time.Second
	host.KillGroupOnCancel(cmd)

	if cmd.Err != nil {
		return refusal.NotConfigured.Wrap(cmd.Err, "reading a bundle needs the git program, which is not on the sidecar's PATH; install git there")
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err = cmd.Start(); err == nil {
		if read != nil {
			err = read(stdout)
		}
		if err != nil {
			_ = cmd.Cancel() // it may have ended already
		}
		_, _ = io.Copy(io.Discard, stdout) // Wait reports what matters
		err = cmp.Or(err, cmd.Wait())
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return fmt.Errorf("git %s: %w: %s", args[0], err, stderr)
}

// blame turns git's verdict on a bundle into a refusal. A git that was killed,
// or that this host let down, has said nothing about the bundle.
func blame(err error, name, how string) error {
	const died = 128
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != died {
		return err
	}
	for _, fault := range []string{"no space left", "out of diskspace", "quota exceeded", "out of memory", "cannot allocate", "permission denied", "read-only file system", "unable to create"} {
		if strings.Contains(strings.ToLower(err.Error()), fault) {
			return refusal.NotConfigured.Wrap(err, "git could not unpack %s on the sidecar's host (%s), so the bundle was not checked; see the sidecar's log", name, fault)
		}
	}
	return errDamaged(name, how, err)
}

// A tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-1024):]
	return len(p), nil
}
