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

// A Position is what a cursor remembers. Each tool uses the fields it needs.
// A caller can forge one, so it must never decide what may be read.
type Position struct {
	Offset int    `json:"o,omitempty"`
	Skip   int    `json:"s,omitempty"`
	Micros int64  `json:"t,omitempty"`
	ID     int64  `json:"i,omitempty"`
	Key    string `json:"k,omitempty"`
}

// Cuttable says that the output has n items, and can be cut short to fit.
// keep trims it to its first k items, and returns where the next page begins,
// or nil if nothing follows. It is called first with n, and then with less.
func (c *Call) Cuttable(n int, keep func(k int) *Position) {
	c.items, c.keep = n, keep
}

// Page sets *list to a page of all, which is in ascending order of key: up to
// limit items after the cursor. Items may come and go between calls, and no
// other is lost or repeated. Each cursor carries c.From.ID on, where the tool
// can pin a choice that it made.
func Page[T any](c *Call, list *[]T, all []T, limit int, key func(*T) string) {
	rest := all[sort.Search(len(all), func(i int) bool { return key(&all[i]) > c.From.Key }):]
	c.Cuttable(min(limit, len(rest)), func(k int) *Position {
		*list = append([]T{}, rest[:k]...)
		if k == len(rest) {
			return nil
		}
		return &Position{Key: key(&rest[k-1]), ID: c.From.ID}
	})
}

const sealBytes = 9

// cursorText has no capitals or separators, with which a cursor could by chance
// spell a vendor's token, and be redacted.
var cursorText = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

// seal ties a position to the tool and its arguments. It needs no key, so a
// cursor works on any replica and after a restart.
func (c *Call) seal(position []byte) []byte {
	sum := sha256.Sum256(slices.Concat([]byte("cursor v1 "+c.Tool.Name), c.typed, position))
	return sum[:sealBytes]
}

func (c *Call) cursor(p *Position) string {
	if p == nil {
		return ""
	}
	position, _ := json.Marshal(p) // only numbers and a string
	return cursorText.EncodeToString(append(c.seal(position), position...))
}

func (c *Call) readCursor(cursor string) (Position, error) {
	var p Position
	data, err := cursorText.DecodeString(cursor)
	if err != nil || len(data) < sealBytes || !bytes.Equal(data[:sealBytes], c.seal(data[sealBytes:])) ||
		json.Unmarshal(data[sealBytes:], &p) != nil || min(p.Offset, p.Skip) < 0 || max(p.Offset, p.Skip) > 1<<30 {
		return Position{}, errors.New("does not belong to this tool and these arguments; repeat the arguments of the call that gave it, or leave it out to start again")
	}
	return p, nil
}
