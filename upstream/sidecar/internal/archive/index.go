package archive

import (
	"cmp"
	"context"
	"hash/crc32"
	"io"
	"slices"
	"sort"
	"strings"
	"unsafe"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
	"github-backup-mcp/upstream/sidecar/internal/store"
)

// maxPageBytes bounds the paths in a page. Only very long ones reach it.
const maxPageBytes = 512 << 10

// An entry is kept small, since an index may hold some hundred thousand.
type entry struct {
	text      string // the path, then a NUL and the detail if there is one
	size      int64
	position  int32  // of the member
	contentAt int32  // the position of the member with the content; it differs for a hard link
	crc       uint32 // of a file in a tar.gz that is small enough to read
	kind      kind
	escaped   bool
}

func (e entry) path() string {
	path, _, _ := strings.Cut(e.text, "\x00")
	return path
}

// detail is a link's target in a tar.gz, and an object's ID in a bundle.
func (e entry) detail() string {
	_, detail, _ := strings.Cut(e.text, "\x00")
	return detail
}

// An index lists one version of an archive. Once built, it never changes.
type index struct {
	key      indexKey
	summary  *summary
	entries  []entry         // sorted by path
	lfsSizes map[int32]int64 // by contentAt
	bytes    int
}

// index returns the entries of an archive that has been read to its end. If it
// has to build them, it tells grow their size as it goes.
func (r *Reader) index(ctx context.Context, f *file, grow func(bytes int) error) (*index, error) {
	if x := r.indexes.get(f.key()); x != nil {
		return x, nil
	}
	x := &index{key: f.key(), lfsSizes: map[int32]int64{}}
	crc, buf := crc32.NewIEEE(), make([]byte, 32<<10)
	var err error
	x.summary, err = r.walk(ctx, f, func(m *member) error {
		crc.Reset()
		if m.content != nil && m.kind == kindFile && m.size <= openapi.MaxFileBytes {
			if _, err := io.CopyBuffer(crc, m.content, buf); err != nil {
				return err
			}
		}
		x.add(m, crc.Sum32())
		if len(x.entries) > r.limits.entries || x.bytes > r.limits.indexBytes {
			return refusal.TooLarge.New("%s has too many entries to list or read: the limit is %d, or %d MiB for their names; restore the archive to read it",
				f.Name, r.limits.entries, r.limits.indexBytes>>20)
		}
		return grow(x.bytes)
	})
	if err != nil {
		return nil, err
	}
	x.finish()
	r.indexes.put(x)
	return x, nil
}

func (x *index) add(m *member, crc uint32) {
	e := entry{size: m.size, position: m.position, contentAt: m.position, crc: crc, kind: m.kind, escaped: m.escaped}
	if detail := cmp.Or(m.objectID, m.link); detail != "" {
		e.text = m.path + "\x00" + detail
	} else {
		e.text = strings.Clone(m.path) // it may be a slice of a much larger header
	}
	if m.lfsSize != notLFS {
		x.lfsSizes[m.position] = m.lfsSize
	}
	x.entries = append(x.entries, e)
	x.bytes += len(e.text) + int(unsafe.Sizeof(e))
}

// finish sorts the entries, and applies what the end of the walk showed.
func (x *index) finish() {
	slices.SortFunc(x.entries, func(a, b entry) int { return compareEntry(a, b.path(), b.position) })
	x.resolveHardLinks()
	// Of members with one name the last is kept, as when tar unpacks them.
	x.entries = slices.CompactFunc(x.entries, func(a, b entry) bool { return a.path() == b.path() })
	if top := x.summary.topFolder; top != "" {
		prefix := top + "/"
		x.entries = slices.DeleteFunc(x.entries, func(e entry) bool { return !strings.HasPrefix(e.text, prefix) })
		for i := range x.entries {
			x.entries[i].text = x.entries[i].text[len(prefix):]
		}
	}
	for _, path := range x.summary.submoduleFolders {
		if found := x.under(path); len(found) > 0 && found[0].text == path && found[0].kind == kindDirectory {
			found[0].kind = kindSubmodule
		}
	}
}

// compareEntry orders by path, and then puts later members first.
func compareEntry(e entry, path string, position int32) int {
	return cmp.Or(strings.Compare(e.path(), path), cmp.Compare(position, e.position))
}

// resolveHardLinks makes each hard link stand for the last member before it
// that has the target's path, if that is a file.
func (x *index) resolveHardLinks() {
	var links []*entry
	for i := range x.entries {
		if x.entries[i].kind == kindHardlink {
			links = append(links, &x.entries[i])
		}
	}
	// In this order, a link to a link finds its target resolved.
	slices.SortFunc(links, func(a, b *entry) int { return cmp.Compare(a.position, b.position) })
	for _, link := range links {
		path := link.detail()
		i := sort.Search(len(x.entries), func(i int) bool { return compareEntry(x.entries[i], path, link.position) > 0 })
		if i == len(x.entries) || x.entries[i].path() != path {
			continue
		}
		if target := x.entries[i]; target.kind == kindFile {
			link.kind, link.size, link.contentAt, link.crc = kindFile, target.size, target.contentAt, target.crc
		}
	}
}

// under returns the entries whose paths start with prefix.
func (x *index) under(prefix string) []entry {
	rest := x.entries[sort.Search(len(x.entries), func(i int) bool { return x.entries[i].path() >= prefix }):]
	return rest[:sort.Search(len(rest), func(i int) bool { return !strings.HasPrefix(rest[i].path(), prefix) })]
}

func (x *index) find(path string) (entry, bool) {
	if found := x.under(path); len(found) > 0 && found[0].path() == path {
		return found[0], true
	}
	// A tar file need not have members for its folders.
	return entry{text: path, kind: kindDirectory}, len(x.under(path+"/")) > 0
}

func (x *index) page(a openapi.Archive, prefix string, offset, limit int) openapi.ArchiveFiles {
	all := x.under(prefix)
	rest := all[min(offset, len(all)):]
	rest = rest[:min(limit, len(rest))]
	files, bytes := make([]openapi.ArchiveEntry, 0, len(rest)), 0
	for _, e := range rest {
		files = append(files, x.describe(e))
		bytes += len(e.text)
		if bytes > maxPageBytes {
			break
		}
	}
	s := x.summary
	return openapi.ArchiveFiles{
		Archive: a, Files: files, TotalFiles: len(all), Ref: s.ref, TopFolder: s.topFolder, Warnings: s.warnings(),
		TotalArchiveFiles: new(s.files), TotalLFSPointers: s.lfsPointers.total, TotalSubmodules: s.submodules.total,
	}
}

func (x *index) describe(e entry) openapi.ArchiveEntry {
	out := openapi.ArchiveEntry{Path: e.path(), Type: e.kind.String(), PathEscaped: e.escaped}
	if e.kind == kindFile {
		out.SizeBytes = e.size
		out.LFSSizeBytes, out.LFSPointer = x.lfsSizes[e.contentAt]
	}
	switch {
	case e.kind == kindHardlink || e.kind == kindFile && e.contentAt != e.position:
		out.LinkTarget = strings.TrimPrefix(e.detail(), x.summary.topFolder+"/")
	case e.kind == kindSubmodule || store.FormatOf(x.key.name) == store.FormatTar:
		out.LinkTarget = e.detail()
	}
	return out
}
