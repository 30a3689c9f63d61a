package search

import (
	"bytes"
	"encoding/binary"
	"unicode"
	"unicode/utf8"
)

// Text is folded a window at a time. The first is small, since the next match is often near.
const (
	firstWindow   = 128
	largestWindow = 8 << 10
)

// A literal finds one string in any letter case, by Unicode's simple folding, in
// linear time. Package regexp does the same, but slower than gzip unpacks.
type literal struct {
	folded []byte
	// folds maps the forms beyond ASCII of the string's letters to their least
	// form. No other letter can match, so no other needs folding.
	folds      map[rune]rune
	startsFold [256]bool // by the first byte of a key of folds
}

func newLiteral(s string) *literal {
	l := &literal{folds: map[rune]rune{}}
	for _, r := range s {
		forms, least := []rune{r}, r
		for form := unicode.SimpleFold(r); form != r; form = unicode.SimpleFold(form) {
			forms, least = append(forms, form), min(least, form)
		}
		for _, form := range forms {
			if form >= utf8.RuneSelf && form != least {
				l.folds[form], l.startsFold[string(form)[0]] = least, true
			}
		}
	}
	l.folded = l.fold([]byte(s))
	return l
}

// index returns where text, which is valid UTF-8, first holds the string, or -1.
func (l *literal) index(text string) int {
	overlap := 3 * len(l.folded) // the Kelvin sign is a K of three bytes
	buf := make([]byte, 0, 2*largestWindow)
	for start, size := 0, firstWindow; start < len(text); start, size = runeStart(text, start+size), min(2*size, largestWindow) {
		window := text[start:runeStart(text, start+size+overlap)]
		folded := l.fold(append(buf[:0], window...))
		at := bytes.Index(folded, l.folded)
		switch {
		case at < 0:
			continue
		case len(folded) == len(window):
			return start + at
		}
		// Folding has made some letters shorter, but kept their number.
		for range utf8.RuneCount(folded[:at]) {
			start = runeStart(text, start+1)
		}
		return start
	}
	return -1
}

// fold gives each letter that can match its least form, in place. In ASCII that is the capital.
func (l *literal) fold(b []byte) []byte {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	n := 0
	for i := 0; i < len(b); {
		for ; i+8 <= len(b); i, n = i+8, n+8 { // eight bytes of ASCII at once
			word := binary.LittleEndian.Uint64(b[i:])
			if word&highBits != 0 {
				break
			}
			// Each sum sets a byte's high bit if the byte is at least 'a', or past 'z'.
			lower := (word + (0x80-'a')*ones) &^ (word + (0x7f-'z')*ones) & highBits
			binary.LittleEndian.PutUint64(b[n:], word^lower>>2)
		}
		for end := min(i+8, len(b)); i < end; {
			c := b[i]
			if l.startsFold[c] {
				r, size := utf8.DecodeRune(b[i:])
				if least, ok := l.folds[r]; ok {
					i, n = i+size, n+utf8.EncodeRune(b[n:], least)
					continue
				}
			}
			if 'a' <= c && c <= 'z' {
				c -= 'a' - 'A'
			}
			b[n] = c
			i, n = i+1, n+1
		}
	}
	return b[:n]
}

// runeStart returns the first offset from at on where a character starts or text ends.
func runeStart(text string, at int) int {
	for at < len(text) && !utf8.RuneStart(text[at]) {
		at++
	}
	return min(at, len(text))
}
