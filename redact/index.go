package redact

import (
	"math"
	"strings"
)

// An anchor is fixed text, of three bytes or more, at which a rule is tried.
type anchor struct {
	text    string
	anyCase bool
	rule    int
}

// An index finds many anchors in one pass. It hashes the three-byte window at
// every second position of the text. Each anchor is stored under two adjacent
// windows, so that one of them is seen wherever the anchor starts.
type index struct {
	// filter has, for the hash of each stored window, a bit for the low three bits
	// of each byte that may follow it. That rules out most words of clean text.
	filter  [1 << hashBits]uint8
	buckets [1 << 14]int32 // each is the number, from 1, of the first entry of a chain
	entries []entry
	anchors []anchor
}

// An entry is one window of an anchor.
type entry struct {
	window uint32
	offset int16 // of the window in the anchor
	first  byte  // of the anchor, without its case, which rules out most near misses
	anchor int32
	next   int32 // in the bucket's chain, or 0
}

const (
	hashBits   = 18
	caseMask   = 0x5f                // a byte without its case and its top bit
	windowMask = caseMask * 0x010101 // three such bytes
)

func window(s string) uint32 {
	return (uint32(s[0]) | uint32(s[1])<<8 | uint32(s[2])<<16) & windowMask
}

func hash(window uint32) uint32 { return window * 0x9e3779b1 >> (32 - hashBits) }

// passes reports whether the four bytes that s starts with may be part of an anchor.
func (x *index) passes(s string) bool {
	four := uint32(s[0]) | uint32(s[1])<<8 | uint32(s[2])<<16 | uint32(s[3])<<24 // compiles to one load
	return uint32(x.filter[hash(four&windowMask)])&(1<<(four>>24&7)) != 0
}

func (x *index) add(a anchor) {
	x.anchors = append(x.anchors, a)
	if s := a.text; len(s) > 3 {
		at := rarest(s)
		x.addWindow(window(s[at:]), at)
		x.addWindow(window(s[at+1:]), at+1)
		return
	}
	// The other window of so short an anchor starts at whatever precedes it.
	w := window(a.text)
	x.addWindow(w, 0)
	for c := range uint32(128) {
		if c&windowMask == c {
			x.addWindow((w<<8|c)&windowMask, -1)
		}
	}
}

// addWindow stores the window at offset in the newest anchor.
func (x *index) addWindow(window uint32, offset int) {
	newest, h := len(x.anchors)-1, hash(window)
	if s := x.anchors[newest].text; offset+3 < len(s) {
		x.filter[h] |= 1 << (s[offset+3] & 7)
	} else {
		x.filter[h] = 0xff
	}
	bucket := &x.buckets[int(h)%len(x.buckets)]
	x.entries = append(x.entries, entry{window, int16(offset), x.anchors[newest].text[0] & caseMask, int32(newest), *bucket})
	*bucket = int32(len(x.entries))
}

// frequency ranks letters by how common they are in clean text. Other bytes count as rare.
var frequency = func() (rank [256]uint8) {
	for i, c := range []byte("wbgvyfmpudchlsrnioate ") {
		rank[c], rank[c&0x5f] = uint8(i+1), uint8(i+1)
	}
	return rank
}()

// rarest returns the offset of the two adjacent windows of s that are least likely in clean text.
func rarest(s string) int {
	best, least, second := 0, math.MaxInt, commonness(s)
	for i := range min(len(s)-3, 16) {
		first := second
		second = commonness(s[i+1:])
		if cost := 2*max(first, second) + min(first, second); cost < least {
			best, least = i, cost
		}
	}
	return best
}

// commonness rates what the filter sees of the window that s starts with.
func commonness(s string) int {
	const anyByte = 50 // follows a window that ends the anchor
	sum := int(frequency[s[0]]) + anyByte*btoi(len(s) == 3)
	for i := 1; i < min(len(s), 4); i++ {
		sum += int(frequency[s[i]]) + 20*btoi(isCommonPair(s[i-1], s[i]))
	}
	return sum
}

// search calls found for each anchor in s until it returns false.
// Anchors that do not overlap come in order.
func (x *index) search(s string, found func(at int, a *anchor) bool) {
	for i := x.next(s, 0); i < len(s); i = x.next(s, i+2) {
		w := window(s[i:])
		for n := x.buckets[int(hash(w))%len(x.buckets)]; n != 0; n = x.entries[n-1].next {
			e := &x.entries[n-1]
			at := i - int(e.offset)
			if e.window != w || at < 0 || s[at]&caseMask != e.first {
				continue
			}
			if a := &x.anchors[e.anchor]; a.isPrefixOf(s[at:]) && !found(at, a) {
				return
			}
		}
	}
}

// next returns the first of i, i+2, i+4... whose window passes the filter, or len(s).
// Nearly all the time spent on clean input is spent here, hence the unrolling.
func (x *index) next(s string, i int) int {
	for ; i < len(s)-10; i += 8 {
		switch t := s[i : i+10]; {
		case x.passes(t):
			return i
		case x.passes(t[2:]):
			return i + 2
		case x.passes(t[4:]):
			return i + 4
		case x.passes(t[6:]):
			return i + 6
		}
	}
	for ; i+3 <= len(s); i += 2 {
		if x.filter[hash(window(s[i:]))] != 0 {
			return i
		}
	}
	return len(s)
}

func (a *anchor) isPrefixOf(s string) bool {
	if a.anyCase {
		return hasPrefixFold(s, a.text)
	}
	return strings.HasPrefix(s, a.text)
}
