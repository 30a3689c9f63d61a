package archive

import (
	"context"
	"encoding/hex"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
	"github-backup-mcp/upstream/sidecar/internal/store"
)

// CompareWithHead compares each archive in the folder with its blob at HEAD, by
// content. It hashes only the files that have changed since it last did. It
// returns the state of the store that it compared them with. The remote may be nil.
func (r *Reader) CompareWithHead(remote *store.Remote) (store.PushState, []openapi.StoreFile, error) {
	// The worker may be running. A file that is the same before and after HEAD is
	// read was like that at HEAD's moment, and any other is changing.
	before, err := r.byName()
	if err != nil {
		return store.PushState{}, nil, err
	}
	clonesBefore := r.clones()
	state, err := r.store.PushState(r.running, remote)
	if err != nil {
		return state, nil, err
	}
	clonesAfter := r.clones()
	after, err := r.byName()
	if err != nil {
		return state, nil, err
	}
	r.blobIDs.keepOnly(after)

	names := slices.AppendSeq(slices.Collect(maps.Keys(after)), maps.Keys(state.Files))
	slices.Sort(names)
	files := []openapi.StoreFile{}
	for _, name := range slices.Compact(names) {
		f := openapi.StoreFile{Name: name, Blob: state.Files[name].Blob}
		if a, ok := after[name]; ok {
			f.Archive = &a
		}
		f.State, err = r.compare(state.History, f)
		if err != nil {
			return state, nil, err
		}
		inFlux := before[name].Version != after[name].Version
		if f.State != "same" && state.IsGit && (inFlux || clonesBefore.making(f) || clonesAfter.making(f)) {
			f.State = "changing"
		}
		files = append(files, f)
	}
	return state, files, state.CheckObjects(r.running)
}

func (d Folder) byName() (map[string]openapi.Archive, error) {
	list, err := d.List()
	archives := make(map[string]openapi.Archive, len(list))
	for _, a := range list {
		archives[a.Name] = a
	}
	return archives, err
}

// making reports whether a live worker is cloning or packing the file.
func (c clones) making(f openapi.StoreFile) bool {
	if f.Archive != nil {
		return c.beingPacked(*f.Archive)
	}
	_, active := c.find(stemOf(f.Name))
	return active
}

// compare returns the State for f.
func (r *Reader) compare(h *store.History, f openapi.StoreFile) (string, error) {
	switch {
	case f.Archive == nil:
		return "missing", nil
	case f.Blob == "":
		return "untracked", nil
	case f.Archive.SizeBytes != h.Files[f.Name].Size:
		return "differs", nil
	}
	id, err := r.blobID(r.running, h, *f.Archive)
	switch {
	case refusal.From(err).Code == refusal.Changing:
		return "changing", nil
	case err != nil:
		return "", err
	case id != f.Blob:
		return "differs", nil
	}
	return "same", nil
}

// blobID returns the ID that the store would give a file in the folder.
func (r *Reader) blobID(ctx context.Context, h *store.History, a openapi.Archive) (string, error) {
	if id := r.blobIDs.get(a); len(id) == len(h.Head) { // else it is unknown, or of another hash function
		return id, nil
	}
	f, err := r.openInFolder(a.Name, a.Version)
	if err != nil {
		return "", err
	}
	defer f.close()
	sum := h.NewBlobHash(a.SizeBytes)
	err = f.stream(ctx, func(data io.Reader) error {
		_, err := io.Copy(sum, data)
		return err
	})
	switch {
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case r.changed(a):
		return "", errChanging(a.Name)
	case err != nil:
		return "", refusal.NotConfigured.Wrap(err, "the disk cannot read %s, so the folder cannot be compared with the store", a.Name)
	}
	id := hex.EncodeToString(sum.Sum(nil))
	r.blobIDs.put(a, id)
	return id, nil
}

// A blobIDCache remembers the blob ID of each file in the folder until the file changes.
type blobIDCache struct {
	mu  sync.Mutex
	ids map[string]versionedID // by name
}

type versionedID struct{ version, id string }

func (c *blobIDCache) get(a openapi.Archive) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.ids[a.Name]; known.version == a.Version {
		return known.id
	}
	return ""
}

func (c *blobIDCache) put(a openapi.Archive, id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// File times are coarse, so a fresh file could change again and keep its version.
	if time.Since(a.ModifiedAt).Abs() < settleTime {
		delete(c.ids, a.Name)
		return
	}
	c.ids[a.Name] = versionedID{a.Version, id}
}

func (c *blobIDCache) drop(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.ids, name)
}

func (c *blobIDCache) keepOnly(archives map[string]openapi.Archive) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.ids, func(name string, known versionedID) bool { return archives[name].Version != known.version })
}
