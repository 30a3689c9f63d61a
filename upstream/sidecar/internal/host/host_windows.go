package host

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"

	"golang.org/x/sys/windows"
)

func lock(f *os.File) error {
	const flags = windows.LOCKFILE_EXCLUSIVE_LOCK | windows.LOCKFILE_FAIL_IMMEDIATELY
	err := windows.LockFileEx(windows.Handle(f.Fd()), flags, 0, 1, 0, new(windows.Overlapped))
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return ErrLocked
	}
	return err
}

// DiskSpace returns the size of the disk that holds dir, and the bytes on it
// that this user may still fill.
func DiskSpace(dir string) (total, available int64, err error) {
	name, err := windows.UTF16PtrFromString(dir)
	if err != nil {
		return 0, 0, err
	}
	var size, free uint64
	err = windows.GetDiskFreeSpaceEx(name, &free, &size, nil)
	return int64(size), int64(free), err
}

// SyncDir does nothing, since Windows cannot flush a directory opened to read.
func SyncDir(string) error { return nil }

// KillGroupOnCancel leaves the default, which kills the process alone.
func KillGroupOnCancel(*exec.Cmd) {}

// OwnedByOther is false, since files inherit their folder's rights on Windows.
func OwnedByOther(fs.FileInfo) bool { return false }

// ChangeStamp is empty, since FileInfo has no change time on Windows.
func ChangeStamp(fs.FileInfo) string { return "" }
