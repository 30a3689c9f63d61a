package archive

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar/internal/host"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
)

const (
	maxScratchRepos = maxJobs
	maxScratchBytes = 4 << 30
	scratchIdleTime = 2 * time.Minute
	// The state directory may have a scratch folder of its owner's already, so
	// only names with this prefix are ever removed.
	poolPrefix = "github-backup-sidecar-"
)

// A scratchPool holds the repositories that bundles are unpacked into. Its
// callers take turns at each archive, so a repository has one user at most.
type scratchPool struct {
	dir  string    // this process's own
	lock io.Closer // shows other sidecars that dir is in use

	mu    sync.Mutex
	repos []*scratchRepo // the one used last comes last
}

type scratchRepo struct {
	archive openapi.Archive
	dir     string
	idle    *time.Timer // nil while in use
}

// newScratchPool makes a folder in parent, and removes those of dead sidecars.
func newScratchPool(parent string) (*scratchPool, error) {
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return nil, err
	}
	// Without this lock, another sidecar could sweep our folder before we own it.
	starting, err := host.Lock(context.Background(), parent+".lock")
	if err != nil {
		return nil, err
	}
	defer starting.Close()
	others, err := os.ReadDir(parent)
	if err != nil {
		return nil, err
	}
	for _, other := range others {
		if !other.IsDir() || !strings.HasPrefix(other.Name(), poolPrefix) {
			continue
		}
		dir := filepath.Join(parent, other.Name())
		if lock, err := host.TryLock(filepath.Join(dir, "lock")); err == nil {
			lock.Close()
			// A git that outlived its sidecar may still write here; the next start tries again.
			_ = os.RemoveAll(dir)
		}
	}
	p := new(scratchPool)
	if p.dir, err = os.MkdirTemp(parent, poolPrefix); err != nil {
		return nil, err
	}
	p.lock, err = host.TryLock(filepath.Join(p.dir, "lock"))
	return p, err
}

// take returns the repository for a bundle, and whether it holds that bundle
// already. The caller must release or drop it.
func (p *scratchPool) take(a openapi.Archive) (repo *scratchRepo, filled bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := p.find(a.Name); i >= 0 && p.repos[i].archive.Version == a.Version {
		repo = p.repos[i]
		repo.idle.Stop()
		repo.idle = nil
		p.repos = append(slices.Delete(p.repos, i, i+1), repo)
		return repo, true, nil
	}
	if err := errors.Join(p.remove(p.find(a.Name)), p.makeRoom(a.SizeBytes)); err != nil {
		return nil, false, err
	}
	// The worker may need this disk too, so leave as much again.
	if _, free, err := host.DiskSpace(p.dir); err == nil && free < 2*a.SizeBytes {
		return nil, false, refusal.TooLarge.New("unpacking %s needs %d free bytes in the sidecar's state directory, which has %d; make room there", a.Name, 2*a.SizeBytes, free)
	}
	repo = &scratchRepo{archive: a}
	if repo.dir, err = os.MkdirTemp(p.dir, "repo"); err != nil {
		return nil, false, err
	}
	p.repos = append(p.repos, repo)
	return repo, false, nil
}

// makeRoom removes idle repositories, oldest first, until one more fits.
func (p *scratchPool) makeRoom(size int64) error {
	for {
		total := size
		for _, repo := range p.repos {
			total += repo.archive.SizeBytes
		}
		if len(p.repos) < maxScratchRepos && total <= maxScratchBytes {
			return nil
		}
		i := slices.IndexFunc(p.repos, func(r *scratchRepo) bool { return r.idle != nil })
		if i < 0 {
			return refusal.Busy.New("other jobs fill the sidecar's %d GiB for unpacking bundles; try again shortly", maxScratchBytes>>30)
		}
		if err := p.remove(i); err != nil {
			return err
		}
	}
}

// release keeps repo until it has been idle for scratchIdleTime.
func (p *scratchPool) release(repo *scratchRepo) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var timer *time.Timer
	timer = time.AfterFunc(scratchIdleTime, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if repo.idle == timer {
			_ = p.remove(slices.Index(p.repos, repo)) // close tries again
		}
	})
	repo.idle = timer
}

// drop removes the repository of the archive called name, if there is one.
func (p *scratchPool) drop(name string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.remove(p.find(name))
}

func (p *scratchPool) find(name string) int {
	return slices.IndexFunc(p.repos, func(r *scratchRepo) bool { return r.archive.Name == name })
}

// remove does nothing if i is negative.
func (p *scratchPool) remove(i int) error {
	if i < 0 {
		return nil
	}
	repo := p.repos[i]
	if repo.idle != nil {
		repo.idle.Stop()
	}
	p.repos = slices.Delete(p.repos, i, i+1)
	return os.RemoveAll(repo.dir)
}

func (p *scratchPool) close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.repos) > 0 {
		_ = p.remove(0) // tried again below
	}
	p.lock.Close()
	return os.RemoveAll(p.dir)
}
