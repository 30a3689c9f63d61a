package tool

import (
	"encoding/json"
	"slices"
	"strings"

	"github-backup-mcp/redact"
	"github-backup-mcp/upstream/errcode"
)

// clientArguments are added to every call by some clients, such as n8n. The
// model cannot leave them out, so they are ignored.
var clientArguments = []string{"toolCallId", "sessionId", "action", "chatInput"}

// Parse normalises a call's arguments. What a write would store or mail goes
// through secrets first, so that the preview shows what will be sent.
func (t *Tool) Parse(arguments json.RawMessage, secrets *redact.Redactor) (*Call, error) {
	if len(arguments) == 0 || string(arguments) == "null" {
		arguments = json.RawMessage("{}")
	}
	given, err := splitObject(arguments)
	if err != nil {
		return nil, Errorf(errcode.InvalidArgument, "the arguments must be a JSON object")
	}
	given = slices.DeleteFunc(given, func(m member) bool {
		return slices.Contains(clientArguments, m.name) && t.input.Properties[m.name] == nil
	})
	var n normaliser
	members := n.members(t.input, given, "")
	if len(n.faults) > 0 {
		return nil, Invalid(n.faults...)
	}

	c := &Call{Tool: t, Args: t.policyArgs(members), Progress: func(int, int, string) {}, assumptions: n.assumptions, warnings: n.warnings}
	var cursor string
	var own []member
	for _, m := range members {
		switch m.name {
		case cursorArg:
			cursor = textOf(m.value)
		case tokenArg:
			c.ApprovalToken = textOf(m.value)
		case contextArg:
			c.Context = textOf(m.value)
		default:
			own = append(own, m)
		}
	}
	c.Request = joinMembers(own)
	c.unredacted = c.Request
	if cursor != "" {
		if c.Position, err = c.decodeCursor(cursor); err != nil {
			return nil, err
		}
	}
	if t.Effect == Writes {
		if clean, found := secrets.JSON(c.Request); found > 0 {
			c.Request = clean
			c.Warn("%d secret(s) in the arguments were replaced by a marker, and are neither stored nor sent", found)
		}
	}
	return c, nil
}

// policyArgs returns the arguments as the texts that rules match.
func (t *Tool) policyArgs(members []member) map[string]string {
	args := make(map[string]string, len(members))
	for _, name := range t.input.Order {
		if t.input.Properties[name].OffByDefault {
			args[name] = "false"
		}
	}
	for _, m := range members {
		switch s := t.input.Properties[m.name]; {
		case m.name == cursorArg, m.name == tokenArg:
		case s.Items != nil && s.Items.Enum != nil:
			var items []string
			_ = json.Unmarshal(m.value, &items) // it has just been made from strings
			args[m.name] = strings.Join(items, ",")
		default:
			args[m.name] = strings.TrimSpace(textOf(m.value))
		}
	}
	return args
}
