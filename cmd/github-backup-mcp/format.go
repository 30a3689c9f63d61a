package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github-backup-mcp/redact"
)

// printText prints text with its control characters escaped, so that it cannot drive the terminal.
func printText(text string) error {
	_, err := fmt.Print(redact.Visible(text))
	return err
}

// printJSON prints v on one line, with the same characters escaped.
func printJSON(v any) error {
	doc, err := json.Marshal(v)
	if err != nil {
		return err
	}
	_, err = fmt.Println(redact.VisibleJSON(doc))
	return err
}

// formatTable aligns rows under their headings.
func formatTable(headings []string, rows [][]string) string {
	var aligned, trimmed strings.Builder
	w := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, strings.ToUpper(strings.Join(headings, "\t")))
	for _, row := range rows {
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	w.Flush()
	for line := range strings.Lines(aligned.String()) {
		trimmed.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return trimmed.String()
}

// hangingIndent indents every line of text except the first.
func hangingIndent(text, indent string) string { return strings.ReplaceAll(text, "\n", "\n"+indent) }

func formatTime(t time.Time) string {
	if t.IsZero() {
		return "never"
	}
	return t.UTC().Format(time.RFC3339)
}
