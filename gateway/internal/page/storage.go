package page

import (
	"fmt"
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github-backup-mcp/gateway/internal/prose"
)

// storage has nil for what is not known, which must not read as zero.
type storage struct {
	Stored   *int64 `json:"stored_bytes"`
	History  *int64 `json:"history_bytes"`
	Growth   *int64 `json:"growth_bytes_per_day"`
	DaysLeft *int   `json:"days_until_full"`
	Unknown  string `json:"unknown_because"`
}

func (req *request) storage(s storage, history []day) g.Node {
	size := func(name string, n *int64, unit string) g.Node {
		return g.Iff(n != nil, func() g.Node { return fact(name, h.Strong(text(prose.Bytes(*n))), text(unit)) })
	}
	full := text("not known")
	switch days := s.DaysLeft; {
	case days == nil:
	case *days < 7:
		full = badge(bad, prose.Count(*days, "day"))
	case *days < 30:
		full = badge(caution, prose.Count(*days, "day"))
	case *days > 10*365:
		full = h.Strong(text("over 10 years"))
	default:
		full = h.Strong(text(prose.Count(*days, "day")))
	}
	var why string
	if s.Unknown != "" {
		why = req.unsaid("when the disk will be full cannot be told: " + s.Unknown)
	}
	return g.Group{
		h.H3(text("Storage")),
		h.Dl(h.Class("facts"), size("Stored size", s.Stored, ""), size("With all versions", s.History, ""), size("Growth", s.Growth, " a day"), fact("Disk full in", full)),
		g.If(why != "", h.P(h.Class("quiet small"), reworded(sentence(why)))),
		sizeChart(history),
	}
}

// sizeChart draws the stored size from zero, with a point for each day that had a run.
func sizeChart(history []day) g.Node {
	var sized []day
	var largest int64
	for _, d := range history {
		if d.Stored != nil {
			sized, largest = append(sized, d), max(largest, *d.Stored)
		}
	}
	if len(sized) < 2 || largest == 0 {
		return nil
	}
	first, last := sized[0], sized[len(sized)-1]
	x := func(d day) int { return int(d.date().Sub(first.date()).Hours()) }
	var points strings.Builder
	for _, d := range sized {
		fmt.Fprintf(&points, "%d,%d ", x(d), chartHeight-*d.Stored*(chartHeight-leastHeight)/largest)
	}
	label := func(d day) string { return d.date().Format("2 Jan") + ": " + prose.Bytes(*d.Stored) }
	return g.Group{
		h.SVG(h.Class("chart sizes"), h.Role("img"), h.Aria("label", "The stored size, from "+label(first)+" to "+label(last)),
			g.Attr("viewBox", fmt.Sprintf("0 0 %d %d", x(last), chartHeight)), g.Attr("preserveAspectRatio", "none"),
			g.El("polygon", g.Attr("points", fmt.Sprintf("0,%d %s%d,%[1]d", chartHeight, &points, x(last)))),
			g.El("polyline", g.Attr("points", points.String()))),
		h.P(h.Class("axis quiet small"), h.Span(text(label(first))), h.Span(text(label(last)))),
	}
}
