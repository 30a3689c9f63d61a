package redact

import (
	"bytes"
	"encoding/json"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
	"unsafe"
)

// JSON returns the valid JSON document doc with the secrets in its strings
// replaced, and their number. Each string is decoded and judged alone, whatever
// its key. With no secret, doc itself comes back; it is never changed.
func (r *Redactor) JSON(doc []byte) ([]byte, int) {
	sc := r.scanner()
	defer sc.release()
	var out []byte
	s, done, total := unsafeString(doc), 0, 0
	r.stringsToScan(s, func(from, to int, escaped bool) {
		text := s[from:to]
		if escaped {
			sc.decoded = appendUnescaped(sc.decoded[:0], text)
			text = unsafeString(sc.decoded)
		}
		text, n := sc.redact(text)
		if n == 0 {
			return
		}
		if out == nil {
			out = make([]byte, 0, len(doc)+len(doc)/16+64)
		}
		out = append(out, s[done:from]...)
		if escaped {
			out = appendEscaped(out, text)
		} else {
			out = append(out, text...)
		}
		done, total = to, total+n
	})
	if total == 0 {
		return doc, 0
	}
	return append(out, s[done:]...), total
}

// unsafeString returns b as a string without copying it. Neither may outlive the call
// that the view was made for, nor change during it.
func unsafeString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// stringsToScan visits the contents of each string of doc that may hold a secret:
// those with an anchor or an escape, or all if there are patterns. Searching
// the whole document is much faster than searching its short strings in turn.
func (r *Redactor) stringsToScan(doc string, visit func(from, to int, escaped bool)) {
	escape := -1
	for i := 0; i < len(doc); { // i is never inside a string
		if escape < i {
			escape = indexFrom(doc, i, '\\')
		}
		at := escape
		if len(r.patterns) > 0 {
			at = indexFrom(doc, i, '"')
		} else {
			r.index.search(doc[i:escape], func(n int, _ *anchor) bool {
				at = i + n
				return false
			})
		}
		if at == len(doc) {
			return
		}
		// No quote before at is escaped, so an even number puts it outside.
		if strings.Count(doc[i:at+1], `"`)%2 == 0 {
			i = at + 1
			continue
		}
		from := strings.LastIndexByte(doc[:at+1], '"') + 1
		to := closingQuote(doc, from)
		visit(from, to, escape < to)
		i = to + 1
	}
}

// indexFrom returns the position of the first c from i, or len(s).
func indexFrom(s string, i int, c byte) int {
	if n := strings.IndexByte(s[i:], c); n >= 0 {
		return i + n
	}
	return len(s)
}

func closingQuote(doc string, i int) int {
	for {
		i = indexFrom(doc, i, '"')
		slashes := 0
		for doc[i-1-slashes] == '\\' {
			slashes++
		}
		if slashes%2 == 0 || i == len(doc) {
			return i
		}
		i++
	}
}

// appendUnescaped decodes the contents of a JSON string. Unlike json.Unmarshal,
// it can do so without allocating.
func appendUnescaped(b []byte, s string) []byte {
	b = slices.Grow(b, len(s))
	for i := 0; i < len(s); {
		if s[i] != '\\' || i+1 == len(s) {
			end := indexFrom(s, i+1, '\\')
			b, i = append(b, s[i:end]...), end
			continue
		}
		c := s[i+1]
		switch c {
		case 'b':
			c = '\b'
		case 'f':
			c = '\f'
		case 'n':
			c = '\n'
		case 'r':
			c = '\r'
		case 't':
			c = '\t'
		case 'u':
			r := codeUnit(s[i:])
			i = min(i+6, len(s))
			if utf16.IsSurrogate(r) {
				if r = utf16.DecodeRune(r, codeUnit(s[i:])); r != utf8.RuneError {
					i += 6
				}
			}
			b = utf8.AppendRune(b, r)
			continue
		}
		b, i = append(b, c), i+2
	}
	return b
}

// codeUnit returns the value of the \uXXXX that s starts with.
func codeUnit(s string) rune {
	if len(s) >= 6 && s[:2] == `\u` {
		if n, err := strconv.ParseUint(s[2:6], 16, 16); err == nil {
			return rune(n)
		}
	}
	return utf8.RuneError
}

// appendEscaped encodes s as the contents of a JSON string.
func appendEscaped(b []byte, s string) []byte {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(s) // a string cannot fail
	return append(b, buf.Bytes()[len(`"`):buf.Len()-len("\"\n")]...)
}

// Writer returns a writer for slog.NewJSONHandler. Each Write must be a whole
// line of JSON, which goes through [Redactor.JSON] and on to w in one Write.
func (r *Redactor) Writer(w io.Writer) io.Writer { return writer{r, w} }

type writer struct {
	r *Redactor
	w io.Writer
}

func (w writer) Write(line []byte) (int, error) {
	out, _ := w.r.JSON(line)
	if _, err := w.w.Write(out); err != nil {
		return 0, err
	}
	return len(line), nil
}
