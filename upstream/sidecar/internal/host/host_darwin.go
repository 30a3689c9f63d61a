package host

import "syscall"

func blockSize(s *syscall.Statfs_t) int64 { return int64(s.Bsize) }

// Darwin has no signal for a parent's death.
func dieWithParent(*syscall.SysProcAttr) {}

func changeTime(s *syscall.Stat_t) syscall.Timespec { return s.Ctimespec }
