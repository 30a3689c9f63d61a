package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A node is a parsed JSON value, for printing as text. Unlike a map, it keeps the
// order of an object's members.
type node struct {
	key      string
	delim    json.Delim // '{' or '[', or 0 for a scalar
	text     string     // of a scalar
	children []node
}

func parseNode(doc []byte) (node, error) {
	d := json.NewDecoder(bytes.NewReader(doc))
	d.UseNumber()
	return readNode(d, "")
}

func readNode(d *json.Decoder, key string) (node, error) {
	token, err := d.Token()
	delim, ok := token.(json.Delim)
	if !ok {
		return node{key: key, text: formatScalar(key, token)}, err
	}
	n := node{key: key, delim: delim}
	for d.More() {
		name := json.Token("")
		if delim == '{' {
			name, _ = d.Token() // reading the value returns the same error
		}
		child, err := readNode(d, fmt.Sprint(name))
		if err != nil {
			return n, err
		}
		n.children = append(n.children, child)
	}
	_, err = d.Token()
	return n, err
}

// formatScalar formats a scalar. It adds MB or GB to large sizes, and drops the
// fractional seconds of a timestamp.
func formatScalar(key string, value json.Token) string {
	switch value := value.(type) {
	case nil:
		return "-"
	case json.Number:
		n, _ := value.Float64()
		isSize := strings.HasSuffix(key, "_bytes")
		switch {
		case isSize && n >= 1e9:
			return fmt.Sprintf("%s (%.1f GB)", value, n/1e9)
		case isSize && n >= 1e6:
			return fmt.Sprintf("%s (%.1f MB)", value, n/1e6)
		}
	case string:
		if at, err := time.Parse(time.RFC3339, value); err == nil && key != "content" {
			return at.Format(time.RFC3339)
		}
		return strings.ReplaceAll(value, "\r\n", "\n")
	}
	return fmt.Sprint(value)
}

// formatMembers formats each member of an object as a line or an hangingIndent block.
func (n node) formatMembers() string {
	var b strings.Builder
	for _, m := range n.children {
		value := m.format()
		switch {
		case value == "" && m.delim == 0: // an empty string is left out
		case value == "":
			fmt.Fprintf(&b, "%s: none\n", m.key)
		case m.delim == 0 && !strings.Contains(value, "\n"):
			fmt.Fprintf(&b, "%s: %s\n", m.key, value)
		default:
			fmt.Fprintf(&b, "%s:\n  %s\n", m.key, hangingIndent(value, "  "))
		}
	}
	return b.String()
}

// format formats any value, without a final newline.
func (n node) format() string {
	text := n.text
	switch n.delim {
	case '{':
		text = n.formatMembers()
	case '[':
		text = n.formatAsTable()
		if text == "" {
			var b strings.Builder
			for _, item := range n.children {
				b.WriteString("- " + hangingIndent(item.format(), "  ") + "\n")
			}
			text = b.String()
		}
	}
	return strings.TrimSuffix(text, "\n")
}

// maxTableWidth is what a wide terminal shows without wrapping.
const maxTableWidth = 190

// formatAsTable formats an array of flat objects in columns. It returns "" for any
// other array, and for a table that would be too wide.
func (n node) formatAsTable() string {
	var columns []string
	for _, row := range n.children {
		for _, cell := range row.children {
			if row.delim != '{' || cell.delim != 0 || strings.ContainsAny(cell.text, "\n\t\f\v") {
				return ""
			}
			if !slices.Contains(columns, cell.key) {
				columns = append(columns, cell.key)
			}
		}
	}
	if len(columns) == 0 {
		return ""
	}
	var rows [][]string
	for _, row := range n.children {
		cells := make([]string, len(columns))
		for _, cell := range row.children {
			cells[slices.Index(columns, cell.key)] = cell.text
		}
		rows = append(rows, cells)
	}
	text := formatTable(columns, rows)
	for line := range strings.Lines(text) {
		if len(line) > maxTableWidth {
			return ""
		}
	}
	return text
}
