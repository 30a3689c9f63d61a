package mcpserver

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"slices"

	"github.com/mark3labs/mcp-go/mcp"
)

// Over Streamable HTTP, mcp-go scans a tool's result six times while encoding
// it, which costs more than the whole pipeline. So mcp-go is given a short
// placeholder to encode, and the real result is spliced into what it writes.
// If it writes anything unexpected, [response.finish] encodes the result itself.
var (
	placeholder = rand.Text() // random and never sent, so that no client can forge it

	quotedPlaceholder = json.RawMessage(`"` + placeholder + `"`)
	textMember        = []byte(`"text":"` + placeholder + `"`)
	structuredMember  = []byte(`"structuredContent":"` + placeholder + `"`)
)

// placeholder returns what mcp-go is given in place of the result.
func (r toolResult) placeholder() *mcp.CallToolResult { return r.with(placeholder, quotedPlaceholder) }

// splice appends encoded to dst, with the result in place of each placeholder.
// It reports false unless the placeholders are exactly where they are expected.
func (r toolResult) splice(dst, encoded []byte) ([]byte, bool) {
	want := 2
	if r.isError {
		want = 1 // an error has no structured content
	}
	before, rest, found := bytes.Cut(encoded, textMember)
	if !found || bytes.Count(encoded, []byte(placeholder)) != want {
		return nil, false
	}
	dst = append(dst, before...)
	dst = append(dst, `"text":`...)
	dst = appendQuoted(dst, r.json)
	if !r.isError {
		before, rest, found = bytes.Cut(rest, structuredMember)
		if !found {
			return nil, false
		}
		dst = append(dst, before...)
		dst = append(dst, `"structuredContent":`...)
		dst = append(dst, r.json...)
	}
	return append(dst, rest...), true
}

// needsEscape is 1 for the only two bytes of compact JSON that a JSON string must escape.
var needsEscape = [256]uint8{'"': 1, '\\': 1}

// appendQuoted appends compact JSON to dst as a JSON string.
func appendQuoted(dst, doc []byte) []byte {
	dst = append(dst, '"')
	n := len(dst)
	dst = slices.Grow(dst, 2*len(doc))[:n+2*len(doc)]
	// Write a backslash before every byte, and overwrite it unless it is needed.
	// That is faster than a branch, which the CPU would mispredict at most quotes.
	for _, c := range doc {
		dst[n] = '\\'
		n += int(needsEscape[c])
		dst[n] = c
		n++
	}
	return append(dst[:n], '"')
}
