package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A node is a JSON value that keeps the order of its members, for listing it
// to a person.
type node struct {
	key      string
	open     json.Delim // '{' or '[', or 0 for a single value
	text     string     // of a single value
	children []node
}

func parseNode(doc []byte) (node, error) {
	d := json.NewDecoder(bytes.NewReader(doc))
	d.UseNumber()
	return readNode(d, "")
}

func readNode(d *json.Decoder, key string) (node, error) {
	token, err := d.Token()
	open, ok := token.(json.Delim)
	if !ok {
		return node{key: key, text: wording(key, token)}, err
	}
	n := node{key: key, open: open}
	for d.More() {
		name := json.Token("")
		if open == '{' {
			name, _ = d.Token() // an error shows again at the value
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

// wording returns a single value as a person would write it.
func wording(key string, value json.Token) string {
	switch value := value.(type) {
	case nil:
		return "-"
	case json.Number:
		switch n, _ := value.Float64(); {
		case !strings.HasSuffix(key, "_bytes"):
		case n >= 1e9:
			return fmt.Sprintf("%s (%.1f GB)", value, n/1e9)
		case n >= 1e6:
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

// members lists an object's members, a line or an indented block each.
func (n node) members() string {
	var b strings.Builder
	for _, m := range n.children {
		switch value := m.block(); {
		case value == "" && m.open == 0:
		case value == "":
			fmt.Fprintf(&b, "%s: none\n", m.key)
		case m.open == 0 && !strings.Contains(value, "\n"):
			fmt.Fprintf(&b, "%s: %s\n", m.key, value)
		default:
			fmt.Fprintf(&b, "%s:\n  %s\n", m.key, indented(value, "  "))
		}
	}
	return b.String()
}

// block returns the value's lines, with no break after the last.
func (n node) block() string {
	text := n.text
	switch n.open {
	case '{':
		text = n.members()
	case '[':
		if text = n.table(); text == "" {
			var b strings.Builder
			for _, item := range n.children {
				b.WriteString("- " + indented(item.block(), "  ") + "\n")
			}
			text = b.String()
		}
	}
	return strings.TrimSuffix(text, "\n")
}

// widestTable is what a wide terminal shows without wrapping.
const widestTable = 190

// table lays out a list of flat objects in columns, or returns "" if it is not
// one, or would not fit.
func (n node) table() string {
	var columns []string
	for _, row := range n.children {
		for _, cell := range row.children {
			if row.open != '{' || cell.open != 0 || strings.ContainsAny(cell.text, "\n\t\f\v") {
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
	text := table(columns, rows)
	for line := range strings.Lines(text) {
		if len(line) > widestTable {
			return ""
		}
	}
	return text
}
