package tool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
)

// Def defines a tool by Go types. The fields of In are its arguments: strings,
// numbers, booleans, slices and structs of those, the types that select a
// [Format], and at most one [Cursor]. Besides json, they take these tags:
//
//	desc      what the argument means
//	required  "true" if it must be given
//	default   the value assumed otherwise
//	enum      the allowed strings, with commas between
//	min, max  a number outside these, or a string with over max characters, is refused
//	clamp     an integer above this is lowered to it, with a warning
//	policy    "named" if only rules that name the tool match it, "-" if none does
//
// An argument that is added to a released tool has no default, which would
// change [Call.Digest]. If another tool has one of that name, it is "named".
//
// A field of Out with the tag `schema:"opaque"` is published without its
// properties, to keep tools/list small.
type Def[In, Out any] struct {
	Info
	Preview func(context.Context, *Call, *In) (string, error)
	Run     func(context.Context, *Call, *In) (*Out, error)
}

// ResolvingDef is a [Def] for a tool that first looks up what its arguments
// refer to. See [Spec] for the three functions.
type ResolvingDef[In, Found, Out any] struct {
	Info
	Resolve func(context.Context, *Call, *In) (found Found, repositories []string, err error)
	Preview func(context.Context, *Call, *In, Found) (string, error)
	Run     func(context.Context, *Call, *In, Found) (*Out, error)
}

// New returns the tool that d defines. Like regexp.MustCompile, it panics on a bad definition.
func New[In, Out any](d Def[In, Out]) *Tool {
	resolving := ResolvingDef[In, struct{}, Out]{Info: d.Info}
	if d.Preview != nil {
		resolving.Preview = func(ctx context.Context, c *Call, in *In, _ struct{}) (string, error) { return d.Preview(ctx, c, in) }
	}
	if d.Run != nil {
		resolving.Run = func(ctx context.Context, c *Call, in *In, _ struct{}) (*Out, error) { return d.Run(ctx, c, in) }
	}
	return NewResolving(resolving)
}

// NewResolving returns the tool that d defines, and panics on a bad definition.
func NewResolving[In, Found, Out any](d ResolvingDef[In, Found, Out]) *Tool {
	input, inputErr := inputSchema(reflect.TypeFor[In](), 0)
	output, outputErr := outputSchema(reflect.TypeFor[Out](), 0)
	if err := errors.Join(inputErr, outputErr); err != nil {
		panic(fmt.Errorf("tool %q: %w", d.Name, err))
	}
	cursor := cursorIndex(reflect.TypeFor[In]())
	spec := Spec{Info: d.Info, Input: input, Output: output, Paged: cursor != nil}

	type resolved struct {
		in    In
		found Found
	}
	spec.Resolve = func(ctx context.Context, c *Call) (_ any, repositories []string, err error) {
		r := new(resolved)
		if err = decodeInput(c, &r.in, cursor); err == nil && d.Resolve != nil {
			r.found, repositories, err = d.Resolve(ctx, c, &r.in)
		}
		return r, repositories, err
	}
	if d.Preview != nil {
		spec.Preview = func(ctx context.Context, c *Call, found any) (string, error) {
			r := found.(*resolved)
			return d.Preview(ctx, c, &r.in, r.found)
		}
	}
	if d.Run != nil {
		spec.Run = func(ctx context.Context, c *Call, found any) (any, error) {
			r := found.(*resolved)
			return d.Run(ctx, c, &r.in, r.found)
		}
	}
	t, err := Define(spec)
	if err != nil {
		panic(err)
	}
	return t
}

// decodeInput fills the struct that in points to. cursor is the index of its Cursor, if it has one.
func decodeInput(c *Call, in any, cursor []int) error {
	if err := json.Unmarshal(c.Request, in); err != nil {
		if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return Invalid(FieldError{e.Field, "is out of range"})
		}
		return err
	}
	if c.Position == nil {
		return nil
	}
	if reflect.ValueOf(in).Elem().FieldByIndex(cursor).Addr().Interface().(cursorField).decode(c.Position) != nil {
		return badCursor()
	}
	return nil
}

func cursorIndex(in reflect.Type) []int {
	for _, f := range reflect.VisibleFields(in) {
		if !f.Anonymous && reflect.PointerTo(f.Type).Implements(reflect.TypeFor[cursorField]()) {
			return f.Index
		}
	}
	return nil
}
