package archive

import (
	"context"
	"os"
	"strings"
	"time"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
)

const (
	// A damaged file is at rest once nothing has been written to it for
	// restTime, or for stallTime if the worker's clone still stands beside it.
	restTime  = 2 * time.Second
	stallTime = time.Minute
	// A clone untouched for longer than this was left by a run that died.
	cloneTime = time.Hour
)

// changed reports whether the name no longer leads to this version.
func (d Folder) changed(a openapi.Archive) bool {
	f, err := d.open(Target{a.Name, a.Version})
	if err == nil {
		f.Close()
	}
	return err != nil
}

// stillWriting reports whether a file that looks damaged is only unfinished.
// It watches a fresh one until it changes or has come to rest.
func (d Folder) stillWriting(ctx context.Context, a openapi.Archive) bool {
	age := time.Since(a.ModifiedAt).Abs()
	if _, cloned := d.cloneAge(stemOf(a)); cloned && age < stallTime {
		return true
	}
	const step = 50 * time.Millisecond
	for ; age < restTime && ctx.Err() == nil; age += step {
		time.Sleep(step)
		if d.changed(a) {
			return true
		}
	}
	return false
}

// cloneAge finds the folder in which the worker clones the repository called
// name, and returns the time since it last changed.
func (d Folder) cloneAge(name string) (age time.Duration, found bool) {
	entries, _ := os.ReadDir(string(d)) // the clone is only a hint
	for _, e := range entries {
		if e.IsDir() && e.Name() != ".git" && strings.EqualFold(e.Name(), name) {
			if info, err := e.Info(); err == nil {
				return time.Since(info.ModTime()), true
			}
		}
	}
	return 0, false
}

func errChanging(name string) error {
	return refusal.Changing.New("%s is being rewritten, or was since it was looked up; start again when the backup run has ended", name)
}
