package report

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"slices"
	"strconv"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"
)

//go:embed style.css
var style string

// HTML returns one file, which has no script and loads nothing.
func (r *Report) HTML() []byte {
	list := func(lines []string) g.Node {
		return h.Ul(g.Map(lines, func(line string) g.Node { return h.Li(text(line)) }))
	}
	var out bytes.Buffer
	_ = h.Doctype(h.HTML(h.Lang("en"), // a Buffer takes every write
		h.Head(
			h.Meta(h.Charset("utf-8")),
			h.Meta(h.Name("viewport"), h.Content("width=device-width, initial-scale=1")),
			h.Meta(g.Attr("http-equiv", "Content-Security-Policy"), h.Content("default-src 'none'; style-src 'unsafe-inline'")),
			h.TitleEl(text(title)), h.StyleEl(g.Raw(style))),
		h.Body(
			h.H1(text(title)), h.P(h.Class("quiet"), text(r.period())),
			g.If(!r.Whole(), h.P(h.Class("alert"), text(notWhole))),
			list(r.summary()),
			h.Div(h.Class("charts"), g.Map(r.charts(), chart.html)),
			g.Map(r.tables(), table.html),
			h.H2(text("Notes")), list(r.notes())),
	)).Render(&out)
	return out.Bytes()
}

func text(s string) g.Node { return g.Text(oneLine(s)) }

func (t table) html() g.Node {
	if len(t.rows) == 0 {
		return g.Group{h.H2(text(t.title)), h.P(text(t.empty))}
	}
	row := func(cell func(...g.Node) g.Node) func([]string) g.Node {
		return func(cells []string) g.Node { return h.Tr(g.Map(cells, func(s string) g.Node { return cell(text(s)) })) }
	}
	return g.Group{h.H2(text(t.title)), h.Div(h.Class("scroll"), h.Table(h.THead(row(h.Th)(t.headings)), h.TBody(g.Map(t.rows, row(h.Td)))))}
}

type chart struct {
	title string
	bars  []bar
}

type bar struct {
	label, figure string
	value         float64
	good          bool
}

// maxBars is how many repositories a chart names.
const maxBars = 10

// charts leaves out those that would have no bar.
func (r *Report) charts() []chart {
	byStatus, gaps, failures := chart{title: "Repositories by status"}, chart{title: "Longest gaps"}, chart{title: "Most failures"}
	counts := r.countByStatus()
	for _, status := range statuses {
		if n := counts[status]; n > 0 {
			byStatus.bars = append(byStatus.bars, bar{words(status), strconv.Itoa(n), float64(n), status == "backed_up" || status == "renamed"})
		}
	}
	for i := range r.Repositories {
		x := &r.Repositories[i]
		if x.GapHours != nil && *x.GapHours > 0 {
			gaps.bars = append(gaps.bars, bar{label: x.Name, figure: span(x.GapHours), value: *x.GapHours})
		}
		if x.Failures != nil && *x.Failures > 0 {
			failures.bars = append(failures.bars, bar{label: x.Name, figure: count(x.Failures), value: float64(*x.Failures)})
		}
	}
	return slices.DeleteFunc([]chart{byStatus, gaps.largest(), failures.largest()}, func(c chart) bool { return len(c.bars) == 0 })
}

func (c chart) largest() chart {
	slices.SortStableFunc(c.bars, func(a, b bar) int { return cmp.Compare(b.value, a.value) })
	if len(c.bars) > maxBars {
		return chart{fmt.Sprintf("%s (%d of %d)", c.title, maxBars, len(c.bars)), c.bars[:maxBars]}
	}
	return c
}

func (c chart) html() g.Node {
	longest := slices.MaxFunc(c.bars, func(a, b bar) int { return cmp.Compare(a.value, b.value) }).value
	return h.Figure(h.FigCaption(text(c.title)), h.Div(h.Class("bars"), g.Map(c.bars, func(b bar) g.Node {
		return g.Group{
			h.Span(text(b.label)),
			h.SVG(h.Aria("hidden", "true"), g.El("rect", g.If(b.good, h.Class("good")), h.Height("100%"), h.Width(fmt.Sprintf("%.0f%%", max(2, 100*b.value/longest))))),
			h.Span(text(b.figure)),
		}
	})))
}
