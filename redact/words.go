package redact

import "strings"

// This file splits identifiers, in snake or camel case, into words.

// wordStart returns the start of the word that has the letter at i.
func wordStart(s string, i int) int {
	nearby := s[max(0, i-lookahead):i]
	from := len(nearby)
	switch {
	case lower.at(s, i):
		from = lower.skipBack(nearby, from)
		from -= btoi(upper.at(nearby, from-1))
	case !lower.at(s, i+1):
		from = upper.skipBack(nearby, from)
	}
	return i - len(nearby) + from
}

// endsWord reports whether a word ends at i, as one does in passWord and PSKValue.
func endsWord(s string, i int) bool {
	return !letter.at(s, i) || upper.at(s, i) && (lower.at(s, i-1) || lower.at(s, i+1))
}

// lastWord returns the last word of s, without any digits after it.
func lastWord(s string) string {
	end := len(s)
	for end > 0 && !letter.at(s, end-1) {
		end--
	}
	if end == 0 {
		return ""
	}
	return s[wordStart(s[:end], end-1):end]
}

// A wordSet holds words in lower case, and finds them in any case.
type wordSet struct {
	words map[string]bool
	// lengths has, for each first letter, a bit for each length of word. It rules out most words without a lookup.
	lengths [32]uint32
}

func newWordSet(words string) *wordSet {
	set := &wordSet{words: map[string]bool{}}
	for w := range strings.FieldsSeq(words) {
		set.words[w] = true
		set.lengths[w[0]%32] |= 1 << len(w)
	}
	return set
}

func (set *wordSet) has(w string) bool {
	var folded [16]byte // strings.ToLower would allocate
	if w == "" || len(w) > len(folded) || set.lengths[w[0]%32]&(1<<len(w)) == 0 {
		return false
	}
	for i := range len(w) {
		folded[i] = w[i] | 0x20*byte(btoi(upper.at(w, i)))
	}
	return set.words[string(folded[:len(w)])]
}
