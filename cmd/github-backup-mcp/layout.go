package main

import (
	"fmt"
	"strings"
	"text/tabwriter"
	"time"
)

// table aligns rows under their headings.
func table(headings []string, rows [][]string) string {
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

// indented puts margin before each line of text but the first.
func indented(text, margin string) string { return strings.ReplaceAll(text, "\n", "\n"+margin) }

func when(t time.Time) string {
	if t.IsZero() {
		return "never"
	}
	return t.UTC().Format(time.RFC3339)
}
