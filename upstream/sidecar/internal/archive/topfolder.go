package archive

import (
	"slices"
	"strings"
)

// dropTopFolder makes paths start at the repository's root. A folder that holds
// everything is a wrapper only if it is named after the repository: a lone src/
// is part of it.
func (x *index) dropTopFolder() {
	if len(x.entries) == 0 {
		return
	}
	top, _, _ := strings.Cut(x.entries[len(x.entries)-1].path(), "/")
	// The tar of macOS puts a folder's attributes before it, in ._name.
	isWrapper := func(e entry) bool { return e.path() == top && e.kind == kindDirectory || e.path() == "._"+top }
	isOutside := func(e entry) bool { return !strings.HasPrefix(e.text, top+"/") && !isWrapper(e) }
	if !namedAfter(top, stemOf(x.archive)) || slices.ContainsFunc(x.entries, isOutside) {
		return
	}
	x.topFolder, x.entries = top, slices.DeleteFunc(x.entries, isWrapper)
	for i := range x.entries {
		x.entries[i].text = x.entries[i].text[len(top)+1:]
	}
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
