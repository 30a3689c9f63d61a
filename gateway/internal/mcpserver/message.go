package mcpserver

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/mark3labs/mcp-go/mcp"
)

// The limits of one incoming message, on every transport.
const (
	maxMessageBytes = 1 << 20
	maxDepth        = 32
	maxBatch        = 32
)

var (
	errTooLarge = fmt.Errorf("a message may have at most %d MiB", maxMessageBytes>>20)
	errTooDeep  = fmt.Errorf("a message may nest at most %d levels deep", maxDepth)
)

// checkLimits refuses a message that is too large or too deep to be parsed.
func checkLimits(message []byte) error {
	if len(message) > maxMessageBytes {
		return errTooLarge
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
			depth++
			if depth > maxDepth {
				return errTooDeep
			}
		case c == '}' || c == ']':
			depth--
		}
	}
	return nil
}

// invalidRequest returns the JSON-RPC error for a message that was refused
// before its id was read.
func invalidRequest(why string) []byte {
	doc, _ := json.Marshal(mcp.NewJSONRPCError(mcp.NewRequestId(nil), mcp.INVALID_REQUEST, why, nil)) // only strings and a number
	return append(doc, '\n')
}

func isBatch(message []byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(message), []byte("["))
}

// answerBatch answers a JSON array of messages, which revision 2025-03-26
// allows and mcp-go refuses. Handle must return answers that are ready to send,
// and clean makes a refusal so. The result is nil if no message needs an answer.
func answerBatch(batch []byte, clean, handle func(message []byte) []byte) ([]byte, error) {
	var messages, answers []json.RawMessage
	if json.Unmarshal(batch, &messages) != nil || len(messages) == 0 || len(messages) > maxBatch {
		return nil, fmt.Errorf("a batch must be a JSON array of 1 to %d messages", maxBatch)
	}
	for _, message := range messages {
		var request struct{ Method mcp.MCPMethod }
		// A subscription would never let the batch end.
		if json.Unmarshal(message, &request) != nil || request.Method == mcp.MethodSubscriptionsListen {
			answers = append(answers, clean(invalidRequest("this message cannot be part of a batch")))
			continue
		}
		answer := handle(message)
		if json.Valid(answer) {
			answers = append(answers, answer)
		} else if len(answer) > 0 { // mcp-go refuses some headers in plain text
			answers = append(answers, clean(invalidRequest(string(bytes.TrimSpace(answer)))))
		}
	}
	if len(answers) == 0 {
		return nil, nil
	}
	doc, _ := json.Marshal(answers) // each is valid JSON
	return append(doc, '\n'), nil
}
