// Package search finds literal text, or secrets, in the content of one file.
//
// What a search returns depends only on the text around the secrets, so a guess
// at a secret learns nothing. For that reason a marker that redaction adds never
// matches: a file is redacted only if its raw text holds the query, so such a
// match would show that a secret holds it.
package search

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"strings"
	"unicode/utf8"
	"unsafe"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github-backup-mcp/redact"
)

const maxQueryRunes = 500

// A Query is what to look for. It is safe for concurrent use.
type Query struct {
	redactor    *redact.Redactor
	literal     *literal // nil if there is no text
	findSecrets bool
}

// NewQuery returns a Query for the lines that hold text in any letter case. With
// findSecrets it is for the secrets on those lines, or for all if text is empty.
func NewQuery(r *redact.Redactor, text string, findSecrets bool) (Query, error) {
	switch {
	case text == "" && !findSecrets:
		return Query{}, errors.New("a search needs a query or find_secrets")
	case utf8.RuneCountInString(text) > maxQueryRunes:
		return Query{}, fmt.Errorf("the query is longer than %d characters; search for a part of it", maxQueryRunes)
	case strings.ContainsAny(text, "\r\n"):
		return Query{}, errors.New("the query holds a line break; search for one of its lines")
	}
	q := Query{redactor: r, findSecrets: findSecrets}
	if text != "" {
		q.literal = newLiteral(text)
	}
	return q, nil
}

// Decode returns a file's text, or false if the file is binary. The text may
// share memory with data, and so is valid only while data is unchanged.
func Decode(data []byte) (text string, ok bool) {
	hasBOM := bytes.HasPrefix(data, []byte("\xef\xbb\xbf")) || bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff"))
	// Without a byte order mark, decoding keeps each NUL and all valid UTF-8.
	if !hasBOM && bytes.IndexByte(data, 0) >= 0 {
		return "", false
	}
	if hasBOM || !utf8.Valid(data) {
		var err error
		data, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
		if err != nil || bytes.IndexByte(data, 0) >= 0 {
			return "", false
		}
	}
	return unsafe.String(unsafe.SliceData(data), len(data)), true
}

// A Match is a line that holds the query, or one secret.
type Match struct {
	Line  int    // in the file as stored, from 1
	Index int    // of a secret, among those that start on its line
	Text  string // of a line with the query, redacted; it shares no memory with the file
	Kind  string // of a secret
}

// Matches yields the matches in a file's text in order, from firstLine on.
func (q Query) Matches(text string, firstLine int) iter.Seq[Match] {
	return func(yield func(Match) bool) {
		if q.literal != nil && q.literal.index(text) < 0 {
			return
		}
		f := redacted{text, findSecrets(q.redactor, text)}
		start := 0
		for line := 1; line < firstLine && start < len(text); line++ {
			start = lineEnd(text, start) + 1
		}
		if q.findSecrets {
			q.secretMatches(f, start, yield)
		} else {
			q.lineMatches(f, start, yield)
		}
	}
}

func (q Query) lineMatches(f redacted, start int, yield func(Match) bool) {
	lines := lineCounter{text: f.text}
	for start < len(f.text) {
		at := f.index(q.literal, start, len(f.text))
		if at < 0 {
			return
		}
		end := lineEnd(f.text, at)
		if !yield(Match{Line: lines.lineOf(at), Text: f.excerpt(lineStart(f.text, at), at, end, len(q.literal.folded))}) {
			return
		}
		start = end + 1
	}
}

func (q Query) secretMatches(f redacted, start int, yield func(Match) bool) {
	lines := lineCounter{text: f.text}
	var m Match
	var wanted bool
	for _, secret := range f.secrets {
		if secret.Start < start {
			continue
		}
		if line := lines.lineOf(secret.Start); line == m.Line {
			m.Index++
		} else {
			m = Match{Line: line}
			if wanted = q.literal == nil; !wanted {
				m.Text, wanted = q.excerptOfLine(f, secret.Start)
			}
		}
		m.Kind = secret.Kind
		if wanted && !yield(m) {
			return
		}
	}
}

// excerptOfLine returns the text around the first match on the line that has the
// given offset, so that the gateway can check it against secrets that only it knows.
func (q Query) excerptOfLine(f redacted, offset int) (text string, ok bool) {
	start, end := lineStart(f.text, offset), lineEnd(f.text, offset)
	at := f.index(q.literal, start, end)
	if at < 0 {
		return "", false
	}
	return f.excerpt(start, at, end, len(q.literal.folded)), true
}

func lineStart(text string, at int) int { return strings.LastIndexByte(text[:at], '\n') + 1 }

func lineEnd(text string, at int) int {
	if n := strings.IndexByte(text[at:], '\n'); n >= 0 {
		return at + n
	}
	return len(text)
}

// A lineCounter numbers the lines of offsets that never decrease.
type lineCounter struct {
	text            string
	counted, breaks int
}

func (c *lineCounter) lineOf(at int) int {
	c.breaks += strings.Count(c.text[c.counted:at], "\n")
	c.counted = at
	return c.breaks + 1
}
