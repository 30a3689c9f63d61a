package archive

import (
	"context"
	"crypto/sha1"
	"encoding/hex"
	"io"
	"slices"
	"strings"
	"unsafe"

	"github-backup-mcp/upstream/sidecar/internal/refusal"
)

// A manifest is an index without folders that also knows each entry's content.
type manifest struct {
	index
	contents []contentID // by position
}

// A contentID is what git records of a file or a link.
type contentID struct {
	blob       [sha1.Size]byte
	executable bool
}

// readManifest reads an archive to its end. The caller holds largeIndex, and
// already has a manifest of usedBytes.
func (r *Reader) readManifest(ctx context.Context, t Target, usedBytes int) (*manifest, error) {
	x := &manifest{index: index{lfsSizes: map[int32]int64{}}}
	buf := make([]byte, 32<<10)
	err := r.job(ctx, t, func(ctx context.Context, f *file) (err error) {
		x.summary, err = r.walkContent(ctx, f, func(m *member) error {
			if err := x.addContent(m, buf); err != nil {
				return err
			}
			if len(x.entries) > r.limits.entries || x.bytes > r.limits.indexBytes/2 {
				return refusal.TooLarge.New("%s has too many entries to compare: the limit is %d MiB for their names; restore both versions to compare them", f.Name, r.limits.indexBytes>>21)
			}
			r.indexes.makeRoom(usedBytes + x.bytes)
			return nil
		})
		return err
	}, func() {})
	if err != nil {
		return nil, err
	}
	x.finish()
	x.entries = slices.DeleteFunc(x.entries, func(e entry) bool { return e.kind == kindDirectory })
	return x, nil
}

func (x *manifest) addContent(m *member, buf []byte) (err error) {
	id := contentID{executable: m.kind == kindFile && m.mode&0o100 != 0}
	if m.kind == kindFile || m.kind == kindSymlink {
		id.blob, err = blobSHA1(m, buf)
		m.objectID, m.link = "", "" // the index need not hold them too
	}
	for len(x.contents) <= int(m.position) {
		x.contents = append(x.contents, id)
		x.bytes += int(unsafe.Sizeof(id))
	}
	x.add(m, 0)
	return err
}

// blobSHA1 returns the ID that a SHA-1 repository gives a file or a link,
// whichever hash the archive itself uses.
func blobSHA1(m *member, buf []byte) (id [sha1.Size]byte, err error) {
	if len(m.objectID) == 2*sha1.Size {
		_, err = hex.Decode(id[:], []byte(m.objectID))
		return id, err
	}
	content, size := m.content, m.size
	if m.kind == kindSymlink && m.objectID == "" {
		content, size = strings.NewReader(m.link), int64(len(m.link))
	}
	sum := newBlobHash(size)
	_, err = io.CopyBuffer(sum, content, buf)
	sum.Sum(id[:0])
	return id, err
}
