package tool

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
)

// maxFaults bounds the error for a call with very many bad arguments.
const maxFaults = 20

// A normaliser turns arguments as clients send them into the one spelling
// that policy judges and a tool reads. Its messages say what is allowed, and
// never quote a value, which may be a secret.
type normaliser struct {
	faults                []FieldError
	assumptions, warnings []string
}

func (n *normaliser) fault(path, message string) {
	if len(n.faults) < maxFaults {
		n.faults = append(n.faults, FieldError{path, message})
	}
}

// A member is one name and value of a JSON object.
type member struct {
	name  string
	value json.RawMessage
}

// value returns raw in normal form, or nil after a fault.
func (n *normaliser) value(s *Schema, raw json.RawMessage, path string) json.RawMessage {
	var normal json.RawMessage
	var err error
	switch s.Type {
	case Object:
		normal, err = n.object(s, raw, path)
	case Array:
		normal = n.list(s, raw, path)
	default:
		normal, err = n.scalar(s, raw, path)
	}
	if err != nil {
		n.fault(path, err.Error())
		return nil
	}
	return normal
}

func (n *normaliser) object(s *Schema, raw json.RawMessage, path string) (json.RawMessage, error) {
	// Some clients send an object as the text of its JSON.
	given, err := splitObject([]byte(textOf(raw)))
	if err != nil {
		return nil, errors.New("must be an object")
	}
	if s.Properties == nil {
		return marshal(json.RawMessage(textOf(raw)))
	}
	return joinMembers(n.members(s, given, path)), nil
}

// members returns an object's members in normal form and order, with their defaults.
func (n *normaliser) members(s *Schema, given []member, path string) []member {
	names := s.names()
	values := make([]json.RawMessage, len(names))
	for _, m := range given {
		switch i := slices.Index(names, m.name); {
		case i < 0 && len(n.faults) == maxFaults:
		case i < 0:
			n.fault(join(path, m.name), "is not an argument of "+cmp.Or(path, "this tool")+", which takes "+cmp.Or(strings.Join(names, ", "), "none"))
		case values[i] != nil:
			n.fault(join(path, m.name), "is given twice")
		default:
			values[i] = m.value
		}
	}

	var normal []member
	for i, name := range names {
		if value := n.property(s.Properties[name], values[i], join(path, name), slices.Contains(s.Required, name)); value != nil {
			normal = append(normal, member{name, value})
		}
	}
	return normal
}

// property returns nil for one that is left out and has no default. raw is nil if it was not given.
func (n *normaliser) property(s *Schema, raw json.RawMessage, path string, required bool) json.RawMessage {
	if raw == nil || isBlank(raw) || !required && s.isPlaceholder(raw) {
		switch {
		case required:
			n.fault(path, "is required")
			return nil
		case s.Default == nil:
			return nil
		}
		raw = s.Default
		n.assumptions = append(n.assumptions, path+" was not given, so it is "+textOf(raw))
	}
	value := n.value(s, raw, path)
	if text := string(value); !required && s.Default == nil && (text == `""` || text == "[]" || text == "false" && s.OffByDefault) {
		return nil
	}
	return value
}

func isBlank(raw json.RawMessage) bool {
	return raw[0] == 'n' || raw[0] == '"' && strings.TrimSpace(textOf(raw)) == ""
}

// isPlaceholder reports whether raw is what some clients put in every optional
// argument, and cannot be meant as a value: the word null, or a 0 that s forbids.
func (s *Schema) isPlaceholder(raw json.RawMessage) bool {
	text := strings.TrimSpace(textOf(raw))
	if strings.EqualFold(text, "null") {
		if s.Enum != nil {
			_, err := s.choice(text)
			return err != nil
		}
		return s.Type != String || !s.Format.freeText()
	}
	if s.Type != Integer && s.Type != Number || s.inRange(0) {
		return false
	}
	f, err := parseNumber(text)
	return err == nil && f == 0
}

func (n *normaliser) list(s *Schema, raw json.RawMessage, path string) json.RawMessage {
	// Some clients send a list as the text of its JSON, or one item in place of a list.
	var given []json.RawMessage
	if json.Unmarshal([]byte(textOf(raw)), &given) != nil || given == nil {
		given = []json.RawMessage{raw}
	}
	if s.Items.Enum != nil || s.Items.Type == Integer || s.Items.Type == Number {
		given = splitWords(given)
	}

	items := make([]string, 0, len(given))
	for i, item := range given {
		itemPath := path + "[" + strconv.Itoa(i) + "]"
		if s.Items.Enum != nil {
			itemPath = path // its items are a set, and have no place
		}
		value := n.value(s.Items, item, itemPath)
		if value == nil {
			return nil
		}
		items = append(items, string(value))
	}
	if s.Items.Enum != nil {
		slices.Sort(items)
		items = slices.Compact(items)
	}
	return fmt.Appendf(nil, "[%s]", strings.Join(items, ","))
}

// splitWords replaces each string by its words, so that "a, b" is two items.
func splitWords(items []json.RawMessage) (words []json.RawMessage) {
	for _, item := range items {
		if item[0] != '"' {
			words = append(words, item)
			continue
		}
		for word := range strings.FieldsFuncSeq(textOf(item), func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,[]"`, r) }) {
			words = append(words, quote(word))
		}
	}
	return words
}

// textOf returns a JSON value as a person would have typed it, so that 149 and "149" are the same.
func textOf(raw json.RawMessage) string {
	if raw[0] != '"' {
		return string(raw)
	}
	text, _ := jsontext.AppendUnquote(nil, raw) // it replaces invalid UTF-8, and raw has no other fault
	return string(text)
}

func quote(text string) json.RawMessage {
	literal, _ := marshal(text) // a string always encodes
	return literal
}

// splitObject returns the members of a JSON object, those with the same name included.
func splitObject(object []byte) (members []member, err error) {
	d := jsontext.NewDecoder(bytes.NewBuffer(object), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if open, err := d.ReadToken(); err != nil || open.Kind() != '{' {
		return nil, errors.New("not an object")
	}
	for d.PeekKind() != '}' {
		key, err := d.ReadToken()
		if err != nil {
			return nil, err
		}
		name := key.String()
		value, err := d.ReadValue()
		if err != nil {
			return nil, err
		}
		members = append(members, member{name, bytes.Clone(value)})
	}
	if _, err := d.ReadToken(); err != nil || len(bytes.TrimSpace(object[d.InputOffset():])) > 0 {
		return nil, errors.New("more follows the object")
	}
	return members, nil
}

func joinMembers(members []member) json.RawMessage {
	object := []byte{'{'}
	for i, m := range members {
		if i > 0 {
			object = append(object, ',')
		}
		object, _ = jsontext.AppendQuote(object, m.name) // it replaces invalid UTF-8
		object = append(append(object, ':'), m.value...)
	}
	return append(object, '}')
}
