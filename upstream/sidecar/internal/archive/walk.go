package archive

import (
	"context"
	"io"
	"net/url"
	"strings"
	"unicode/utf8"

	"github-backup-mcp/upstream/sidecar/internal/store"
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

// A member is one entry of an archive, in either format. It is valid only while it is visited.
type member struct {
	name     string // as the archive has it
	path     string // as callers ask for it, but still with any top folder
	escaped  bool   // path has %XX where name has other bytes
	position int32  // in the archive
	kind     kind
	mode     int64 // the permission bits
	size     int64
	lfsSize  int64 // of the content that an LFS pointer stands for, or notLFS

	link     string    // in a tar.gz: a symbolic link's target, or the path of a hard link's
	content  io.Reader // in a tar.gz: a file's bytes
	objectID string    // in a bundle
}

// walk visits each member of an archive in the archive's own order, and then
// returns what can be known only at the end, such as the top folder. An error
// from visit ends the walk and is returned.
func (r *Reader) walk(ctx context.Context, f *file, visit func(*member) error) (*summary, error) {
	if f.Format == store.FormatBundle {
		return r.walkBundle(ctx, f, visit)
	}
	var s *summary
	err := f.stream(ctx, func(data io.Reader) (err error) {
		s, err = r.walkTar(ctx, f, data, visit)
		return err
	})
	return s, err
}

// cleanName turns a member's name into a path that openapi.CleanFilePath leaves
// as it is. Different names give different paths.
func cleanName(name string) (path string, escaped bool) {
	parts := make([]string, 0, 16)
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || part == "." {
			continue
		}
		if needsEscape(part) {
			part, escaped = escape(part), true
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, "/"), escaped
}

// needsEscape reports whether no caller could ask for this part of a path, or
// it reads like the escaped form of such a part: "caf%E9" stands for the name
// with the byte E9, so the name with that text becomes "caf%25E9".
func needsEscape(part string) bool {
	const longestFileName = 255
	switch {
	case part == ".." || strings.Contains(part, `\`) || !utf8.ValidString(part):
		return true
	case !strings.Contains(part, "%"):
		return false
	case len(part) > longestFileName: // bounds the recursion
		return true
	}
	plain, err := url.PathUnescape(part)
	return err == nil && escape(plain) == part && needsEscape(plain)
}

func escape(part string) string {
	if part == ".." {
		return "%2E%2E"
	}
	return url.PathEscape(part)
}
