// Package strictjson decodes JSON without mistaking a missing field for a zero.
package strictjson

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"sync"
	"time"

	// This is Go 1.27's encoding/json/v2.
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// lenient keeps one odd byte in a log line from failing its whole page.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

var errNotJSON = errors.New("it is not the expected JSON")

// Unmarshal is like json.Unmarshal, except that a struct field without
// omitempty must be present, and may be null only if its type can hold a null,
// as a pointer can. Its errors name the field, and never quote a value.
func Unmarshal(data []byte, into any) error {
	dec := decoders.Get().(*jsontext.Decoder)
	dec.Reset(bytes.NewBuffer(data), lenient) // a bytes.Buffer is read in place
	defer func() {
		dec.Reset(new(bytes.Buffer))
		decoders.Put(dec)
	}()

	v := reflect.ValueOf(into).Elem()
	if err := decoderFor(v.Type())(dec, v); err != nil {
		return describe(err)
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return errNotJSON
	}
	return nil
}

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// A fieldError says what is wrong with the value at a place in the document.
type fieldError struct {
	at      jsontext.Pointer
	problem string
}

func (e *fieldError) Error() string {
	return fmt.Sprintf("%s %s", cmp.Or(strings.TrimPrefix(string(e.at), "/"), "the body"), e.problem)
}

// describe replaces the library's errors, which quote the document.
func describe(err error) error {
	if e, ok := errors.AsType[*fieldError](err); ok {
		return e
	}
	if e, ok := errors.AsType[*json.SemanticError](err); ok && e.JSONPointer != "" {
		return &fieldError{e.JSONPointer, "has the wrong type"}
	}
	return errNotJSON
}

// A decodeFunc reads the next JSON value into v. Structs, and the pointers and
// slices that lead to them, are decoded here, so that one pass both decodes and
// checks. All other values are left to the library.
type decodeFunc func(dec *jsontext.Decoder, v reflect.Value) error

var decodeFuncs sync.Map // reflect.Type to decodeFunc

func decoderFor(t reflect.Type) decodeFunc {
	if decode, ok := decodeFuncs.Load(t); ok {
		return decode.(decodeFunc)
	}
	decode := newDecoder(t, false)
	decodeFuncs.Store(t, decode)
	return decode
}

func newDecoder(t reflect.Type, optional bool) decodeFunc {
	decode := decodeWithLibrary
	nullable := optional
	switch {
	case t == reflect.TypeFor[time.Time]():
	case t.Kind() == reflect.Interface, reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
		return decodeWithLibrary // such as json.RawMessage, which keeps a null
	case t.Kind() == reflect.Pointer:
		decode, nullable = pointerDecoder(t), true
	case t.Kind() == reflect.Slice && t.Elem().Kind() != reflect.Uint8:
		decode = sliceDecoder(t)
	case t.Kind() == reflect.Struct:
		decode = structDecoder(t)
	}
	return func(dec *jsontext.Decoder, v reflect.Value) error {
		if dec.PeekKind() != 'n' {
			return decode(dec, v)
		}
		if err := dec.SkipValue(); err != nil {
			return err
		}
		if !nullable {
			return &fieldError{dec.StackPointer(), "is null"}
		}
		v.SetZero()
		return nil
	}
}

func decodeWithLibrary(dec *jsontext.Decoder, v reflect.Value) error {
	return json.UnmarshalDecode(dec, v.Addr().Interface())
}

func pointerDecoder(t reflect.Type) decodeFunc {
	decodeElem := newDecoder(t.Elem(), false)
	return func(dec *jsontext.Decoder, v reflect.Value) error {
		v.Set(reflect.New(t.Elem()))
		return decodeElem(dec, v.Elem())
	}
}

func sliceDecoder(t reflect.Type) decodeFunc {
	decodeElem, empty := newDecoder(t.Elem(), false), reflect.MakeSlice(t, 0, 0)
	return func(dec *jsontext.Decoder, v reflect.Value) error {
		if err := begin(dec, '['); err != nil {
			return err
		}
		v.Set(empty)
		for i := 0; dec.PeekKind() != ']'; i++ {
			v.Grow(1)
			v.SetLen(i + 1)
			if err := decodeElem(dec, v.Index(i)); err != nil {
				return err
			}
		}
		_, err := dec.ReadToken()
		return err
	}
}

type field struct {
	name     string
	index    int
	required bool
	decode   decodeFunc
}

func structDecoder(t reflect.Type) decodeFunc {
	var fields []field
	byName := map[string]*field{}
	for f := range t.Fields() {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		if !f.IsExported() || name == "-" {
			continue
		}
		optional := strings.Contains(options, "omitempty")
		fields = append(fields, field{cmp.Or(name, f.Name), f.Index[0], !optional, newDecoder(f.Type, optional)})
	}
	for i := range fields {
		byName[fields[i].name] = &fields[i]
	}

	return func(dec *jsontext.Decoder, v reflect.Value) error {
		if err := begin(dec, '{'); err != nil {
			return err
		}
		present := make([]bool, v.NumField())
		for dec.PeekKind() != '}' {
			name, err := dec.ReadToken()
			if err != nil {
				return err
			}
			if f := byName[name.String()]; f != nil {
				present[f.index] = true
				err = f.decode(dec, v.Field(f.index))
			} else {
				err = dec.SkipValue()
			}
			if err != nil {
				return err
			}
		}
		if _, err := dec.ReadToken(); err != nil {
			return err
		}
		for _, f := range fields {
			if f.required && !present[f.index] {
				return &fieldError{dec.StackPointer(), "lacks " + f.name}
			}
		}
		return nil
	}
}

// begin reads the bracket that opens an array or an object.
func begin(dec *jsontext.Decoder, bracket jsontext.Kind) error {
	if dec.PeekKind() == bracket {
		_, err := dec.ReadToken()
		return err
	}
	if err := dec.SkipValue(); err != nil {
		return err
	}
	return &json.SemanticError{JSONPointer: dec.StackPointer()}
}
