package upstream

import (
	"bytes"
	jsonv1 "encoding/json"
	"errors"
	"fmt"
	"math/bits"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	// This is Go 1.27's encoding/json/v2. It reads in one pass, and decoding is most of a large call's work.
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// lenient keeps one odd byte in a log line from failing its whole page.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// decode is json.Unmarshal that does not take a missing field for a zero. A
// field without omitempty must be present, and may be null only if it is a pointer.
func decode(body []byte, into any) error {
	if err := json.Unmarshal(body, into, lenient); err != nil {
		// The library's messages quote the body, which is not ours to show.
		if e, ok := errors.AsType[*json.SemanticError](err); ok && e.JSONPointer != "" {
			return fmt.Errorf("%s has the wrong type", e.JSONPointer[1:])
		}
		return errors.New("it is not the expected JSON")
	}
	_, err := shapeOf(reflect.TypeOf(into).Elem()).check(body, "the body")
	return err
}

// shape is what a Go type demands of JSON beyond its syntax.
type shape struct {
	nullable bool
	names    []string // of an object's fields
	fields   []*shape
	required uint64 // a bit for each of names
	element  *shape // of an array
}

// anything demands nothing.
var anything = &shape{nullable: true}

var shapes sync.Map // reflect.Type to *shape

func shapeOf(t reflect.Type) *shape {
	if s, ok := shapes.Load(t); ok {
		return s.(*shape)
	}
	s := new(shape)
	switch {
	case t == reflect.TypeFor[jsonv1.RawMessage]():
		s = anything
	case t.Kind() == reflect.Pointer:
		*s = *shapeOf(t.Elem())
		s.nullable = true
	case t.Kind() == reflect.Slice:
		s.element = shapeOf(t.Elem())
	case t.Kind() == reflect.Struct && t != reflect.TypeFor[time.Time]():
		for f := range t.Fields() {
			name, optional := strings.CutSuffix(f.Tag.Get("json"), ",omitempty")
			field := *shapeOf(f.Type)
			if optional {
				field.nullable = true
			} else {
				s.required |= 1 << len(s.names)
			}
			s.names, s.fields = append(s.names, name), append(s.fields, &field)
		}
	}
	shapes.Store(t, s)
	return s
}

// check walks the value at the start of doc, which is valid JSON, and returns
// what follows it.
func (s *shape) check(doc []byte, name string) (rest []byte, err error) {
	switch doc = skipSeparators(doc); doc[0] {
	case '"':
		return skipString(doc), nil
	case '[':
		element := s.element
		if element == nil {
			element = anything
		}
		for doc = skipSeparators(doc[1:]); doc[0] != ']'; doc = skipSeparators(doc) {
			if doc, err = element.check(doc, name); err != nil {
				return nil, err
			}
		}
		return doc[1:], nil
	case '{':
		missing := s.required
		for doc = skipSeparators(doc[1:]); doc[0] != '}'; doc = skipSeparators(doc) {
			rest := skipString(doc)
			key := doc[1 : len(doc)-len(rest)-1]
			field, fieldName := anything, ""
			if i := slices.Index(s.names, string(key)); i >= 0 {
				field, fieldName = s.fields[i], s.names[i]
				missing &^= 1 << i
			}
			if doc, err = field.check(rest, fieldName); err != nil {
				return nil, err
			}
		}
		if missing != 0 {
			return nil, fmt.Errorf("%s lacks %s", name, s.names[bits.TrailingZeros64(missing)])
		}
		return doc[1:], nil
	case 'n':
		if !s.nullable {
			return nil, fmt.Errorf("%s is null", name)
		}
	}
	for len(doc) > 0 && doc[0] != ',' && doc[0] != ']' && doc[0] != '}' {
		doc = doc[1:]
	}
	return doc, nil
}

func skipSeparators(doc []byte) []byte {
	for doc[0] <= ' ' || doc[0] == ',' || doc[0] == ':' {
		doc = doc[1:]
	}
	return doc
}

func skipString(doc []byte) []byte {
	for end := 0; ; {
		end += 1 + bytes.IndexByte(doc[end+1:], '"')
		if slashes := end - len(bytes.TrimRight(doc[:end], `\`)); slashes%2 == 0 {
			return doc[end+1:]
		}
	}
}
