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
	filed   [1 << 16]uint8 // 1 at the hash of each probe's window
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
		x.filed[h] = 1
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
	for i := 0; i+3 <= len(s); {
		i = x.skip(s, i)
		for end := min(i+8, len(s)-2); i < end; i += 2 {
			w := window(s[i:])
			h := hash(w)
			if x.filed[h] == 0 {
				continue
			}
			for _, p := range x.buckets[int(h)%len(x.buckets)] {
				at := i - int(p.offset)
				if p.window == w && at >= 0 && p.starts(s[at:]) && !found(at, p.anchor) {
					return
				}
			}
		}
	}
}

// skip passes, eight bytes at a time, over text that holds no filed window.
// Nearly all the time spent on clean input is spent here.
func (x *index) skip(s string, i int) int {
	for ; i <= len(s)-10; i += 8 {
		t := s[i : i+10]
		if x.filed[hash(wideWindow(t))]|x.filed[hash(wideWindow(t[2:]))]|
			x.filed[hash(wideWindow(t[4:]))]|x.filed[hash(wideWindow(t[6:]))] != 0 {
			break
		}
	}
	return i
}

func (a *anchor) starts(s string) bool {
	if a.anyCase {
		return hasPrefixFold(s, a.text)
	}
	return strings.HasPrefix(s, a.text)
}
