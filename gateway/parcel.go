package gateway

import (
	"bytes"
	"crypto/rand"
	"encoding/json"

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
	whole := make([]byte, 0, len(message)+len(p.doc)*9/4)
	whole = append(whole, head...)
	for _, c := range p.doc { // compact JSON has nothing else to escape
		if c == '"' || c == '\\' {
			whole = append(whole, '\\')
		}
		whole = append(whole, c)
	}
	if middle, tail, found := bytes.Cut(rest, structuredSlip); found {
		whole, rest = append(append(whole, middle...), p.doc...), tail
	}
	_, err := p.HTTPResponseWriter.Write(append(whole, rest...))
	return len(message), err
}
