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

	// This is Go 1.27's encoding/json/v2.
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// lenient keeps one odd byte in a log line from failing its whole page.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

var errNotJSON = errors.New("it is not the expected JSON")

// Unmarshal is like json.Unmarshal, except that a struct field without
// omitempty or omitzero must be present, and may be null only if its type can hold
// a null, as a pointer can. Its errors name the field, and never quote a value.
// It does not support recursive types or embedded structs.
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
