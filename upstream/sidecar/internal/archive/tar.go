package archive

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github-backup-mcp/upstream/sidecar/internal/refusal"
)

const bufferBytes = 128 << 10

// walkTar is walk for the tar.gz in data. It checks all of data.
func (r *Reader) walkTar(ctx context.Context, f *file, data io.Reader, visit func(*member) error) (*summary, error) {
	stream, stop := r.newTarStream(data, f.SizeBytes)
	defer stop()
	members := &tarReader{stream: stream, tar: tar.NewReader(stream), maxHeaders: r.limits.entries}
	w := tarWalk{top: topFolderFinder{stem: stemOf(f.Name)}, submodules: newSubmoduleFinder()}
	for {
		m, err := members.next()
		if err == io.EOF { //nolint:errorlint // only a bare EOF is a clean end
			return w.finish(members.unfinished), nil
		}
		if err == nil {
			err = w.add(m)
		}
		if err != nil {
			return nil, f.tarError(err)
		}
		// The holes of sparse files take time, yet read nothing from the disk.
		if err := cmp.Or(ctx.Err(), visit(m)); err != nil {
			if members.readErr != nil {
				return nil, f.tarError(members.readErr)
			}
			return nil, err
		}
	}
}

// A tarWalk gathers the summary of a tar.gz.
type tarWalk struct {
	summary    summary
	top        topFolderFinder
	submodules *submoduleFinder
	attributes bool // the member ._name was seen beside the top folder
	small      [maxLFSPointerBytes]byte
}

// add takes note of m, and sets its lfsSize. Its content can still be read afterwards.
func (w *tarWalk) add(m *member) error {
	w.top.add(m)
	w.submodules.add(m)
	w.attributes = w.attributes || m.kind == kindFile && strings.HasPrefix(m.path, "._") && m.path[2:] == w.top.candidate
	dir, base := path.Split(m.path)
	dir = strings.TrimSuffix(dir, "/")
	var start []byte
	var err error
	switch {
	case m.kind == kindFile && base == ".gitmodules" && (dir == "" || dir == w.top.candidate):
		start, err = io.ReadAll(io.LimitReader(m.content, maxGitmodulesBytes))
		w.submodules.gitmodules[dir] = string(start)
	case m.mayBeLFSPointer():
		start = w.small[:m.size]
		_, err = io.ReadFull(m.content, start)
		m.lfsSize = lfsSize(start)
	}
	if start != nil {
		m.content = io.MultiReader(bytes.NewReader(start), m.content)
	}
	w.summary.add(m)
	return err
}

func (w *tarWalk) finish(unfinished bool) *summary {
	s := w.summary
	s.topFolder, s.unfinished = w.top.folder(), unfinished
	if s.topFolder != "" {
		for i, p := range s.lfsPointers.first {
			s.lfsPointers.first[i] = strings.TrimPrefix(p, s.topFolder+"/")
		}
		if w.attributes {
			s.files--
		}
	}
	s.submoduleFolders, s.submodulesUnknown = w.submodules.find(s.topFolder)
	for _, p := range s.submoduleFolders {
		s.submodules.add(p)
	}
	return &s
}

// readMember stops at the member, short of the gzip trailer. The index's CRC
// takes the trailer's place, since a disk can rot without the version changing.
func (r *Reader) readMember(ctx context.Context, f *file, e entry) ([]byte, error) {
	content := make([]byte, e.size)
	_, err := r.walk(ctx, f, func(m *member) error {
		if m.position != e.contentAt {
			return nil
		}
		_, err := io.ReadFull(m.content, content)
		return cmp.Or(err, fs.SkipAll)
	})
	if err != nil && !errors.Is(err, fs.SkipAll) {
		return nil, err
	}
	if crc32.ChecksumIEEE(content) != e.crc {
		return nil, f.tarError(gzip.ErrChecksum)
	}
	return content, nil
}

// tarError explains why a tar.gz could not be read.
func (f *file) tarError(err error) error {
	how := "its compressed data cannot be decoded"
	switch {
	case errors.As(err, new(*refusal.Error)):
		return err
	case f.SizeBytes == 0:
		how = "the file is empty"
	case errors.Is(err, io.ErrUnexpectedEOF):
		how = "it is cut short"
	case errors.Is(err, gzip.ErrHeader):
		how = "it is not a gzip file"
	case errors.Is(err, gzip.ErrChecksum):
		how = "its data does not match the checksum in the gzip trailer"
	case errors.Is(err, tar.ErrHeader) || errors.Is(err, tar.ErrFieldTooLong):
		how = "a tar header is invalid"
	case errors.Is(err, errTrailing) || errors.Is(err, errNoMembers):
		how = err.Error()
	case errors.As(err, new(*fs.PathError)):
		how = "the disk cannot read it"
	}
	return f.errDamaged(how, err)
}
