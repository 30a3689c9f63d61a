package page

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"
)

const (
	chartDays = 30

	// The chart's own units. It is stretched to fit, so its labels are HTML.
	slotWidth, barWidth = 10, 8
	chartHeight         = 100
	leastHeight         = 3 // one failure among thousands must show
)

type metrics struct {
	History []day
	Storage storage
}

type day struct {
	Date                     string
	Runs, Successful, Failed int
	Stored                   *int64 `json:"stored_bytes"`
}

func (d day) date() time.Time {
	date, _ := time.Parse(time.DateOnly, d.Date)
	return date
}

func (m metrics) draw(r result) g.Node {
	if len(m.History) == 0 {
		return nil // a warning says that nothing ran
	}
	var successful, failed, tallest int
	for _, d := range m.History {
		successful, failed, tallest = successful+d.Successful, failed+d.Failed, max(tallest, d.Successful+d.Failed)
	}
	// The period starts part-way through a day, so it touches one more.
	first := r.AsOf.UTC().AddDate(0, 0, -chartDays)
	var bars g.Group
	for slot := range chartDays + 1 {
		date := first.AddDate(0, 0, slot).Format(time.DateOnly)
		if i := slices.IndexFunc(m.History, func(d day) bool { return d.Date == date }); i >= 0 {
			bars = append(bars, m.History[i].bar(slot, tallest))
		}
	}
	return g.Group{
		g.If(r.NextCursor != "", note(caution, "The newest days did not fit in the answer, and are missing here.")),
		h.P(h.Class("line small"),
			h.Span(h.Class("key successful"), textf("%d successful", successful)),
			h.Span(h.Class("key failed"), textf("%d failed", failed)),
			h.Span(h.Class("quiet"), textf("repository backups, up to %d a day", tallest))),
		h.SVG(h.Class("chart"), h.Role("img"), h.Aria("label", "Successful and failed backups by day. The table below has the figures."),
			g.Attr("viewBox", fmt.Sprintf("0 0 %d %d", (chartDays+1)*slotWidth, chartHeight)), g.Attr("preserveAspectRatio", "none"), bars),
		h.P(h.Class("axis quiet small"), h.Span(text(first.Format("2 Jan"))), h.Span(text(r.AsOf.UTC().Format("2 Jan")))),
		h.Details(h.Summary(text("Figures by day")), h.Table(
			h.THead(h.Tr(g.Map([]string{"Day (UTC)", "Runs", "Successful", "Failed"}, func(name string) g.Node { return h.Th(text(name)) }))),
			h.TBody(g.Map(m.History, day.row)))),
	}
}

// bar stacks successes on top of failures, so that all failures share a baseline.
func (d day) bar(slot, tallest int) g.Node {
	top := chartHeight
	part := func(class string, count int) g.Node {
		if count <= 0 {
			return nil
		}
		height := max(leastHeight, count*(chartHeight-leastHeight)/max(tallest, count))
		top -= height
		return g.El("rect", h.Class(class), number("x", slot*slotWidth+(slotWidth-barWidth)/2), number("y", top), number("width", barWidth), number("height", height))
	}
	return g.El("g", g.El("title", textf("%s: %d successful, %d failed", d.Date, d.Successful, d.Failed)),
		part("failed", d.Failed), part("successful", d.Successful))
}

func number(attribute string, n int) g.Node { return g.Attr(attribute, strconv.Itoa(n)) }

func (d day) row() g.Node {
	return h.Tr(h.Td(text(d.date().Format("Mon 2 Jan"))), g.Map([]int{d.Runs, d.Successful, d.Failed}, func(n int) g.Node { return h.Td(text(strconv.Itoa(n))) }))
}
