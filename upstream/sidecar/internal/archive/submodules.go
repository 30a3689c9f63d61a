package archive

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const (
	maxGitmodulesBytes  = 256 << 10
	maxEmptyFolderBytes = 2 << 20
	mapEntryBytes       = 48
)

// A submoduleFinder finds the submodules in a tar.gz: the empty folders that
// .gitmodules names. That file may come before or after them.
type submoduleFinder struct {
	gitmodules map[string]string // by the folder it is in: the root, or the top folder
	empty      map[string]bool   // the folders with nothing in them so far
	emptyBytes int
	overflowed bool
}

func newSubmoduleFinder() *submoduleFinder {
	return &submoduleFinder{gitmodules: map[string]string{}, empty: map[string]bool{}}
}

func (s *submoduleFinder) add(m *member) {
	if len(m.path) > maxPathBytes {
		return
	}
	for i := range len(m.path) {
		if m.path[i] == '/' && s.empty[m.path[:i]] {
			delete(s.empty, m.path[:i])
			s.emptyBytes -= i + mapEntryBytes
		}
	}
	switch {
	case m.kind != kindDirectory || s.empty[m.path]:
	case s.emptyBytes > maxEmptyFolderBytes:
		s.overflowed = true
	default:
		s.empty[strings.Clone(m.path)] = true
		s.emptyBytes += len(m.path) + mapEntryBytes
	}
}

// pathSetting matches `path = a b` and `path = "a;b"`, up to any comment.
var pathSetting = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?im)^[ \t]*path[ \t]*=[ \t]*("(?:[^"\\\n]|\\.)*"|[^#;\r\n]*)`)
})

// find returns the submodules' paths below the top folder, sorted, and whether there may be others.
func (s *submoduleFinder) find(topFolder string) (paths []string, incomplete bool) {
	text, exists := s.gitmodules[topFolder]
	for _, match := range pathSetting().FindAllStringSubmatch(text, -1) {
		name := strings.TrimSpace(match[1])
		if unquoted, err := strconv.Unquote(name); err == nil {
			name = unquoted
		}
		name, _ = cleanName(name)
		if name != "" && s.empty[path.Join(topFolder, name)] {
			paths = append(paths, strings.Clone(name))
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), exists && s.overflowed || len(text) == maxGitmodulesBytes
}
