package tools

import (
	"bytes"
	"context"
	"io"
	"runtime"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github-backup-mcp/gateway/internal/prose"
	"github-backup-mcp/gateway/internal/tool"
	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/errcode"
)

// fileText is one member of an archive, with its text redacted. It never changes.
type fileText struct {
	entry      openapi.ArchiveEntry
	ref        string
	doubts     []string // that the archive is whole
	binary     bool
	replaced   int // bytes that could not be decoded
	text       string
	redactions int
}

func (f *fileText) isText() bool { return f.entry.Type == "file" && !f.binary }

// largeFileBytes is the size above which files are read one at a time. A file
// is in memory about four times over while it is decoded and redacted.
const largeFileBytes = 256 << 10

// sizeOf returns 0 for a path that the archive lacks. Reading it says so better.
func (s *set) sizeOf(ctx context.Context, a openapi.Archive, ref, path string) (int64, error) {
	listing, err := s.Sidecar.AtRef(ref).Files(ctx, a, path, 0, 1) // path sorts before all else that begins with it
	if err != nil || len(listing.Files) == 0 || listing.Files[0].Path != path {
		return 0, err
	}
	return listing.Files[0].SizeBytes, nil
}

// waitForMemory waits until it is this caller's turn to read so many bytes.
func (s *set) waitForMemory(ctx context.Context, size int64) (release func(), err error) {
	if size <= largeFileBytes {
		return func() {}, nil
	}
	if err := s.largeReads.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	return func() {
		runtime.GC() // or the next file's copies pile up on this one's
		s.largeReads.Release(1)
	}, nil
}

// readText redacts the file as a whole, so that no secret hides across two pages.
func (s *set) readText(ctx context.Context, a openapi.Archive, ref, path string) (*fileText, error) {
	file, err := s.Sidecar.AtRef(ref).File(ctx, a, path)
	if err != nil {
		return nil, err
	}
	f := &fileText{entry: file.Entry, ref: file.Ref, doubts: file.Warnings}
	if f.entry.Type != "file" {
		return f, nil
	}
	if int64(len(file.Content)) != f.entry.SizeBytes {
		return nil, tool.Errorf(errcode.Unavailable, "only %d of the file's %d bytes came back; try again", len(file.Content), f.entry.SizeBytes)
	}
	if len(file.Content) > largeFileBytes {
		runtime.GC() // so that the text takes the place of the answer that it came in
	}
	var decoded strings.Builder
	decoded.Grow(len(file.Content))
	_, err = io.Copy(&decoded, transform.NewReader(bytes.NewReader(file.Content), unicode.BOMOverride(unicode.UTF8.NewDecoder())))
	text := decoded.String()
	if f.binary = err != nil || strings.Contains(text, "\x00"); f.binary {
		return f, nil
	}
	const replacement = string(utf8.RuneError)
	f.replaced = strings.Count(text, replacement) - bytes.Count(file.Content, []byte(replacement))
	f.text, f.redactions = s.secrets.String(text)
	return f, nil
}

// warn says how the text falls short of the file.
func (f *fileText) warn(c *tool.Call) {
	for _, doubt := range f.doubts {
		c.Warn("%s", doubt)
	}
	switch path := f.entry.Path; {
	case f.binary:
		c.Warn("%s is not text, so its content is not shown", path)
	case !f.isText():
		c.Warn("%s is a %s, and has no content", path, f.entry.Type)
	case f.entry.LFSPointer:
		c.Warn("%s is a Git LFS pointer: the archive lacks the %s of content that it stands for", path, prose.Bytes(f.entry.LFSSizeBytes))
	case f.replaced > 0:
		c.Warn("%s is not valid Unicode text, so bytes were replaced by U+FFFD in %s; a restore gives the exact bytes", path, prose.Count(f.replaced, "place"))
	}
}
