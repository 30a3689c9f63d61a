package strictjson

import (
	"bytes"
	"cmp"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A decodeFunc reads the next JSON value into v. Structs, and the pointers and
// slices that lead to them, are decoded here, so that one pass both decodes and
// checks. Most other values are left to the library.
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
	case t == reflect.TypeFor[string]():
		decode = decodeString
	case t == reflect.TypeFor[int](), t == reflect.TypeFor[int64]():
		decode = decodeInt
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

// decodeString and decodeInt save the library's cost for each call on the most common fields.
func decodeString(dec *jsontext.Decoder, v reflect.Value) error {
	token, err := readKind(dec, '"')
	if err == nil {
		v.SetString(token.String())
	}
	return err
}

func decodeInt(dec *jsontext.Decoder, v reflect.Value) error {
	number, err := dec.ReadValue()
	if err != nil {
		return err
	}
	n, err := strconv.ParseInt(string(number), 10, 64)
	if err != nil || v.OverflowInt(n) {
		return wrongType(dec)
	}
	v.SetInt(n)
	return nil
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
		if _, err := readKind(dec, '['); err != nil {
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
	index    int // in the struct
	required bool
	decode   decodeFunc
}

func structDecoder(t reflect.Type) decodeFunc {
	var fields []field
	for f := range t.Fields() {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		if !f.IsExported() || name == "-" {
			continue
		}
		optional := strings.Contains(options, "omitempty") || strings.Contains(options, "omitzero")
		fields = append(fields, field{cmp.Or(name, f.Name), f.Index[0], !optional, newDecoder(f.Type, optional)})
	}

	return func(dec *jsontext.Decoder, v reflect.Value) error {
		if _, err := readKind(dec, '{'); err != nil {
			return err
		}
		present := make([]bool, len(fields))
		for dec.PeekKind() != '}' {
			name, err := dec.ReadValue()
			if err != nil {
				return err
			}
			if i := indexOf(fields, name); i >= 0 {
				present[i] = true
				err = fields[i].decode(dec, v.Field(fields[i].index))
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
		for i := range fields {
			if fields[i].required && !present[i] {
				return &fieldError{dec.StackPointer(), "lacks " + fields[i].name}
			}
		}
		return nil
	}
}

// indexOf returns the index of the field that a JSON string names, or -1.
func indexOf(fields []field, quoted jsontext.Value) int {
	name := []byte(quoted[1 : len(quoted)-1])
	if bytes.IndexByte(name, '\\') >= 0 {
		name, _ = jsontext.AppendUnquote(nil, quoted) // it fails only for invalid UTF-8, which names no field
	}
	for i := range fields {
		if fields[i].name == string(name) {
			return i
		}
	}
	return -1
}

// readKind reads the next token, which must be of the given kind.
func readKind(dec *jsontext.Decoder, kind jsontext.Kind) (jsontext.Token, error) {
	if dec.PeekKind() == kind {
		return dec.ReadToken()
	}
	if err := dec.SkipValue(); err != nil {
		return jsontext.Token{}, err
	}
	return jsontext.Token{}, wrongType(dec)
}

// wrongType returns the error that the library would give for the value just read.
func wrongType(dec *jsontext.Decoder) error {
	return &json.SemanticError{JSONPointer: dec.StackPointer()}
}
