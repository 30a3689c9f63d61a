package archive

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github-backup-mcp/upstream/sidecar/internal/refusal"
)

// walkBundle is walk for the tree of a bundle's chosen ref.
func (r *Reader) walkBundle(ctx context.Context, f *file, visit func(*member) error) (*summary, error) {
	var s *summary
	err := r.unpacked(ctx, f, func(b bundleRepo) (err error) {
		s, err = b.walk(ctx, f, visit)
		return err
	})
	return s, err
}

func (b bundleRepo) walk(ctx context.Context, f *file, visit func(*member) error) (*summary, error) {
	s := &summary{ref: b.header.head.Name}
	return s, b.withBlobs(ctx, func(blobs blobReader) error {
		return b.listTree(ctx, f, func(m *member) error {
			if m.mayBeLFSPointer() {
				content, err := blobs.read(m.objectID, m.size)
				if err != nil {
					return err
				}
				m.lfsSize = lfsSize(content)
			}
			s.add(m)
			return visit(m)
		})
	})
}

func (b bundleRepo) listTree(ctx context.Context, f *file, visit func(*member) error) error {
	err := b.Run(ctx, nil, func(out io.Reader) error {
		records := bufio.NewReaderSize(out, bufferBytes)
		for position := int32(1); ; position++ {
			record, err := records.ReadSlice(0)
			switch {
			case err == io.EOF: //nolint:errorlint // only a bare EOF is a clean end
				return nil
			case errors.Is(err, bufio.ErrBufferFull):
				return refusal.TooLarge.New("%s has a path over the limit of %d KiB; restore the archive to read it", f.Name, bufferBytes>>10)
			case err != nil:
				return err
			}
			m, err := parseTreeRecord(string(record), position)
			if err == nil && m.path != "" {
				err = visit(m)
			}
			if err != nil {
				return err
			}
		}
	}, "ls-tree", "-r", "-t", "-l", "-z", b.header.head.ObjectID)
	if err != nil && strings.Contains(err.Error(), "not a tree object") { // a tag may name a lone blob
		if f.ref != "" {
			return refusal.NotFound.Wrap(err, "the ref %q of %s leads to no files", f.ref, f.Name)
		}
		return refusal.NotFound.Wrap(err, "%s has no branch, and its first ref leads to no files", f.Name)
	}
	return err
}

// kindOfMode goes by the first three digits of a git mode.
var kindOfMode = map[string]kind{"040": kindDirectory, "100": kindFile, "120": kindSymlink, "160": kindSubmodule}

// parseTreeRecord reads a record of ls-tree: "mode type object size\tpath\x00".
func parseTreeRecord(record string, position int32) (*member, error) {
	about, name, _ := strings.Cut(strings.TrimSuffix(record, "\x00"), "\t")
	fields := strings.Fields(about)
	if len(fields) != 4 || len(fields[0]) != 6 {
		return nil, fmt.Errorf("unexpected record %q", about)
	}
	m := &member{name: name, position: position, kind: kindOfMode[fields[0][:3]], objectID: fields[2], lfsSize: notLFS}
	m.path, m.escaped = cleanName(name)
	m.mode, _ = strconv.ParseInt(fields[0][3:], 8, 64) // git prints it in octal
	m.size, _ = strconv.ParseInt(fields[3], 10, 64)    // "-" for all but blobs
	return m, nil
}

// A blobReader reads many blobs through one `git cat-file --batch`.
type blobReader struct {
	requests io.Writer
	answers  *bufio.Reader
}

func (b bundleRepo) withBlobs(ctx context.Context, use func(blobReader) error) error {
	stdin, requests, err := os.Pipe()
	if err != nil {
		return err
	}
	defer stdin.Close()
	defer requests.Close()
	return b.Run(ctx, stdin, func(answers io.Reader) error {
		defer requests.Close()
		return use(blobReader{requests, bufio.NewReader(answers)})
	}, "cat-file", "--batch")
}

// read returns a blob. Git sends a line about it, its bytes and a newline.
func (b blobReader) read(id string, size int64) ([]byte, error) {
	if _, err := io.WriteString(b.requests, id+"\n"); err != nil {
		return nil, err
	}
	about, err := b.answers.ReadString('\n')
	if err != nil || !strings.HasPrefix(about, id+" blob ") {
		return nil, cmp.Or(err, fmt.Errorf("unexpected answer %q", about))
	}
	content := make([]byte, size+1)
	_, err = io.ReadFull(b.answers, content)
	return content[:size], err
}
