package tool

import (
	"bytes"
	"crypto/sha256"
	"encoding/base32"
	"encoding/json"
	"errors"
	"slices"
	"sort"
)

// paging is the part of an output that can be cut to fit: see [Call.SetPaging].
type paging struct {
	items int
	keep  func(n int) any
}

// SetPaging says that the output has this many items, and may be cut to fit.
// keep trims the output to its first n items, and returns the position at which
// the next page begins, or nil if nothing follows. It is called first with all
// the items, and then with fewer until the result fits.
func (c *Call) SetPaging(items int, keep func(n int) (next any)) {
	c.paging = paging{items, keep}
}

// A Cursor makes a tool paged, as a field of its input type with the tag
// `json:"-"`. P is what the tool remembers between pages, and is stored as JSON.
type Cursor[P any] struct {
	// From is where this page begins, and is zero on the first page. A caller
	// can forge it, so it must never decide what may be read.
	From P
}

// SetPaging is [Call.SetPaging] for positions of the cursor's type.
func (Cursor[P]) SetPaging(c *Call, items int, keep func(n int) (next *P)) {
	c.SetPaging(items, func(n int) any {
		if next := keep(n); next != nil {
			return next
		}
		return nil
	})
}

// cursorField is any *Cursor.
type cursorField interface{ decode(position []byte) error }

func (cur *Cursor[P]) decode(position []byte) error { return json.Unmarshal(position, &cur.From) }

// An Offset is an index in a position. Decoding refuses one that is negative or
// absurdly large, so that a forged cursor cannot cause a panic.
type Offset int

// UnmarshalJSON implements [json.Unmarshaler].
func (o *Offset) UnmarshalJSON(data []byte) error {
	err := json.Unmarshal(data, (*int)(o))
	if *o < 0 || *o > 1<<30 {
		return errors.New("offset out of range")
	}
	return err
}

// After is a position in a list that is sorted by key. Items may come and go
// between two pages, and no other item is lost or repeated.
type After struct {
	Key string `json:"k,omitempty"`
}

// ItemsAfter returns the items of all, which is in ascending order of key, that follow position.
func ItemsAfter[T any](position After, all []T, key func(*T) string) []T {
	if position.Key == "" {
		return all
	}
	return all[sort.Search(len(all), func(i int) bool { return key(&all[i]) > position.Key }):]
}

// Page sets *page to as many of the items after the cursor as fit the result.
// all is in ascending order of key, and no key is empty.
func Page[T any](c *Call, cursor Cursor[After], page *[]T, all []T, key func(*T) string) {
	rest := ItemsAfter(cursor.From, all, key)
	cursor.SetPaging(c, len(rest), func(n int) *After {
		*page = append([]T{}, rest[:n]...)
		if n == len(rest) {
			return nil
		}
		return &After{key(&rest[n-1])}
	})
}

const checksumBytes = 9

// cursorEncoding has no capitals or separators. With those, a cursor could by
// chance look like a vendor's token, and be redacted.
var cursorEncoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

// cursorChecksum ties a position to the tool and its arguments. It needs no
// key, so a cursor works on any replica and after a restart.
func (c *Call) cursorChecksum(position []byte) []byte {
	sum := sha256.Sum256(slices.Concat([]byte("cursor v1 "+c.Tool.Name), c.unredacted, position))
	return sum[:checksumBytes]
}

func (c *Call) encodeCursor(next any) (string, error) {
	if next == nil {
		return "", nil
	}
	position, err := json.Marshal(next)
	return cursorEncoding.EncodeToString(append(c.cursorChecksum(position), position...)), err
}

func (c *Call) decodeCursor(cursor string) (position json.RawMessage, err error) {
	data, err := cursorEncoding.DecodeString(cursor)
	if err != nil || len(data) <= checksumBytes || !bytes.Equal(data[:checksumBytes], c.cursorChecksum(data[checksumBytes:])) {
		return nil, badCursor()
	}
	return data[checksumBytes:], nil
}

func badCursor() *Error {
	return Invalid(FieldError{cursorArg, "does not belong to this tool and these arguments; repeat the arguments of the call that gave it, or leave it out to start again"})
}
