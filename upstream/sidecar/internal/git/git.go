// Package git runs the git program on repositories that the sidecar made
// itself. Git gets no shell, no prompt, no user or system configuration, and
// none of the sidecar's environment, which holds the signing key.
package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github-backup-mcp/upstream/sidecar/internal/host"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
)

// options bound git's memory. It holds a whole object unless it counts as big.
var options = []string{
	"-c", "core.bigFileThreshold=1m", "-c", "core.deltaBaseCacheLimit=32m", "-c", "pack.threads=2",
	"-c", "core.packedGitWindowSize=8m", "-c", "core.packedGitLimit=32m",
	// A restore of many files writes them on two cores.
	"-c", "checkout.workers=2", "-c", "checkout.thresholdForParallelism=1000",
}

// A Runner runs git on one repository.
type Runner struct {
	Dir     string        // GIT_DIR, as an absolute path
	Env     []string      // added to git's environment
	Timeout time.Duration // for each command
}

// Run runs one command. Unless read is nil it is given the output, and an error
// from it stops the command.
func (g Runner) Run(ctx context.Context, stdin io.Reader, read func(io.Reader) error, args ...string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, g.Timeout,
		refusal.Timeout.New("git took longer than %s and was stopped; try again when the host is less busy", g.Timeout))
	defer cancel()
	cmd := exec.CommandContext(ctx, "git", slices.Concat(options, args)...)
	if cmd.Err != nil {
		return refusal.NotConfigured.Wrap(cmd.Err, "restoring, or reading a bundle or the store's history, needs the git program, which is not on the sidecar's PATH; install git there")
	}
	cmd.Env = append([]string{
		"PATH=" + os.Getenv("PATH"), "LC_ALL=C", "GIT_DIR=" + g.Dir, "GIT_TERMINAL_PROMPT=0",
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_ATTR_NOSYSTEM=1",
	}, g.Env...)
	var stderr tailBuffer
	cmd.Stdin, cmd.Stderr, cmd.WaitDelay = stdin, &stderr, time.Second
	host.KillGroupOnCancel(cmd)

	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	err = cmd.Start()
	if err == nil {
		err = finish(cmd, stdout, read)
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return fmt.Errorf("git %s: %w: %s", args[0], err, stderr)
}

// finish passes the output of a started command to read, and waits for its end.
func finish(cmd *exec.Cmd, stdout io.Reader, read func(io.Reader) error) error {
	var err error
	out := &outputReader{Reader: stdout}
	if read != nil {
		err = read(out)
	}
	if err != nil {
		_ = cmd.Cancel() // it may have ended already
	}
	_, _ = io.Copy(io.Discard, stdout) // Wait reports what matters
	waitErr := cmd.Wait()
	if Fatal(waitErr) && out.ended {
		return waitErr // this is why the output ended early, whatever read made of that
	}
	return cmp.Or(err, waitErr)
}

// An outputReader records whether it was read to its end.
type outputReader struct {
	io.Reader
	ended bool
}

func (o *outputReader) Read(p []byte) (int, error) {
	n, err := o.Reader.Read(p)
	o.ended = o.ended || err == io.EOF
	return n, err
}

// Output runs a command that prints little, and returns that without the space around it.
func (g Runner) Output(ctx context.Context, args ...string) (string, error) {
	var out []byte
	err := g.Run(ctx, nil, func(r io.Reader) (err error) {
		out, err = io.ReadAll(io.LimitReader(r, 64<<10))
		return err
	}, args...)
	return strings.TrimSpace(string(out)), err
}

// Fatal reports whether git itself gave up, as opposed to being killed or never starting.
func Fatal(err error) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && exit.ExitCode() == 128
}

// HostFault returns git's words for a problem of this host, such as a full
// disk, or "" if err has none. Such an error says nothing about the data.
func HostFault(err error) string {
	text := strings.ToLower(err.Error())
	for _, fault := range []string{"no space left", "out of diskspace", "quota exceeded", "out of memory", "cannot allocate", "permission denied", "read-only file system", "unable to create"} {
		if strings.Contains(text, fault) {
			return fault
		}
	}
	return ""
}

// A tailBuffer keeps the end of what is written to it.
type tailBuffer []byte

func (t *tailBuffer) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-1024):]
	return len(p), nil
}
