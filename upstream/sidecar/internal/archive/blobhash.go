package archive

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"regexp"
	"sync"

	"github-backup-mcp/openapi"
)

// maxConvertBytes is the size of the largest file whose conversions are undone.
// A blob's ID begins with its length, so that needs the whole file in memory.
const maxConvertBytes = 1 << 20

var expandedIdent = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$Id: ([0-9a-f]{40}) \$`) })

// A hashedFile keeps apart what holds only if git may have converted the file's line ends.
type hashedFile struct {
	openapi.FileBlob
	withLF []string // blob IDs
}

// A blobHasher works out which blobs git could have checked out as a file.
type blobHasher struct {
	buffer []byte
}

func (h *blobHasher) hash(content io.Reader, size int64) (blob hashedFile, _ error) {
	if want := int(min(size, maxConvertBytes)); len(h.buffer) < want {
		h.buffer = make([]byte, min(2*want, maxConvertBytes))
	}
	// The SHA-256 is for LFS. The .gitattributes that says whether it is needed may come last.
	id, lfsID := newBlobHash(size), sha256.New()
	var ends lineEnds
	var chunk []byte
	for left := size; left > 0; left -= int64(len(chunk)) {
		chunk = h.buffer[:min(left, maxConvertBytes)]
		if _, err := io.ReadFull(content, chunk); err != nil {
			return blob, err
		}
		id.Write(chunk)
		lfsID.Write(chunk)
		ends.add(chunk)
		if blob.Ident == "" {
			blob.Ident = firstIdent(chunk)
		}
	}
	blob.ID = hex.EncodeToString(id.Sum(nil))
	blob.LFSPointer = blobID(fmt.Appendf(nil, "version https://git-lfs.github.com/spec/v1\noid sha256:%x\nsize %d\n", lfsID.Sum(nil), size))

	allCRLF := ends.crlf > 0 && !ends.bareLF
	if allCRLF {
		blob.MinSize, blob.MaxSize = size-ends.crlf, size-1
	}
	if blob.Ident != "" {
		blob.Size = size
	}
	if size > maxConvertBytes {
		return blob, nil
	}
	forms := [][]byte{chunk}
	if blob.Ident != "" {
		for _, empty := range []string{"$Id$", "$Id: $"} {
			form := expandedIdent().ReplaceAllLiteral(chunk, []byte(empty))
			forms, blob.Unconverted = append(forms, form), append(blob.Unconverted, blobID(form))
		}
	}
	if allCRLF {
		blob.MinSize++ // a blob with no CR at all is among the IDs
		for _, form := range forms {
			blob.withLF = append(blob.withLF, blobID(bytes.ReplaceAll(form, []byte("\r\n"), []byte("\n"))))
		}
	}
	return blob, nil
}

func firstIdent(text []byte) string {
	if start := bytes.Index(text, []byte("$Id: ")); start >= 0 {
		if match := expandedIdent().FindSubmatch(text[start:]); match != nil {
			return string(match[1])
		}
	}
	return ""
}

// lineEnds counts the CRLFs of a file, until it meets an LF without a CR.
type lineEnds struct {
	crlf   int64
	bareLF bool
	last   byte // of the previous chunk
}

func (e *lineEnds) add(chunk []byte) {
	if e.bareLF {
		return
	}
	for line := range bytes.Lines(chunk) {
		end, before := line[len(line)-1], e.last
		if len(line) > 1 {
			before = line[len(line)-2]
		}
		if e.last = end; end != '\n' {
			return
		}
		if e.bareLF = before != '\r'; e.bareLF {
			return
		}
		e.crlf++
	}
}

// newBlobHash returns a hash whose sum, once size bytes are written, is their blob ID on GitHub.
func newBlobHash(size int64) hash.Hash {
	sum := sha1.New()
	fmt.Fprintf(sum, "blob %d\x00", size)
	return sum
}

func blobID(content []byte) string {
	sum := newBlobHash(int64(len(content)))
	sum.Write(content)
	return hex.EncodeToString(sum.Sum(nil))
}
