package gateway

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"slices"
	"sync"

	"github.com/mark3labs/mcp-go/server"
)

// Over Streamable HTTP the library scans a tool's result six times, which
// costs more than all of the pipeline. So it is handed two short slips, and
// the finished result takes their place as the response is written.
var (
	textSlip       = rand.Text() // random, so that no caller's id can pass for one
	structuredSlip = json.RawMessage(`"` + rand.Text() + `"`)
)

// A parcel is the writer of one response, and the result that it waits for.
type parcel struct {
	server.HTTPResponseWriter
	doc json.RawMessage
}

// hold returns what the library is given in place of doc: the text and the
// structured content. Without a parcel, that is doc itself.
func (p *parcel) hold(doc json.RawMessage) (string, json.RawMessage) {
	if p == nil {
		return string(doc), doc
	}
	p.doc = doc
	return textSlip, structuredSlip
}

// Write counts on the library writing each message in one piece.
func (p *parcel) Write(message []byte) (int, error) {
	head, rest, found := bytes.Cut(message, []byte(textSlip))
	if !found {
		return p.HTTPResponseWriter.Write(message)
	}
	room := spareRoom.Get().(*[]byte)
	defer spareRoom.Put(room)
	*room = appendEscaped(append((*room)[:0], head...), p.doc)
	if middle, tail, found := bytes.Cut(rest, structuredSlip); found {
		*room, rest = append(append(*room, middle...), p.doc...), tail
	}
	*room = append(*room, rest...)
	_, err := p.HTTPResponseWriter.Write(*room)
	return len(message), err
}

var spareRoom = sync.Pool{New: func() any { return new([]byte) }}

var escapes = [256]uint8{'"': 1, '\\': 1}

// appendEscaped appends compact JSON as the inside of a JSON string. It has
// only quotes and backslashes to escape.
func appendEscaped(to, doc []byte) []byte {
	n := len(to)
	to = slices.Grow(to, 2*len(doc))[:n+2*len(doc)]
	for _, c := range doc {
		to[n] = '\\'
		n += int(escapes[c]) // a branch here is mispredicted at most quotes
		to[n] = c
		n++
	}
	return to[:n]
}
