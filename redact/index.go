package redact

import "strings"

// An anchor is text of three bytes or more that sets a rule to work.
type anchor struct {
	text    string
	anyCase bool
	rule    int
}

// An index finds many anchors in one pass. It hashes the three-byte window at
// every second position of the text. Each anchor is filed under two adjacent
// windows, so that one of them is seen wherever the anchor starts.
type index struct {
	filed   [1 << 16]bool // by the hash of each probe's window
	buckets [512][]probe
}

type probe struct {
	window uint32
	offset int32 // of the window in the anchor
	*anchor
}

// windowMask keeps three bytes, less their case and their top bit.
const windowMask = 0x5f5f5f

func window(s string) uint32 {
	return (uint32(s[0]) | uint32(s[1])<<8 | uint32(s[2])<<16) & windowMask
}

// wideWindow is window in a single load, for which s needs a fourth byte.
func wideWindow(s string) uint32 {
	return (uint32(s[0]) | uint32(s[1])<<8 | uint32(s[2])<<16 | uint32(s[3])<<24) & windowMask
}

func hash(window uint32) uint32 { return window * 0x9e3779b1 >> 16 }

func (x *index) add(a *anchor) {
	file := func(window uint32, offset int) {
		h := hash(window)
		x.filed[h] = true
		bucket := &x.buckets[int(h)%len(x.buckets)]
		*bucket = append(*bucket, probe{window, int32(offset), a})
	}
	if len(a.text) > 3 {
		at := rarest(a.text)
		file(window(a.text[at:]), at)
		file(window(a.text[at+1:]), at+1)
		return
	}
	// The other window of so short an anchor starts at whatever precedes it.
	w := window(a.text)
	file(w, 0)
	for c := range uint32(128) {
		if c&windowMask == c {
			file((w<<8|c)&windowMask, -1)
		}
	}
}

// rarest returns the offset of the four bytes of s least likely in clean text.
func rarest(s string) int {
	const rareToCommon = "wbgvyfmpudchlsrnioate "
	best, least := 0, 4*len(rareToCommon)
	for i := range min(len(s)-3, 32) {
		sum := 0
		for _, c := range []byte(s[i : i+4]) {
			sum += strings.IndexByte(rareToCommon, c|0x20)
		}
		if sum < least {
			best, least = i, sum
		}
	}
	return best
}

// search calls found for each anchor in s until it returns false.
// Anchors that do not overlap come in order.
func (x *index) search(s string, found func(at int, a *anchor) bool) {
	for i := x.next(s, 0); i < len(s); i = x.next(s, i+2) {
		w := window(s[i:])
		for _, p := range x.buckets[int(hash(w))%len(x.buckets)] {
			at := i - int(p.offset)
			if p.window == w && at >= 0 && p.starts(s[at:]) && !found(at, p.anchor) {
				return
			}
		}
	}
}

// next returns the first of i, i+2, i+4... whose window may be filed, or len(s).
// Nearly all the time spent on clean input is spent here, hence the unrolling.
func (x *index) next(s string, i int) int {
	for ; i < len(s)-10; i += 8 {
		switch t := s[i : i+10]; {
		case x.filed[hash(wideWindow(t))]:
			return i
		case x.filed[hash(wideWindow(t[2:]))]:
			return i + 2
		case x.filed[hash(wideWindow(t[4:]))]:
			return i + 4
		case x.filed[hash(wideWindow(t[6:]))]:
			return i + 6
		}
	}
	for ; i+3 <= len(s); i += 2 {
		if x.filed[hash(window(s[i:]))] {
			return i
		}
	}
	return len(s)
}

func (a *anchor) starts(s string) bool {
	if a.anyCase {
		return hasPrefixFold(s, a.text)
	}
	return strings.HasPrefix(s, a.text)
}
