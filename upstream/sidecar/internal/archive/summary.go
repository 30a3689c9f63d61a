package archive

import "slices"

const (
	maxPathsListed = 200
	maxPathBytes   = 4096

	noEndMarker = "the tar data stops without its end marker, as when tar is killed, so files may be missing"
)

// A summary describes a whole archive, and above all what it lacks. Its size
// does not grow with the archive's.
type summary struct {
	ref       string // of a bundle
	topFolder string // of a tar.gz

	files       int // and links
	lfsPointers pathList
	submodules  pathList

	submoduleFolders  []string // in a tar.gz: every submodule, though each was visited as a folder
	unfinished        bool     // a tar without its end marker
	submodulesUnknown bool     // there may be more than were counted
}

// A pathList counts paths, and keeps the first few.
type pathList struct {
	first []string
	total int
}

func (l *pathList) add(path string) {
	l.total++
	if len(l.first) < maxPathsListed && len(path) <= maxPathBytes {
		l.first = append(l.first, path)
	}
}

func (s *summary) add(m *member) {
	switch m.kind {
	case kindFile, kindSymlink, kindHardlink:
		s.files++
	case kindSubmodule:
		s.submodules.add(m.path)
	}
	if m.lfsSize != notLFS || m.kind == kindHardlink && slices.Contains(s.lfsPointers.first, m.link) {
		s.lfsPointers.add(m.path)
	}
}

func (s *summary) warnings() []string {
	var all []string
	if s.unfinished {
		all = append(all, "This archive may be incomplete: "+noEndMarker+".")
	}
	if s.submodulesUnknown {
		all = append(all, "This archive has too many empty folders, or too large a .gitmodules, for all its submodules to be found.")
	}
	return all
}

// doubt returns the end of a message about a path that was not found.
func (s *summary) doubt() string {
	if s.unfinished {
		return ". Also, " + noEndMarker
	}
	return ""
}
