package redact

import "sort"

// An editList records, in order, the parts of a text that were replaced, so that
// what is found in the new text can be placed in the original.
type editList []edit

type edit struct {
	from, to       int // in the original
	newFrom, newTo int
}

// add records that n bytes took the place of those between from and to.
func (l editList) add(from, to, n int) editList {
	newFrom := from
	if len(l) > 0 {
		newFrom += l[len(l)-1].newTo - l[len(l)-1].to
	}
	return append(l, edit{from, to, newFrom, newFrom + n})
}

// original returns the part of the original that s, in the new text, stands for.
func (l editList) original(s span) span {
	s.from, _ = l.source(s.from)
	_, s.to = l.source(s.to - 1)
	return s
}

// source returns the bounds of what the new text's byte at i came from.
func (l editList) source(i int) (from, to int) {
	if n := sort.Search(len(l), func(n int) bool { return l[n].newFrom > i }); n > 0 {
		e := l[n-1]
		if i < e.newTo {
			return e.from, e.to
		}
		i += e.to - e.newTo
	}
	return i, i + 1
}
