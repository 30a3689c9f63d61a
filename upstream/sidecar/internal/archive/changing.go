package archive

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
)

const (
	// A file counts as finished once nothing has been written to it for settleTime.
	settleTime = 2 * time.Second
	// A worker counts as dead once neither its clone nor its archive has changed for stallTime.
	stallTime = time.Minute
)

// changed reports whether the name no longer leads to this version.
func (d Folder) changed(a openapi.Archive) bool {
	f, err := d.openInFolder(a.Name, a.Version)
	if err == nil {
		f.close()
	}
	return err != nil
}

// stillWriting reports whether a file that looks damaged is only unfinished.
// It watches a fresh one until it changes or has settled.
func (d Folder) stillWriting(ctx context.Context, a openapi.Archive) bool {
	if d.clones().beingPacked(a) {
		return true
	}
	const step = 50 * time.Millisecond
	for age := time.Since(a.ModifiedAt).Abs(); age < settleTime && ctx.Err() == nil; age += step {
		time.Sleep(step)
		if d.changed(a) {
			return true
		}
	}
	return false
}

// clones holds the paths of the folders in which the worker clones
// repositories, by the repository's name in lower case.
type clones map[string]string

func (d Folder) clones() clones {
	found := clones{}
	entries, _ := os.ReadDir(string(d)) // a clone is only a hint
	for _, e := range entries {
		if e.IsDir() && e.Name() != ".git" {
			found[strings.ToLower(e.Name())] = filepath.Join(string(d), e.Name())
		}
	}
	return found
}

// find reports whether the repository has a clone, and whether anything in that changed lately.
func (c clones) find(repo string) (exists, active bool) {
	dir, exists := c[strings.ToLower(repo)]
	if !exists {
		return false, false
	}
	_ = filepath.WalkDir(dir, func(_ string, e fs.DirEntry, err error) error {
		if err != nil {
			return nil // what cannot be read shows no activity
		}
		info, err := e.Info()
		active = os.IsNotExist(err) || err == nil && isRecent(info.ModTime())
		if active {
			return fs.SkipAll
		}
		return nil
	})
	return true, active
}

// beingPacked reports whether a was written lately, and its clone is still there.
func (c clones) beingPacked(a openapi.Archive) bool {
	_, exists := c[strings.ToLower(stemOf(a.Name))]
	return exists && isRecent(a.ModifiedAt)
}

func isRecent(t time.Time) bool { return time.Since(t).Abs() < stallTime }

func errChanging(name string) error {
	return refusal.Changing.New("%s is being rewritten, or was since it was looked up; start again when the backup run has ended", name)
}
