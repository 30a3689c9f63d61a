package e2e

import (
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	st "github-backup-mcp/upstream/sidecar/internal/sidecartest"
)

func TestProgressOnATerminal(t *testing.T) {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	st.Check(t, err)
	defer screen.Close()
	st.Check(t, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(screen.Fd()), unix.TIOCGPTN)
	st.Check(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	st.Check(t, err)

	cmd := newSite(t, history).command(t, []string{"GOMAXPROCS=1"}, "restore", "--all", "--history", "--to", t.TempDir())
	cmd.Stdout, cmd.Stderr = terminal, terminal
	st.Check(t, cmd.Run())
	st.Check(t, terminal.Close())
	shown, _ := io.ReadAll(screen) // ends with an error, as the terminal is closed
	for _, want := range []string{"[0/2] api.tar.gz: 1 file, 0 of 3 versions", "\r\x1b[KRestored api.tar.gz", "[1/2] cli.tar.gz: 1 file"} {
		if !strings.Contains(string(shown), want) {
			t.Errorf("got %q, want %q in it", shown, want)
		}
	}
}
