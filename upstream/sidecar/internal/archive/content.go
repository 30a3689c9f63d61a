package archive

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github-backup-mcp/upstream/sidecar/internal/store"
)

// walkContent is like walk, but gives the files and symbolic links of a bundle
// content too. Git is asked for a blob only if visit reads it, so in a bundle
// lfsSize is not set.
func (r *Reader) walkContent(ctx context.Context, f *file, visit func(*member) error) (*summary, error) {
	if f.Format != store.FormatBundle {
		return r.walk(ctx, f, visit)
	}
	s := new(summary)
	err := r.unpacked(ctx, f, func(b bundleRepo) error {
		s.ref = b.header.head.Name
		return b.withBlobs(ctx, func(blobs blobReader) error {
			return b.listTree(ctx, f, func(m *member) error {
				blob := &lazyBlob{blobs: blobs, id: m.objectID, size: m.size}
				if m.kind == kindFile || m.kind == kindSymlink {
					m.content = blob
				}
				s.add(m)
				if err := visit(m); err != nil {
					return err
				}
				return blob.finish()
			})
		})
	})
	return s, err
}

// A lazyBlob asks git for a blob when it is first read.
type lazyBlob struct {
	blobs blobReader
	id    string
	size  int64
	rest  *io.LimitedReader // nil until then
}

func (b *lazyBlob) Read(p []byte) (int, error) {
	if b.rest == nil {
		if _, err := io.WriteString(b.blobs.requests, b.id+"\n"); err != nil {
			return 0, err
		}
		about, err := b.blobs.answers.ReadString('\n')
		if err != nil || !strings.HasPrefix(about, b.id+" blob ") {
			return 0, cmp.Or(err, fmt.Errorf("unexpected answer %q", about))
		}
		b.rest = &io.LimitedReader{R: b.blobs.answers, N: b.size}
	}
	return b.rest.Read(p)
}

// finish skips what is left of git's answer, which ends with a newline.
func (b *lazyBlob) finish() error {
	if b.rest == nil {
		return nil
	}
	_, err := b.blobs.answers.Discard(int(b.rest.N) + 1)
	return err
}
