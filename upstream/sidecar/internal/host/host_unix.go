//go:build unix

package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
)

func lock(f *os.File) error {
	err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return ErrLocked
	}
	return err
}

// DiskSpace returns the size of the disk that holds dir, and the bytes on it
// that a user without privileges may still fill.
func DiskSpace(dir string) (total, available int64, err error) {
	var s syscall.Statfs_t
	err = syscall.Statfs(dir, &s)
	return int64(s.Blocks) * blockSize(&s), int64(s.Bavail) * blockSize(&s), err
}

// SyncDir makes a rename in dir outlast a loss of power.
func SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}

// KillGroupOnCancel makes the end of cmd's context kill its children too.
func KillGroupOnCancel(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(cmd.SysProcAttr)
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}

// OwnedByOther reports whether the file belongs to another user than ours.
func OwnedByOther(info fs.FileInfo) bool {
	return int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid()
}

// ChangeStamp differs after a write to the file, even one that kept the size
// and put the modification time back.
func ChangeStamp(info fs.FileInfo) string {
	return fmt.Sprint(changeTime(info.Sys().(*syscall.Stat_t)))
}
