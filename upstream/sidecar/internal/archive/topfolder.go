package archive

import (
	"slices"
	"strings"
)

// A topFolderFinder finds the folder that wraps a repository in a tar.gz. It must
// hold everything and be named after the repository: a lone src/ is part of it.
type topFolderFinder struct {
	stem      string // the archive's name without its extension
	candidate string
	ruledOut  bool
}

func (t *topFolderFinder) add(m *member) {
	top, _, inside := strings.Cut(m.path, "/")
	if !inside && m.kind != kindDirectory {
		// The tar of macOS puts a folder's attributes before it, in ._name.
		var isAttributes bool
		top, isAttributes = strings.CutPrefix(top, "._")
		t.ruledOut = t.ruledOut || !isAttributes
	}
	if t.candidate == "" {
		t.candidate = strings.Clone(top)
	}
	t.ruledOut = t.ruledOut || top != t.candidate
}

// folder returns the top folder of the members so far, or "" if they have none.
func (t *topFolderFinder) folder() string {
	if t.ruledOut || !namedAfter(t.candidate, t.stem) {
		return ""
	}
	return t.candidate
}

// namedAfter reports whether folder is name, owner__name or owner-name, perhaps
// with a hyphen and a revision after it as in GitHub's own downloads.
func namedAfter(folder, stem string) bool {
	folder, stem = strings.ToLower(folder)+"-", strings.ToLower(stem)+"-"
	names := []string{stem}
	if owner, name, ok := strings.Cut(stem, "__"); ok {
		names = append(names, name, owner+"-"+name)
	}
	return slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(folder, name) })
}
