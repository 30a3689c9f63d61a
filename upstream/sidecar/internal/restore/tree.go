package restore

import (
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github-backup-mcp/upstream/sidecar/internal/archive"
)

// The modes of the entries in a git tree.
const (
	modeFolder     = 0o40000
	modeFile       = 0o100644
	modeExecutable = 0o100755
	modeSymlink    = 0o120000
)

const maxPathBytes = 4096

// About what each thing takes in memory, with its share of the map that holds it.
const (
	entryBytes  = 90
	folderBytes = 450
	objectBytes = 70
)

// A folder holds entries by name.
type folder map[string]entry

type entry struct {
	id       objectID
	mode     uint32
	children folder // nil unless this is a folder
}

// A treeBuilder puts the members of a tar.gz into a pack, and then their trees.
// It makes no file of any member, so no name or link can lead it anywhere.
type treeBuilder struct {
	pack    *packWriter
	root    folder
	memory  int
	refused list

	// Known after write.
	files        int
	emptyFolders list
}

// add takes a member as tar would: of two with one name, the later stays.
func (b *treeBuilder) add(m archive.Member) error {
	if why := whyRefused(m); why != "" {
		b.refuse(m, why)
		return nil
	}
	parent, name := b.parentOf(m.Name, true)
	if parent == nil {
		b.refuse(m, "lies under a file or link")
		return nil
	}
	old := parent[name]
	var e entry
	var err error
	switch {
	case m.Mode.IsDir():
		if old.children == nil {
			b.makeFolder(parent, name)
		}
		return nil
	case len(old.children) > 0:
		b.refuse(m, "has the name of a folder")
		return nil
	case m.HardLink:
		targetParent, targetName := b.parentOf(m.Link, false)
		e = targetParent[targetName]
		if e.mode == 0 || e.mode == modeFolder {
			b.refuse(m, "is a hard link to no earlier file")
			return nil
		}
	case m.Mode&fs.ModeSymlink != 0:
		e.mode = modeSymlink
		e.id, err = b.pack.add(blobObject, []byte(m.Link))
	default:
		e.mode = modeFile
		if m.Mode&0o100 != 0 {
			e.mode = modeExecutable
		}
		e.id, err = b.pack.addBlob(m.Size, m.Content)
	}
	if e.mode == modeSymlink && mayBe(dotGitmodules(), m.Name) {
		b.refuse(m, "is a link, which git forbids for this name")
		return err
	}
	b.set(parent, name, e)
	return err
}

func (b *treeBuilder) refuse(m archive.Member, why string) {
	b.refused.add(quote(m.Name) + " " + why)
}

// These match a path with a part that some file system takes for .git, or for
// .gitmodules: in any case, by its short name on Windows, or with what Windows
// drops from a name's end. Git refuses to check them out.
var (
	dotGit = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(^|[/\\])(\.git|git~1)[. ]*($|[/\\:])`)
	})
	dotGitmodules = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(^|[/\\])(\.gitmodules|gitmod~[1-4]|gi7eba~[1-9])[. ]*($|[/:])`)
	})
	// macOS ignores these characters in a name.
	ignorable = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`[\x{200c}-\x{200f}\x{202a}-\x{202e}\x{206a}-\x{206f}\x{feff}]`)
	})
)

// mayBe reports whether path matches one of those two. Most have no dot or tilde in the right place.
func mayBe(reserved *regexp.Regexp, path string) bool {
	isSuspect := func(r rune) bool { return r == '~' || r == '\\' || r >= utf8.RuneSelf }
	if !strings.HasPrefix(path, ".") && !strings.Contains(path, "/.") && !strings.ContainsFunc(path, isSuspect) {
		return false
	}
	return reserved.MatchString(ignorable().ReplaceAllString(path, ""))
}

// whyRefused returns why no git tree may hold the member, or "".
func whyRefused(m archive.Member) string {
	switch {
	case m.Outside():
		return "leads out of the folder"
	case len(m.Name) >= maxPathBytes:
		return "has too long a name"
	case mayBe(dotGit(), m.Name):
		return "would be part of .git"
	case m.Mode&fs.ModeIrregular != 0:
		return "is a device, a pipe or the like"
	case m.Mode&fs.ModeSymlink != 0 && m.Link == "":
		return "is a link without a target"
	}
	return ""
}

// parentOf returns the folder that holds path, and its name there. The folder
// is nil if a file is in the way, or if it is missing and create is false.
func (b *treeBuilder) parentOf(path string, create bool) (parent folder, name string) {
	parent = b.root
	for {
		name, rest, inside := strings.Cut(path, "/")
		if !inside || parent == nil {
			return parent, name
		}
		if _, exists := parent[name]; !exists && create {
			b.makeFolder(parent, name)
		}
		parent, path = parent[name].children, rest
	}
}

func (b *treeBuilder) makeFolder(parent folder, name string) {
	b.set(parent, name, entry{mode: modeFolder, children: folder{}})
	b.memory += folderBytes
}

func (b *treeBuilder) set(parent folder, name string, e entry) {
	parent[strings.Clone(name)] = e // name is a slice of the whole path
	b.memory += entryBytes + len(name)
}

// write stores the trees of an archive that has been read to its end, and returns the root's.
func (b *treeBuilder) write(c archive.Contents) (objectID, error) {
	root := b.root
	if c.TopFolder != "" {
		root = root[c.TopFolder].children
	}
	content, err := b.encode(root, "", c.Submodules.First)
	if err != nil {
		return objectID{}, err
	}
	return b.pack.add(treeObject, content)
}

// encode stores the trees below a folder, and returns the content of its own.
func (b *treeBuilder) encode(f folder, prefix string, submodules []string) ([]byte, error) {
	// Git sorts a folder as if its name ended in a slash.
	keys := make([]string, 0, len(f))
	for name, e := range f {
		if e.mode == modeFolder {
			name += "/"
		}
		keys = append(keys, name)
	}
	slices.Sort(keys)
	var content []byte
	for _, key := range keys {
		name := strings.TrimSuffix(key, "/")
		e := f[name]
		if e.mode == modeFolder {
			if len(e.children) == 0 && !slices.Contains(submodules, prefix+name) {
				b.emptyFolders.add(quote(prefix + name))
			}
			subtree, err := b.encode(e.children, prefix+key, submodules)
			if err == nil && len(subtree) > 0 {
				e.id, err = b.pack.add(treeObject, subtree)
			}
			if err != nil {
				return nil, err
			}
			if len(subtree) == 0 {
				continue
			}
		} else {
			b.files++
		}
		content = append(fmt.Appendf(content, "%o %s\x00", e.mode, name), e.id[:]...)
	}
	return content, nil
}
