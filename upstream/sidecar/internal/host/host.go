// Package host holds what the sidecar needs that differs between operating
// systems: file locks, paths, disk space and process groups.
package host

import (
	"context"
	"errors"
	"io"
	"os"
	"time"
)

// ErrLocked says that another holder has the lock.
var ErrLocked = errors.New("locked by another holder")

// TryLock takes the lock on the file at path, which it makes if need be. The
// lock lasts until it is closed or the process dies.
func TryLock(path string) (io.Closer, error) {
	f, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := lock(f); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// Lock is like TryLock, but waits for the lock until ctx ends.
func Lock(ctx context.Context, path string) (io.Closer, error) {
	for {
		held, err := TryLock(path)
		if !errors.Is(err, ErrLocked) {
			return held, err
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(2 * time.Millisecond):
		}
	}
}
