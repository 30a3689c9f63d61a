package archive

import (
	"io"
	"path"
	"strings"

	"github-backup-mcp/openapi"
)

// GitHub's answer for a tree ends at 7 MB, which is fewer files than this.
const (
	maxBlobFiles       = 50_000
	maxBlobPathBytes   = 4 << 20
	maxAttributesBytes = 256 << 10
)

// A blobLister gathers the blob IDs of an archive's members while they are walked.
type blobLister struct {
	hasher     blobHasher
	files      []hashedFile
	byPath     map[string]int
	pathBytes  int
	tooMany    bool
	attributes attributes
}

func (l *blobLister) add(m *member) error {
	if l.tooMany || m.kind != kindFile && m.kind != kindSymlink && m.kind != kindHardlink {
		return nil
	}
	if l.pathBytes += len(m.path); len(l.files) == maxBlobFiles || l.pathBytes > maxBlobPathBytes {
		*l = blobLister{tooMany: true}
		return nil
	}
	blob, err := l.blobOf(m)
	if err != nil {
		return err
	}
	blob.Path, blob.PathEscaped, blob.Mode = strings.Clone(m.path), m.escaped, gitMode(m)
	if l.byPath == nil {
		l.byPath = map[string]int{}
	}
	// Of members with one name the last counts, as when tar unpacks them.
	if i, repeated := l.byPath[blob.Path]; repeated {
		l.files[i] = blob
		return nil
	}
	l.byPath[blob.Path], l.files = len(l.files), append(l.files, blob)
	return nil
}

func (l *blobLister) blobOf(m *member) (blob hashedFile, err error) {
	switch {
	case m.objectID != "":
		blob.ID = m.objectID
	case m.kind == kindSymlink:
		blob.ID = blobID([]byte(m.link))
	case m.kind == kindHardlink:
		if i, ok := l.byPath[m.link]; ok {
			blob = l.files[i]
		}
	case path.Base(m.path) == ".gitattributes" && m.size <= maxAttributesBytes:
		var text strings.Builder
		blob, err = l.hasher.hash(io.TeeReader(m.content, &text), m.size)
		l.attributes.add(path.Dir(m.path), text.String())
	default:
		return l.hasher.hash(m.content, m.size)
	}
	return blob, err
}

// gitMode returns the mode that git would record. Git goes by the owner's permission to execute.
func gitMode(m *member) string {
	switch {
	case m.kind == kindSymlink:
		return "120000"
	case m.mode&0o100 != 0:
		return "100755"
	}
	return "100644"
}

// list returns the files below the top folder, which may be empty.
func (l *blobLister) list(topFolder string) *openapi.BlobList {
	prefix := strings.TrimPrefix(topFolder+"/", "/")
	list := &openapi.BlobList{Files: make([]openapi.FileBlob, 0, len(l.files)), TooMany: l.tooMany}
	for _, file := range l.files {
		blob := l.attributes.apply(file)
		var inside bool
		if blob.Path, inside = strings.CutPrefix(blob.Path, prefix); inside {
			list.Files = append(list.Files, blob)
		}
	}
	for _, glob := range l.attributes.reencoded {
		list.Reencoded = append(list.Reencoded, strings.TrimPrefix(glob, prefix))
	}
	return list
}
