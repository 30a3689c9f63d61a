package report

import (
	"fmt"
	"strings"
)

// Markdown returns the report with GitHub's tables.
func (r *Report) Markdown() []byte {
	escape := markdownEscaper()
	text := func(s string) string { return escape.Replace(oneLine(s)) }
	out := fmt.Appendf(nil, "# %s\n\n%s\n\n", title, r.period())
	if !r.Whole() {
		out = fmt.Appendf(out, "**%s**\n\n", notWhole)
	}
	list := func(lines []string) {
		for _, line := range lines {
			out = fmt.Appendf(out, "- %s\n", text(line))
		}
	}
	row := func(cells []string) {
		for _, cell := range cells {
			out = fmt.Appendf(out, "| %s ", text(cell))
		}
		out = append(out, "|\n"...)
	}

	list(r.summary())
	for _, t := range r.tables() {
		if out = fmt.Appendf(out, "\n## %s\n\n", t.title); len(t.rows) == 0 {
			out = fmt.Appendln(out, t.empty)
			continue
		}
		row(t.headings)
		out = fmt.Appendf(out, "%s|\n", strings.Repeat("|---", len(t.headings)))
		for _, cells := range t.rows {
			row(cells)
		}
	}
	out = append(out, "\n## Notes\n\n"...)
	list(r.notes())
	return out
}

// markdownEscaper keeps a line from having markup, a link or a second cell.
func markdownEscaper() *strings.Replacer {
	pairs := []string{"<", "&lt;", ">", "&gt;", "&", "&amp;", "://", `\://`, "www.", `www\.`}
	for _, c := range "\\`*_~[]|#$@" {
		pairs = append(pairs, string(c), `\`+string(c))
	}
	return strings.NewReplacer(pairs...)
}
