package host

import "syscall"

// Bsize is only the best size for a transfer, and is far larger on virtiofs.
func blockSize(s *syscall.Statfs_t) int64 { return int64(s.Frsize) } //nolint:unconvert // int32 on 32-bit systems

// A git that outlived a crash would make its swept repository anew.
func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }

func changeTime(s *syscall.Stat_t) syscall.Timespec { return s.Ctim }
