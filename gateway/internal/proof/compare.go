package proof

import (
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/github"
)

// A comparison is how an archive's files stand to a commit's tree.
type comparison struct {
	differing   []string // changed, missing or extra; sorted
	notCompared []string // converted in a way that cannot be undone, or no part of the commit
	truncated   bool     // GitHub sent only part of the tree
	entries     map[string]github.TreeEntry
}

func compare(archive *openapi.BlobList, tree *github.Tree) *comparison {
	c := &comparison{truncated: tree.Truncated, entries: make(map[string]github.TreeEntry, len(tree.Entries))}
	unmatched := map[string]bool{}
	renamed := map[string][]string{} // by blob ID: the paths that JSON may have changed, since they are not ASCII
	for _, e := range tree.Entries {
		if c.entries[e.Path] = e; e.Type != "blob" {
			continue
		}
		unmatched[e.Path] = true
		if utf8.RuneCountInString(e.Path) < len(e.Path) {
			renamed[e.ID] = append(renamed[e.ID], e.Path)
		}
	}

	var escaped []*openapi.FileBlob
	for i := range archive.Files {
		switch file := &archive.Files[i]; {
		case unmatched[file.Path]:
			delete(unmatched, file.Path)
			c.compareFile(file, c.entries[file.Path], archive.Reencoded)
		case file.PathEscaped:
			escaped = append(escaped, file)
		default:
			c.addExtra(file.Path)
		}
	}
	// A name that is not UTF-8 cannot come through GitHub's JSON whole, so only its content is compared.
	for _, file := range escaped {
		paths := slices.DeleteFunc(renamed[file.ID], func(p string) bool { return !unmatched[p] })
		if renamed[file.ID] = paths; len(paths) > 0 {
			delete(unmatched, paths[0])
		} else {
			c.addExtra(file.Path)
		}
	}
	for missing := range unmatched {
		c.differing = append(c.differing, missing)
	}
	slices.Sort(c.differing)
	slices.Sort(c.notCompared)
	c.notCompared = slices.Compact(c.notCompared)
	return c
}

// addExtra takes a file that the tree does not have. A clone may have such files in .git and in submodules.
func (c *comparison) addExtra(file string) {
	for dir := path.Dir(file); dir != "." && dir != "/"; dir = path.Dir(dir) {
		if dir == ".git" || c.entries[dir].Type == "commit" {
			c.notCompared = append(c.notCompared, dir)
			return
		}
	}
	if !c.truncated {
		c.differing = append(c.differing, file)
	}
}

func (c *comparison) compareFile(file *openapi.FileBlob, e github.TreeEntry, reencoded []string) {
	matchesPath := func(glob string) bool { return doublestar.MatchUnvalidated(glob, file.Path) }
	switch {
	case file.Mode != strings.Replace(e.Mode, "100664", "100644", 1): // a mode of early git, checked out as the usual one
		c.differing = append(c.differing, file.Path)
	case e.ID == file.ID, e.ID == file.LFSPointer, slices.Contains(file.Unconverted, e.ID):
	case file.MinSize > 0 && file.MinSize <= e.Size && e.Size <= file.MaxSize,
		// It is too large to convert back, or was committed with an ident that was expanded already.
		file.Ident == e.ID && (len(file.Unconverted) == 0 || file.Size == e.Size),
		slices.ContainsFunc(reencoded, matchesPath):
		c.notCompared = append(c.notCompared, file.Path)
	default:
		c.differing = append(c.differing, file.Path)
	}
}

// differsFromBoth reports whether the archive differs in a path that two commits
// have alike. A commit between them explains that only if it was reverted at once.
func differsFromBoth(a, b *comparison) bool {
	return !a.truncated && !b.truncated && slices.ContainsFunc(a.differing, func(p string) bool { return a.entries[p] == b.entries[p] })
}
