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
	"github-backup-mcp/upstream/sidecar/internal/store"
)

const (
	maxHeaderBytes  = 16 << 20
	maxRefsSent     = 1000
	maxRefBytesSent = 1 << 20
)

// A bundleHeader is the text before a bundle's pack; see gitformat-bundle(5).
type bundleHeader struct {
	objectFormat string
	packHash     hash.Hash
	partial      bool // it has prerequisites or a filter
	size         int64

	firstRefs []openapi.ArchiveRef
	totalRefs int
	head      openapi.ArchiveRef // the ref that was asked for, or else the default branch
	headRank  int
}

// readBundleHeader leaves r at the first byte of the pack. It writes the object
// ID of each ref to tips, one to a line.
func readBundleHeader(f *file, r *bufio.Reader, tips io.Writer) (*bundleHeader, error) {
	h := &bundleHeader{objectFormat: "sha1", packHash: sha1.New()}
	rank := refRanking(f.ref)
	for {
		raw, err := r.ReadSlice('\n')
		line, first := strings.TrimSuffix(string(raw), "\n"), h.size == 0
		h.size += int64(len(raw))
		id, name, _ := strings.Cut(line, " ")
		switch {
		case f.SizeBytes == 0:
			return nil, f.errDamaged("the file is empty", nil)
		case first && line != "# v2 git bundle" && line != "# v3 git bundle":
			return nil, f.errDamaged("it is not a git bundle", err)
		case err != nil:
			return nil, f.errDamaged("its list of refs is cut short", err)
		case h.size > maxHeaderBytes:
			return nil, refusal.TooLarge.New("%s has more than %d MiB of refs, which is the limit; check it on its host", f.Name, maxHeaderBytes>>20)
		case first || line == "@object-format=sha1":
		case line == "@object-format=sha256":
			h.objectFormat, h.packHash = "sha256", sha256.New()
		case strings.HasPrefix(line, "@filter=") || strings.HasPrefix(id, "-") && h.isObjectID(id[1:]):
			h.partial = true
		case h.isObjectID(id) && name != "":
			h.addRef(openapi.ArchiveRef{Name: name, ObjectID: id}, rank(name))
			if _, err := io.WriteString(tips, id+"\n"); err != nil {
				return nil, err
			}
		case line != "" || h.totalRefs == 0:
			return nil, f.errDamaged("its list of refs is invalid", nil)
		case h.headRank == 0:
			return nil, refusal.NotFound.New("%s has no ref %.200q; verifying it without one lists its refs", f.Name, f.ref)
		default:
			return h, nil
		}
	}
}

func (h *bundleHeader) isObjectID(s string) bool {
	return len(s) == 2*h.packHash.Size() && store.IsID(s)
}

func (h *bundleHeader) addRef(ref openapi.ArchiveRef, rank int) {
	h.totalRefs++
	if len(h.firstRefs) < maxRefsSent && h.size <= maxRefBytesSent {
		h.firstRefs = append(h.firstRefs, ref)
	}
	if rank > h.headRank {
		h.head, h.headRank = ref, rank
	}
}

// refRanking returns a function that says how well a ref's name fits the one
// wanted, from 0 for not at all. Short names are tried in git's own order. If
// none is wanted, the best is HEAD, then main, master, any branch and any ref.
func refRanking(wanted string) func(name string) int {
	if wanted != "" {
		worstFirst := []string{"refs/remotes/" + wanted, "refs/heads/" + wanted, "refs/tags/" + wanted, "refs/" + wanted, wanted}
		return func(name string) int { return 1 + slices.Index(worstFirst, name) }
	}
	worstFirst := []string{"refs/heads/master", "refs/heads/main", "HEAD"}
	return func(name string) int {
		if name != "HEAD" && !strings.HasPrefix(name, "refs/heads/") {
			return 1
		}
		return 3 + slices.Index(worstFirst, name)
	}
}

// checkBundle reads a whole bundle, and compares its pack with the checksum that
// ends it. That finds a cut or a flipped bit without unpacking anything.
func checkBundle(f *file, r *bufio.Reader) (*bundleHeader, error) {
	h, err := readBundleHeader(f, r, io.Discard)
	if err != nil {
		return nil, err
	}
	trailer := make([]byte, h.packHash.Size())
	_, err = io.CopyN(h.packHash, r, f.SizeBytes-h.size-int64(len(trailer)))
	if err == nil {
		_, err = io.ReadFull(r, trailer)
	}
	if err == nil && !bytes.Equal(trailer, h.packHash.Sum(nil)) {
		err = errors.New("wrong pack trailer")
	}
	if err != nil {
		return nil, f.errDamaged("its pack does not match its checksum, so it is cut short, altered or followed by other data", err)
	}
	return h, nil
}
