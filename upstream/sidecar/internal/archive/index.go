package archive

import (
	"cmp"
	"net/url"
	"slices"
	"sort"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
)

type kind uint8

const (
	kindOther kind = iota
	kindFile
	kindDirectory
	kindSymlink
	kindHardlink
	kindSubmodule
)

func (k kind) String() string {
	return [...]string{"other", "file", "directory", "symlink", "hardlink", "submodule"}[k]
}

// An entry is kept small, since an index may hold some hundred thousand.
type entry struct {
	text     string // the path, then a NUL and the note if there is one
	size     int64
	position int32  // among the archive's members
	crc      uint32 // of a file in a tar.gz that is small enough to read
	kind     kind
	escaped  bool
}

func (e entry) path() string {
	path, _, _ := strings.Cut(e.text, "\x00")
	return path
}

// note is a link's target in a tar.gz, and an object's ID in a bundle.
func (e entry) note() string {
	_, note, _ := strings.Cut(e.text, "\x00")
	return note
}

// An index lists one version of an archive. Once sorted, it never changes.
type index struct {
	archive   openapi.Archive
	ref       string
	topFolder string
	entries   []entry
	bytes     int
	limits    limits
}

// add records the member called name. The root itself is left out.
func (x *index) add(name, note string, e entry) error {
	if e.text, e.escaped = spell(name); e.text == "" {
		return nil
	}
	if note != "" {
		e.text += "\x00" + note
	}
	// A name may be a slice of a much larger header.
	e.text = strings.Clone(e.text)
	x.bytes += len(e.text) + int(unsafe.Sizeof(e))
	if len(x.entries) >= x.limits.entries || x.bytes > x.limits.indexBytes {
		return refusal.TooLarge.New("%s has too many entries to list or read: the limit is %d, or %d MiB for their names; restore the archive to read it",
			x.archive.Name, x.limits.entries, x.limits.indexBytes>>20)
	}
	x.entries = append(x.entries, e)
	return nil
}

// spell turns a member's name into a path that openapi.CleanFilePath leaves as
// it is. A part that no caller could ask for is percent-escaped.
func spell(name string) (path string, escaped bool) {
	parts := make([]string, 0, 16)
	for part := range strings.SplitSeq(name, "/") {
		switch {
		case part == "" || part == ".":
			continue
		case part == "..":
			part, escaped = "%2E%2E", true
		case strings.Contains(part, `\`) || !utf8.ValidString(part):
			part, escaped = url.PathEscape(part), true
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, "/"), escaped
}

// sort orders the entries by path. Of members with one name the last is kept,
// as when tar unpacks them.
func (x *index) sort() {
	slices.SortFunc(x.entries, func(a, b entry) int {
		return cmp.Or(strings.Compare(a.path(), b.path()), cmp.Compare(b.position, a.position))
	})
	x.entries = slices.CompactFunc(x.entries, func(a, b entry) bool { return a.path() == b.path() && a.escaped == b.escaped })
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

func (x *index) page(prefix string, offset, limit int) openapi.ArchiveFiles {
	all := x.under(prefix)
	rest := all[min(offset, len(all)):]
	files := make([]openapi.ArchiveEntry, min(limit, len(rest)))
	for i := range files {
		files[i] = x.describe(rest[i])
	}
	return openapi.ArchiveFiles{Archive: x.archive, Files: files, TotalFiles: len(all), Ref: x.ref, TopFolder: x.topFolder}
}

func (x *index) describe(e entry) openapi.ArchiveEntry {
	out := openapi.ArchiveEntry{Path: e.path(), Type: e.kind.String(), PathEscaped: e.escaped}
	switch {
	case e.kind == kindFile:
		out.SizeBytes = e.size
	case e.kind == kindHardlink:
		out.LinkTarget = strings.TrimPrefix(e.note(), x.topFolder+"/")
	case e.kind == kindSubmodule || x.archive.Format == formatTar:
		out.LinkTarget = e.note()
	}
	return out
}
