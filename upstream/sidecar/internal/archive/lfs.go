package archive

import (
	"regexp"
	"strconv"
	"sync"
)

const (
	notLFS = -1

	// The specification wants a pointer to be under 1024 bytes, and its three required lines take over 100.
	minLFSPointerBytes = 100
	maxLFSPointerBytes = 1023
)

// lfsPointer allows extension lines, the URL from before Git LFS was released,
// and the line ends of a checkout on Windows.
var lfsPointer = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\Aversion https://(?:git-lfs|hawser)\.github\.com/spec/v1\r?\n` +
		`(?:[a-z0-9.-]+ .*\n)*?oid sha256:[0-9a-f]{64}\r?\n(?:[a-z0-9.-]+ .*\n)*?size ([0-9]+)\r?(?:\n|\z)`)
})

// mayBeLFSPointer reports whether m is worth passing to lfsSize.
func (m *member) mayBeLFSPointer() bool {
	return m.kind == kindFile && m.size >= minLFSPointerBytes && m.size <= maxLFSPointerBytes
}

// lfsSize returns the size that a Git LFS pointer gives, or notLFS for other content.
func lfsSize(content []byte) int64 {
	match := lfsPointer().FindSubmatch(content)
	if match == nil {
		return notLFS
	}
	size, err := strconv.ParseInt(string(match[1]), 10, 64)
	if err != nil {
		return notLFS
	}
	return size
}
