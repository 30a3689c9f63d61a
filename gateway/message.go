package gateway

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/mark3labs/mcp-go/mcp"

	"github-backup-mcp/redact"
)

// The limits of one message, on every transport.
const (
	maxMessageBytes = 1 << 20
	maxDepth        = 32
	maxBatch        = 32
)

var tooLarge = fmt.Sprintf("a message may have at most %d MiB", maxMessageBytes>>20)

// vet returns why a message is refused before it is parsed, or "".
func vet(message []byte) string {
	if len(message) > maxMessageBytes {
		return tooLarge
	}
	depth, inString := 0, false
	for i := 0; i < len(message); i++ {
		switch c := message[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case inString:
		case c == '{' || c == '[':
			if depth++; depth > maxDepth {
				return fmt.Sprintf("a message may nest at most %d levels deep", maxDepth)
			}
		case c == '}' || c == ']':
			depth--
		}
	}
	return ""
}

// invalidRequest is the JSON-RPC answer to a message that was refused unread.
func invalidRequest(why string) []byte {
	doc, _ := json.Marshal(mcp.NewJSONRPCError(mcp.NewRequestId(nil), mcp.INVALID_REQUEST, why, nil)) // only strings and a number
	return append(doc, '\n')
}

// redactError redacts a JSON-RPC error, as the library's own quote what they
// refuse. The id stays, or the client would wait for ever. Results are redacted
// already, and are told apart by the name of the first object in the message.
func redactError(secrets *redact.Redactor, message []byte) []byte {
	const opening = ":{"
	head, rest, found := bytes.Cut(message, []byte(opening))
	if !found || !bytes.HasSuffix(head, []byte(`,"error"`)) {
		return message
	}
	rest, _ = secrets.JSON(rest)
	return slices.Concat(head, []byte(opening), rest)
}

func isBatch(message []byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(message), []byte("["))
}

// answerBatch answers a JSON array of messages, which revision 2025-03-26
// requires and the library refuses. The answer is nil if none needs one.
func (g *Gateway) answerBatch(batch []byte, answer func(message []byte) []byte) (doc []byte, ok bool) {
	var messages, answers []json.RawMessage
	if json.Unmarshal(batch, &messages) != nil || len(messages) == 0 || len(messages) > maxBatch {
		return invalidRequest(fmt.Sprintf("a batch must be a JSON array of 1 to %d messages", maxBatch)), false
	}
	for _, message := range messages {
		var head struct{ Method mcp.MCPMethod }
		if json.Unmarshal(message, &head) != nil || head.Method == mcp.MethodSubscriptionsListen { // which never ends
			answers = append(answers, invalidRequest("this message cannot be part of a batch"))
		} else if a := answer(message); json.Valid(a) {
			answers = append(answers, redactError(g.cfg.Secrets, a))
		} else if len(a) > 0 { // a refusal in plain text
			answers = append(answers, redactError(g.cfg.Secrets, invalidRequest(string(bytes.TrimSpace(a)))))
		}
	}
	if len(answers) == 0 {
		return nil, true
	}
	doc, _ = json.Marshal(answers) // each is valid JSON
	return append(doc, '\n'), true
}
