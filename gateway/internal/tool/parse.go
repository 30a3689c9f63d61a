package tool

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github-backup-mcp/redact"
	"github-backup-mcp/upstream/errcode"
)

// maxFaults bounds the error for a call with very many unknown arguments.
const maxFaults = 20

// Parse normalises a call's arguments. What a write would store or mail goes
// through secrets first, so that the preview shows what will be sent.
func (t *Tool) Parse(arguments json.RawMessage, secrets *redact.Redactor) (*Call, error) {
	given, faults, err := t.split(arguments)
	if err != nil {
		return nil, Errorf(errcode.InvalidArgument, "the arguments must be a JSON object")
	}
	in := reflect.New(t.in)
	var shared common
	c := &Call{Tool: t, in: in.Interface(), Args: make(map[string]string, len(t.params)), Progress: func(int, int, string) {}}
	for i := range t.params {
		p, owner := &t.params[i], in.Elem()
		if p.common {
			owner = reflect.ValueOf(&shared).Elem()
		}
		if err := c.bind(p, owner.FieldByIndex(p.field.Index), given[i]); err != nil {
			faults = append(faults, FieldError{p.name, err.Error()})
		}
	}
	c.ApprovalToken, c.Context = string(shared.ApprovalToken), shared.Context
	if c.Request, err = marshal(c.in); err != nil {
		return nil, err
	}
	c.typed = c.Request
	if len(faults) == 0 && shared.Cursor != "" {
		if c.From, err = c.readCursor(string(shared.Cursor)); err != nil {
			faults = append(faults, FieldError{"cursor", err.Error()})
		}
	}
	if len(faults) > 0 {
		return nil, Invalid(faults...)
	}

	if t.Effect == Writes {
		if clean, n := secrets.JSON(c.Request); n > 0 {
			c.Request = clean
			c.Warn("%d secret(s) in the arguments were replaced by a marker, and are neither stored nor sent", n)
			return c, json.Unmarshal(clean, c.in)
		}
	}
	return c, nil
}

// Invalid returns the error for bad arguments.
func Invalid(faults ...FieldError) *Error {
	sentences := make([]string, len(faults))
	for i, f := range faults {
		sentences[i] = f.Field + ": " + f.Message
	}
	return &Error{Code: errcode.InvalidArgument, Fields: faults, Message: "correct the arguments and call again. " + strings.Join(sentences, ". ")}
}

// split returns the raw value of each param, and the names that fit none.
func (t *Tool) split(arguments json.RawMessage) (given []json.RawMessage, faults []FieldError, err error) {
	given = make([]json.RawMessage, len(t.params))
	if len(arguments) == 0 || string(arguments) == "null" {
		return given, nil, nil
	}
	d := json.NewDecoder(bytes.NewReader(arguments))
	if open, _ := d.Token(); open != json.Delim('{') {
		return nil, nil, errors.New("not an object")
	}
	for d.More() && len(faults) < maxFaults {
		key, err := d.Token()
		if err != nil {
			return nil, nil, err
		}
		var value json.RawMessage
		if err := d.Decode(&value); err != nil {
			return nil, nil, err
		}
		name, _ := key.(string)
		switch i := slices.IndexFunc(t.params, func(p param) bool { return p.name == name }); {
		case i < 0:
			faults = append(faults, FieldError{name, "is not an argument of this tool, which takes " + t.argumentNames()})
		case given[i] != nil:
			faults = append(faults, FieldError{name, "is given twice"})
		default:
			given[i] = value
		}
	}
	return given, faults, nil
}

func (t *Tool) argumentNames() string {
	if len(t.params) == 0 {
		return "none"
	}
	names := make([]string, len(t.params))
	for i, p := range t.params {
		names[i] = p.name
	}
	return strings.Join(names, ", ")
}

// bind sets the field v from raw, which is nil if the argument was left out.
func (c *Call) bind(p *param, v reflect.Value, raw json.RawMessage) (err error) {
	var text string
	if raw != nil {
		if text, err = p.textOf(raw); err != nil {
			return err
		}
	}
	if strings.TrimSpace(text) == "" {
		switch {
		case p.required:
			return errors.New("is required")
		case p.fallback == "":
			return nil
		}
		text = p.fallback
		c.assumptions = append(c.assumptions, p.name+" was not given, so it is "+text)
	}
	if text, err = p.set(c, v, text); text != "" && p.decisive() {
		c.Args[p.name] = text
	}
	return err
}
