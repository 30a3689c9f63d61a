package archive

import (
	"archive/tar"
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"

	"github.com/klauspost/compress/gzip"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
)

const (
	bufferBytes = 128 << 10

	// Package tar has no names for these.
	typeGNUDumpDir = 'D' // a folder, under --listed-incremental
	typeGNULabel   = 'V'
)

var (
	errTrailing  = errors.New("data follows its end")
	errNoMembers = errors.New("it holds no files")
)

func (s *Store) verifyTar(ctx context.Context, f *file) (sum string, err error) {
	hash := sha256.New()
	err = s.walkTar(f, io.TeeReader(f.reader(ctx), hash), func(int32, *tar.Header, io.Reader) error { return nil })
	return hex.EncodeToString(hash.Sum(nil)), err
}

func (s *Store) indexTar(ctx context.Context, f *file, x *index) error {
	crc, buf := crc32.NewIEEE(), make([]byte, 32<<10)
	err := s.walkTar(f, f.reader(ctx), func(position int32, h *tar.Header, content io.Reader) error {
		e, note := entry{position: position}, ""
		switch h.Typeflag {
		case tar.TypeReg, tar.TypeCont, tar.TypeGNUSparse:
			e.kind, e.size = kindFile, h.Size
			if e.size <= openapi.MaxFileBytes {
				crc.Reset()
				if _, err := io.CopyBuffer(crc, content, buf); err != nil {
					return err
				}
				e.crc = crc.Sum32()
			}
		case tar.TypeDir, typeGNUDumpDir:
			e.kind = kindDirectory
		case tar.TypeSymlink:
			e.kind, note = kindSymlink, h.Linkname
		case tar.TypeLink:
			e.kind = kindHardlink
			note, _ = spell(h.Linkname)
			// GNU tar stores a file that it is given twice as a link to itself.
			if self, _ := spell(h.Name); self == note {
				return nil
			}
		}
		// The holes of sparse files take time, yet read nothing from the disk.
		return cmp.Or(ctx.Err(), x.add(h.Name, note, e))
	})
	x.dropTopFolder()
	return err
}

// readMember stops at the member, short of the gzip trailer. The index's CRC
// stands in for that, since a disk can rot without the version changing.
func (s *Store) readMember(ctx context.Context, f *file, e entry) ([]byte, error) {
	content := make([]byte, e.size)
	return content, s.walkTar(f, f.reader(ctx), func(position int32, _ *tar.Header, r io.Reader) error {
		if position != e.position {
			return nil
		}
		if _, err := io.ReadFull(r, content); err != nil {
			return err
		}
		if crc32.ChecksumIEEE(content) != e.crc {
			return gzip.ErrChecksum
		}
		return fs.SkipAll
	})
}

type visitor func(position int32, h *tar.Header, content io.Reader) error

// walkTar visits each member of the tar.gz in r, and checks all of r unless
// visit returns fs.SkipAll.
func (s *Store) walkTar(f *file, r io.Reader, visit visitor) error {
	stream := &gunzip{source: bufio.NewReaderSize(r, bufferBytes), most: s.limits.unpackedBytes}
	err := s.walkMembers(stream, visit)
	how := "its compressed data cannot be decoded"
	switch _, refused := errors.AsType[*refusal.Error](err); {
	case err == nil || refused:
		return err
	case errors.Is(err, fs.SkipAll):
		return nil
	case f.SizeBytes == 0:
		how = "the file is empty"
	case errors.Is(err, io.ErrUnexpectedEOF):
		how = "it is cut short"
	case errors.Is(err, gzip.ErrHeader):
		how = "it is not a gzip file, or other data follows its end"
	case errors.Is(err, gzip.ErrChecksum):
		how = "its data does not match the checksum in the gzip trailer"
	case errors.Is(err, tar.ErrHeader) || errors.Is(err, tar.ErrFieldTooLong):
		how = "a tar header is invalid"
	case errors.Is(err, errTrailing) || errors.Is(err, errNoMembers):
		how = err.Error()
	case errors.As(err, new(*fs.PathError)):
		how = "the disk cannot read it"
	}
	return errDamaged(f.Name, how, err)
}

func (s *Store) walkMembers(stream *gunzip, visit visitor) error {
	members := tar.NewReader(stream)
	for position := int32(0); ; position++ {
		h, err := members.Next()
		switch {
		case err == io.EOF && stream.ended:
			// Package tar forgives a missing end marker, which is all that
			// shows when tar was killed and its gzip finished in good order.
			return io.ErrUnexpectedEOF
		case err == io.EOF && position == 0:
			return errNoMembers
		case err == io.EOF:
			return skipPadding(stream)
		case err != nil:
			return err
		case int(position) >= s.limits.entries:
			return refusal.TooLarge.New("the archive has more than %d entries, which is the limit; check it on its host", s.limits.entries)
		case h.Size > stream.most-stream.unpacked:
			return stream.errTooLarge()
		case h.Typeflag == tar.TypeXGlobalHeader || h.Typeflag == typeGNULabel: // notes, such as git archive's commit
			continue
		}
		if err := visit(position, h, members); err != nil {
			return err
		}
	}
}
