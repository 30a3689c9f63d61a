package archive

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"slices"
	"strings"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar/internal/git"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
	"github-backup-mcp/upstream/sidecar/internal/store"
)

// This file gives a restore all of an archive, with names as they are stored.
// These calls are not jobs: a restore may take long, and has its own limits.

// A Member is an entry of a tar.gz. It is valid only while it is visited.
type Member struct {
	Name     string      // as stored, but without "." and empty parts; it may be absolute or hold ".."
	Mode     fs.FileMode // a file, a folder, a symbolic link, or irregular
	HardLink bool
	Link     string // the target of a symbolic link, or the Name of a hard link's
	Size     int64
	Content  io.Reader
}

// Outside reports whether the member's name leads out of the folder that it is unpacked in.
func (m Member) Outside() bool {
	return strings.HasPrefix(m.Name, "/") || slices.Contains(strings.Split(m.Name, "/"), "..")
}

// Contents says what is known of an archive once all of it has been read.
type Contents struct {
	openapi.Archive
	TopFolder   string // the folder that wraps the repository, if any
	Unfinished  bool   // a tar without its end marker
	LFSPointers Paths
	Submodules  Paths
}

// Paths counts paths, and holds the first few.
type Paths struct {
	First []string
	Total int
}

func newContents(f *file, s *summary) Contents {
	return Contents{
		Archive: f.Archive, Unfinished: s.unfinished,
		LFSPointers: Paths{s.lfsPointers.first, s.lfsPointers.total},
		Submodules:  Paths{s.submodules.first, s.submodules.total},
	}
}

// Describe returns an archive's size and time, without reading it.
func (r *Reader) Describe(t Target) (openapi.Archive, error) {
	f, err := r.open(t)
	if err != nil {
		return openapi.Archive{}, err
	}
	f.close()
	return f.Archive, nil
}

// Holds reports whether a file in the folder has the bytes of a committed version.
func (r *Reader) Holds(ctx context.Context, h *store.History, a openapi.Archive, v store.Change) (bool, error) {
	if a.SizeBytes != v.Size || v.Missing {
		return false, nil
	}
	id, err := r.blobID(ctx, h, a)
	return id == v.Blob, err
}

// ShareMemory lets a restore use the memory of the one large index. The restore
// tells grow how much it holds, and waits there for its turn. It must call release.
func (r *Reader) ShareMemory(ctx context.Context) (grow func(bytes int) error, release func()) {
	held := false
	grow = func(bytes int) error {
		if bytes <= r.limits.smallIndexBytes {
			return nil
		}
		if !held && r.largeIndex.Acquire(ctx, 1) != nil {
			return context.Cause(ctx)
		}
		held = true
		r.indexes.makeRoom(bytes)
		return nil
	}
	return grow, func() {
		if held {
			r.largeIndex.Release(1)
		}
	}
}

// Extract visits each member of a tar.gz. Damage may show only at the end, so
// nothing that was visited can be trusted if it fails.
func (r *Reader) Extract(ctx context.Context, t Target, visit func(Member) error) (c Contents, err error) {
	err = r.attempt(ctx, t, func(ctx context.Context, f *file) error {
		top := topFolderFinder{stem: stemOf(f.Name)}
		s, err := r.walk(ctx, f, func(m *member) error {
			stored := m.asStored()
			if !stored.Outside() {
				top.add(m)
			}
			return visit(stored)
		})
		if err == nil {
			c = newContents(f, s)
			c.TopFolder = storedName(top.folder())
		}
		return err
	})
	return c, err
}

func (m *member) asStored() Member {
	out := Member{Name: storedName(m.path), Mode: fs.FileMode(m.mode), Link: m.link, Size: m.size, Content: m.content}
	if strings.HasPrefix(m.name, "/") {
		out.Name = "/" + out.Name
	}
	switch m.kind {
	case kindFile:
	case kindHardlink:
		out.HardLink, out.Link = true, storedName(m.link)
	case kindDirectory:
		out.Mode |= fs.ModeDir
	case kindSymlink:
		out.Mode |= fs.ModeSymlink
	default:
		out.Mode |= fs.ModeIrregular
	}
	return out
}

// storedName undoes the escapes of cleanName.
func storedName(path string) string {
	if !strings.Contains(path, "%") {
		return path
	}
	parts := strings.Split(path, "/")
	for i, part := range parts {
		if plain, err := url.PathUnescape(part); err == nil && escape(plain) == part && needsEscape(plain) {
			parts[i] = plain
		}
	}
	return strings.Join(parts, "/")
}

// A Bundle is a bundle whose objects have been unpacked.
type Bundle struct {
	Contents     // at Head
	ObjectFormat string
	Head         openapi.ArchiveRef // HEAD, or else the most likely default branch
}

// Unbundle makes a bare repository of a bundle's objects. It sets no refs, but
// passes each to visit.
func (r *Reader) Unbundle(ctx context.Context, t Target, repo git.Runner, visit func(openapi.ArchiveRef) error) (out Bundle, err error) {
	err = r.attempt(ctx, t, func(ctx context.Context, f *file) error {
		h, err := f.header(ctx)
		if err != nil {
			return err
		}
		if h.partial {
			return refusal.Invalid.New("%s is an incremental or filtered bundle, which cannot restore the repository alone; fetch it into a clone that has the rest", f.Name)
		}
		b := bundleRepo{repo, h}
		if err := b.unbundle(ctx, f); err != nil {
			return err
		}
		s, err := b.walk(ctx, f, func(*member) error { return nil })
		if err != nil {
			return err
		}
		out = Bundle{newContents(f, s), h.objectFormat, h.head}
		return f.visitRefs(ctx, h, visit)
	})
	return out, err
}

// visitRefs visits the refs in a header that has been checked.
func (f *file) visitRefs(ctx context.Context, h *bundleHeader, visit func(openapi.ArchiveRef) error) error {
	err := f.stream(ctx, func(data io.Reader) error {
		lines := bufio.NewScanner(io.LimitReader(data, h.size))
		lines.Buffer(nil, 2*bufferBytes)
		for lines.Scan() {
			if id, name, _ := strings.Cut(lines.Text(), " "); h.isObjectID(id) {
				if err := visit(openapi.ArchiveRef{Name: name, ObjectID: id}); err != nil {
					return err
				}
			}
		}
		return cmp.Or(lines.Err(), fs.SkipAll)
	})
	if errors.Is(err, fs.SkipAll) {
		return nil
	}
	return err
}
