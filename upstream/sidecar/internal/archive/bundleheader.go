package archive

import (
	"bufio"
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"hash"
	"io"
	"slices"
	"strings"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
)

const maxHeaderBytes = 16 << 20

// A bundleHeader is the text before a bundle's pack; see gitformat-bundle(5).
type bundleHeader struct {
	objectFormat string
	packHash     hash.Hash
	partial      bool // it has prerequisites or a filter
	refs         []openapi.ArchiveRef
	size         int64
}

// readBundleHeader leaves r at the first byte of the pack.
func readBundleHeader(f *file, r *bufio.Reader) (*bundleHeader, error) {
	h := &bundleHeader{objectFormat: "sha1", packHash: sha1.New()}
	for {
		raw, err := r.ReadSlice('\n')
		line, first := strings.TrimSuffix(string(raw), "\n"), h.size == 0
		h.size += int64(len(raw))
		id, name, _ := strings.Cut(line, " ")
		switch {
		case f.SizeBytes == 0:
			return nil, errDamaged(f.Name, "the file is empty", nil)
		case first && line != "# v2 git bundle" && line != "# v3 git bundle":
			return nil, errDamaged(f.Name, "it is not a git bundle", err)
		case err != nil:
			return nil, errDamaged(f.Name, "its list of refs is cut short", err)
		case h.size > maxHeaderBytes:
			return nil, refusal.TooLarge.New("%s has more than %d MiB of refs, which is the limit; check it on its host", f.Name, maxHeaderBytes>>20)
		case first || line == "@object-format=sha1":
		case line == "@object-format=sha256":
			h.objectFormat, h.packHash = "sha256", sha256.New()
		case strings.HasPrefix(line, "@filter=") || strings.HasPrefix(id, "-") && h.isObjectID(id[1:]):
			h.partial = true
		case h.isObjectID(id) && name != "":
			h.refs = append(h.refs, openapi.ArchiveRef{Name: name, ObjectID: id})
		case line == "" && len(h.refs) > 0:
			return h, nil
		default:
			return nil, errDamaged(f.Name, "its list of refs is invalid", nil)
		}
	}
}

func (h *bundleHeader) isObjectID(s string) bool {
	return len(s) == 2*h.packHash.Size() && strings.Trim(s, "0123456789abcdef") == ""
}

// defaultBranch returns HEAD, else main, master, the first branch or the first ref.
func (h *bundleHeader) defaultBranch() openapi.ArchiveRef {
	for _, name := range []string{"HEAD", "refs/heads/main", "refs/heads/master"} {
		if i := slices.IndexFunc(h.refs, func(r openapi.ArchiveRef) bool { return r.Name == name }); i >= 0 {
			return h.refs[i]
		}
	}
	return h.refs[max(0, slices.IndexFunc(h.refs, func(r openapi.ArchiveRef) bool { return strings.HasPrefix(r.Name, "refs/heads/") }))]
}

// checkPackTrailer reads the pack from r and compares it with the checksum that
// ends it. That finds a cut or a flipped bit without unpacking anything.
func (h *bundleHeader) checkPackTrailer(f *file, r io.Reader) error {
	trailer := make([]byte, h.packHash.Size())
	_, err := io.CopyN(h.packHash, r, f.SizeBytes-h.size-int64(len(trailer)))
	if err == nil {
		_, err = io.ReadFull(r, trailer)
	}
	if err == nil && !bytes.Equal(trailer, h.packHash.Sum(nil)) {
		err = errors.New("wrong pack trailer")
	}
	if err != nil {
		return errDamaged(f.Name, "its pack is cut short or does not match its checksum", err)
	}
	return nil
}
