package demo

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// FileMode is the mode of an entry in a git tree.
type FileMode int64

// The modes of a [File].
const (
	Regular    FileMode = 0o100644
	Executable FileMode = 0o100755
	Symlink    FileMode = 0o120000 // the content is the link's target
	Submodule  FileMode = 0o160000 // the content is a commit's id

	modeTree FileMode = 0o40000
)

// File is a file of a repository on GitHub.
type File struct {
	Path, Content string
	Mode          FileMode // zero means Regular
}

func (f File) mode() FileMode { return cmp.Or(f.Mode, Regular) }

const lfsPointerStart = "version https://git-lfs.github.com/spec/v1\n"

func (f File) isLFSPointer() bool { return strings.HasPrefix(f.Content, lfsPointerStart) }

// Commit is a commit of a repository on GitHub. Its ids are those that git
// would give it. It must not be changed.
type Commit struct {
	ID, TreeID string
	Parent     *Commit // nil for the first commit
	Subject    string
	Time       time.Time
	Files      []File // sorted by path
}

func newCommit(parent *Commit, subject string, at time.Time, files []File) *Commit {
	c := &Commit{Parent: parent, Subject: subject, Time: at.Truncate(time.Second), Files: slices.Clone(files)}
	slices.SortFunc(c.Files, func(a, b File) int { return cmp.Compare(a.Path, b.Path) })
	var objects objectSet
	c.TreeID = objects.addFiles(c.Files)
	c.ID = objects.addCommit(c.TreeID, parent.id(), subject, at)
	return c
}

// id is c.ID, or empty if there is no commit.
func (c *Commit) id() string {
	if c == nil {
		return ""
	}
	return c.ID
}

// files is c.Files, or nil if there is no commit.
func (c *Commit) files() []File {
	if c == nil {
		return nil
	}
	return c.Files
}

// source is a repository on GitHub.
type source struct {
	head      *Commit            // of the default branch; nil if there is none
	otherRefs map[string]*Commit // branches and tags, by full name

	id                  int // in the order of creation
	createdAt, pushedAt time.Time
	pushes              []push // to the default branch, oldest first
	private             bool
	blocked             bool // by GitHub, for everyone

	hidden           bool // left out of the worker's listing
	locked           bool // listed, but neither its head nor its files can be read
	cloneFails       bool // though its head can be read
	archivingFails   bool
	pushDuringClone  bool
	failureGitOutput string // added to a failure's text; the real worker adds none
}

// A push is a change to a default branch. A nil commit is no branch.
type push struct {
	at            time.Time
	before, after *Commit
}

func (s *source) setHead(head *Commit, at time.Time) {
	s.pushes = append(s.pushes, push{at, s.head, head})
	s.head, s.pushedAt = head, at
}

func (s *source) setRef(name string, c *Commit, at time.Time) { s.otherRefs[name], s.pushedAt = c, at }

// refs returns all branches and tags, by full name.
func (s *source) refs() map[string]*Commit {
	refs := map[string]*Commit{}
	maps.Copy(refs, s.otherRefs)
	if s.head != nil {
		refs[defaultBranch] = s.head
	}
	return refs
}

// bundle returns all of the repository's refs in the format of gitformat-bundle(5).
func (s *source) bundle() []byte {
	refs := s.refs()
	if s.head != nil {
		refs["HEAD"] = s.head
	}
	var objects objectSet
	header := []byte("# v2 git bundle\n")
	for _, name := range slices.Sorted(maps.Keys(refs)) {
		header = fmt.Appendf(header, "%s %s\n", refs[name].ID, name)
		for c := refs[name]; c != nil && !objects.ids[c.ID]; c = c.Parent {
			objects.addCommit(objects.addFiles(c.Files), c.Parent.id(), c.Subject, c.Time)
		}
	}
	return slices.Concat(header, []byte("\n"), objects.pack())
}

// withFiles returns files with each of changed added, or in place of the file at its path.
func withFiles(files []File, changed ...File) []File {
	for _, f := range changed {
		files = append(withoutFile(files, f.Path), f)
	}
	return files
}

func withoutFile(files []File, name string) []File {
	return slices.DeleteFunc(slices.Clone(files), func(f File) bool { return f.Path == name })
}

// withText returns files with text added to the end of the named one, which may be new.
func withText(files []File, name, text string) []File {
	if i := slices.IndexFunc(files, func(f File) bool { return f.Path == name }); i >= 0 {
		text = files[i].Content + text
	}
	return withFiles(files, File{Path: name, Content: text})
}

// randomContent returns binary content that does not compress, the same for the same seed.
func randomContent(seed string, size int64) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8(sha256.Sum256([]byte(seed))).Read(data) // never fails
	return "\x00" + string(data)
}

var commitID = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[0-9a-f]{40}$`)
})

// checkFiles says why files cannot be a commit's tree.
func checkFiles(files []File) error {
	paths := map[string]bool{}
	for _, f := range files {
		badPart := slices.ContainsFunc(strings.Split(f.Path, "/"), func(part string) bool {
			return part == "" || part == "." || part == ".." || strings.EqualFold(part, ".git") || strings.Contains(part, "\x00")
		})
		switch {
		case badPart:
			return fmt.Errorf("git does not allow the path %q", f.Path)
		case paths[f.Path]:
			return fmt.Errorf("%q is given twice", f.Path)
		case !slices.Contains([]FileMode{Regular, Executable, Symlink, Submodule}, f.mode()):
			return fmt.Errorf("%q has the mode %o, which git does not know", f.Path, f.Mode)
		case f.Mode == Submodule && !commitID().MatchString(f.Content):
			return fmt.Errorf("the content of the submodule %q must be a commit's id", f.Path)
		}
		paths[f.Path] = true
	}
	for _, f := range files {
		for dir := path.Dir(f.Path); dir != "."; dir = path.Dir(dir) {
			if paths[dir] {
				return fmt.Errorf("%q is both a file and a folder", dir)
			}
		}
	}
	return nil
}
