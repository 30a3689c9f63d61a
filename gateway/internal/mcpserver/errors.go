package mcpserver

import (
	"bytes"
	"encoding/json"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"github-backup-mcp/redact"
)

// errorResponse is a JSON-RPC error, with its id exactly as the client sent it.
type errorResponse struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitempty"`
	Error   struct {
		Code    int             `json:"code"`
		Message string          `json:"message"`
		Data    json.RawMessage `json:"data,omitempty"`
	} `json:"error"`
}

// cleanMessage returns an outgoing JSON-RPC message ready to send. Only errors
// change. They are redacted, because mcp-go's own errors quote what they refuse,
// and they are corrected where mcp-go departs from the specification.
func cleanMessage(secrets *redact.Redactor, message []byte, modern bool) []byte {
	if isNotError(message) {
		return message
	}
	var resp errorResponse
	if err := json.Unmarshal(message, &resp); err != nil || resp.Error.Code == 0 {
		return redactText(secrets, message) // not JSON-RPC as we know it, so trust none of it
	}
	// mcp-go reports every error of a completion as an internal one.
	if resp.Error.Message == errUnknownPrompt.Error() {
		resp.Error.Code = mcp.INVALID_PARAMS
	}
	// JSON-RPC writes an unknown id as null, but modern MCP leaves it out. Any
	// other id is kept unredacted, or the client would wait for ever.
	if modern && string(resp.ID) == "null" {
		resp.ID = nil
	}
	resp.Error.Message, _ = secrets.String(resp.Error.Message)
	if resp.Error.Data != nil {
		resp.Error.Data, _ = secrets.JSON(resp.Error.Data)
	}
	doc, _ := json.Marshal(resp) // it has just been decoded
	if bytes.HasSuffix(message, []byte("\n")) {
		doc = append(doc, '\n')
	}
	return doc
}

// isNotError reports whether message is a result, a request or a notification.
// It decodes only as far as the first member that tells, so it never scans a result.
func isNotError(message []byte) bool {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(message), jsontext.AllowDuplicateNames(true)) // reads a Buffer in place
	if token, err := decoder.ReadToken(); err != nil || token.Kind() != '{' {
		return false
	}
	for decoder.PeekKind() == '"' {
		name, err := decoder.ReadToken()
		if err != nil {
			return false
		}
		switch name.String() {
		case "result", "method", "params":
			return true
		case "error":
			return false
		}
		if decoder.SkipValue() != nil {
			return false
		}
	}
	return false
}

// cleanEvents applies [cleanMessage] to each message in server-sent events.
func cleanEvents(secrets *redact.Redactor, events []byte, modern bool) []byte {
	cleaned := make([]byte, 0, len(events))
	for line := range bytes.Lines(events) {
		data, isData := bytes.CutPrefix(line, []byte("data:"))
		data = bytes.TrimLeft(data, " ")
		if isData && bytes.HasPrefix(data, []byte("{")) {
			cleaned = append(cleaned, "data: "...)
			line = cleanMessage(secrets, data, modern)
		}
		cleaned = append(cleaned, line...)
	}
	return cleaned
}

func redactText(secrets *redact.Redactor, text []byte) []byte {
	redacted, _ := secrets.String(string(text))
	return []byte(redacted)
}
