package archive

import (
	"io"
	"path"
	"slices"
	"strings"

	"github-backup-mcp/openapi"
)

// GitHub's answer for a tree ends at 7 MB, which is fewer files than this.
const (
	maxBlobFiles       = 50_000
	maxBlobPathBytes   = 4 << 20
	maxAttributesBytes = 256 << 10
	maxReencodedGlobs  = 1000
)

// A blobLister gathers the blob IDs of an archive's members while they are walked.
type blobLister struct {
	hasher    blobHasher
	files     []openapi.FileBlob
	byPath    map[string]int
	pathBytes int
	tooMany   bool
	usesLFS   bool
	reencoded []string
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

func (l *blobLister) blobOf(m *member) (blob openapi.FileBlob, err error) {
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
		l.addAttributes(path.Dir(m.path), text.String())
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

// addAttributes notes the conversions that a file's own bytes do not show.
func (l *blobLister) addAttributes(dir, text string) {
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		if len(fields) < 2 || strings.HasPrefix(fields[0], "#") {
			continue
		}
		l.usesLFS = l.usesLFS || slices.Contains(fields[1:], "filter=lfs")
		if strings.Contains(line, "working-tree-encoding=") && len(l.reencoded) < maxReencodedGlobs && len(fields[0]) <= maxPathBytes {
			glob := fields[0]
			if !strings.Contains(glob, "/") { // such a pattern matches at any depth
				glob = "**/" + glob
			}
			l.reencoded = append(l.reencoded, path.Join(dir, glob))
		}
	}
}

// list returns the files below the top folder, which may be empty.
func (l *blobLister) list(topFolder string) *openapi.BlobList {
	prefix := strings.TrimPrefix(topFolder+"/", "/")
	list := &openapi.BlobList{Files: l.files[:0], TooMany: l.tooMany}
	if list.Files == nil {
		list.Files = []openapi.FileBlob{}
	}
	for _, blob := range l.files {
		var inside bool
		if blob.Path, inside = strings.CutPrefix(blob.Path, prefix); !inside {
			continue
		}
		if !l.usesLFS {
			blob.LFSPointer = ""
		}
		list.Files = append(list.Files, blob)
	}
	for _, glob := range l.reencoded {
		list.Reencoded = append(list.Reencoded, strings.TrimPrefix(glob, prefix))
	}
	return list
}
