package restore

import (
	"fmt"
	"strings"

	"github-backup-mcp/upstream/sidecar/internal/archive"
)

// maxListed is how many examples a sentence about missing things gives.
const maxListed = 10

// A list counts things, and keeps the first few.
type list struct {
	first []string
	total int
}

func (l *list) add(item string) {
	l.total++
	if len(l.first) < maxListed {
		l.first = append(l.first, item)
	}
}

func pathList(paths archive.Paths) list {
	var l list
	for _, path := range paths.First {
		l.add(quote(path))
	}
	l.total = paths.Total
	return l
}

// quote makes any name short, valid UTF-8 and safe on a terminal.
func quote(name string) string { return fmt.Sprintf("%.200q", name) }

// notIncluded has a sentence for each thing that a repository lacks or may lack.
type notIncluded []string

// addList adds a sentence that ends with the list, unless that is empty.
func (n *notIncluded) addList(what string, l list) {
	if l.total == 0 {
		return
	}
	items := strings.Join(l.first, "; ")
	if more := l.total - len(l.first); more > 0 {
		items += fmt.Sprintf("; and %d more", more)
	}
	*n = append(*n, what+": "+items+".")
}

func (n *notIncluded) addContents(c archive.Contents) {
	n.addList("The content of Git LFS files, of which only the pointers were stored", pathList(c.LFSPointers))
	n.addList("The content of submodules, which are repositories of their own", pathList(c.Submodules))
}
