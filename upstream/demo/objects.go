package demo

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"crypto/sha1"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"
)

// The name and address on every commit.
const committerName, committerEmail = "Sample", "sample@example.com"

// objectType is a git object's type, numbered as in a pack.
type objectType byte

const (
	commitObject objectType = 1
	treeObject   objectType = 2
	blobObject   objectType = 3
)

func (t objectType) String() string {
	return [...]string{commitObject: "commit", treeObject: "tree", blobObject: "blob"}[t]
}

type object struct {
	typ  objectType
	data []byte
}

func (o object) id() string {
	h := sha1.New()
	fmt.Fprintf(h, "%s %d\x00", o.typ, len(o.data))
	h.Write(o.data)
	return hex.EncodeToString(h.Sum(nil))
}

// objectSet builds git objects in memory, since a git process for each would
// make the demo slow to start. Its zero value is empty and ready to use.
type objectSet struct {
	objects []object
	ids     map[string]bool
}

// add adds an object, unless the set has it, and returns its id.
func (s *objectSet) add(typ objectType, data []byte) string {
	o := object{typ, data}
	id := o.id()
	if s.ids == nil {
		s.ids = map[string]bool{}
	}
	if !s.ids[id] {
		s.ids[id] = true
		s.objects = append(s.objects, o)
	}
	return id
}

type treeEntry struct {
	mode     FileMode
	name, id string
}

// sortKey is the name as git sorts it.
func (e treeEntry) sortKey() string {
	if e.mode == modeTree {
		return e.name + "/"
	}
	return e.name
}

func (s *objectSet) addTree(entries []treeEntry) string {
	slices.SortFunc(entries, func(a, b treeEntry) int { return cmp.Compare(a.sortKey(), b.sortKey()) })
	var data []byte
	for _, e := range entries {
		data = fmt.Appendf(data, "%o %s\x00", e.mode, e.name)
		data, _ = hex.AppendDecode(data, []byte(e.id)) // every id is computed here, or checked by checkFiles
	}
	return s.add(treeObject, data)
}

// addFiles adds the blobs and trees of files, and returns the top tree's id.
func (s *objectSet) addFiles(files []File) string {
	var entries []treeEntry
	var folders []string
	inFolder := map[string][]File{}
	for _, f := range files {
		name, rest, nested := strings.Cut(f.Path, "/")
		switch {
		case nested:
			if inFolder[name] == nil {
				folders = append(folders, name)
			}
			inFolder[name] = append(inFolder[name], File{rest, f.Content, f.Mode})
		case f.Mode == Submodule:
			entries = append(entries, treeEntry{Submodule, name, f.Content})
		default:
			entries = append(entries, treeEntry{f.mode(), name, s.add(blobObject, []byte(f.Content))})
		}
	}
	for _, name := range folders {
		entries = append(entries, treeEntry{modeTree, name, s.addFiles(inFolder[name])})
	}
	return s.addTree(entries)
}

// addCommit adds a commit. The first commit's parent is empty.
func (s *objectSet) addCommit(tree, parent, subject string, at time.Time) string {
	data := fmt.Appendf(nil, "tree %s\n", tree)
	if parent != "" {
		data = fmt.Appendf(data, "parent %s\n", parent)
	}
	signature := fmt.Sprintf("%s <%s> %d +0000", committerName, committerEmail, at.Unix())
	return s.add(commitObject, fmt.Appendf(data, "author %s\ncommitter %[1]s\n\n%s\n", signature, subject))
}

// pack returns the objects in the format of gitformat-pack(5), uncompressed and without deltas.
func (s *objectSet) pack() []byte {
	const version = 2
	header := binary.BigEndian.AppendUint32([]byte("PACK"), version)
	out := bytes.NewBuffer(binary.BigEndian.AppendUint32(header, uint32(len(s.objects))))
	// The level is valid and a bytes.Buffer takes every write, so nothing here can fail.
	z, _ := zlib.NewWriterLevel(out, zlib.NoCompression)
	for _, o := range s.objects {
		// The first byte has the type and the size's low four bits. The rest of the size is a varint.
		first := byte(o.typ)<<4 | byte(len(o.data)&0x0f)
		if rest := uint64(len(o.data) >> 4); rest > 0 {
			out.Write(binary.AppendUvarint([]byte{first | 0x80}, rest))
		} else {
			out.WriteByte(first)
		}
		z.Reset(out)
		_, _ = z.Write(o.data)
		_ = z.Close()
	}
	sum := sha1.Sum(out.Bytes())
	return append(out.Bytes(), sum[:]...)
}
