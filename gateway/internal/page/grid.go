package page

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github-backup-mcp/gateway/internal/prose"
)

const (
	gridDays = 30
	gridRows = 50
)

type grid struct {
	Total        int    `json:"total_repositories"`
	FirstDay     string `json:"first_day"`
	Repositories []gridRow
}

type gridRow struct {
	Name                    string `json:"full_name"`
	Tracked                 bool
	Days, Finding, Severity string
}

// dayLetters has those of a repository's days, in the order of the key.
const dayLetters = "surf?-."

// dayOf gives each state a sign of its own, so that none is told by colour alone.
func dayOf(letter rune) (class, sign, meaning string) {
	switch letter {
	case 's':
		return "s", "✓", "stored"
	case 'u':
		return "u", "·", "unchanged"
	case 'r':
		return "r", "!", "failed, then stored"
	case 'f':
		return "f", "×", "failed"
	case '-':
		return "n", "–", "no run"
	case '.':
		return "x", "", "not listed"
	}
	return "k", "?", "not known"
}

// fetchGrid returns a whole page of rows, even if a result holds fewer.
func (req *request) fetchGrid(filter string, page, rows int) answer[grid] {
	args := arguments{NameContains: filter, Days: gridDays, Page: page, Limit: rows}
	all := fetch[grid](req, "list_tracked_repositories", args)
	for all.NextCursor != "" && len(all.data.Repositories) < rows {
		args.Cursor = all.NextCursor
		next := fetch[grid](req, "list_tracked_repositories", args)
		all.follow(next.result)
		all.data.Repositories = append(all.data.Repositories, next.data.Repositories...)
	}
	all.data.Repositories = all.data.Repositories[:min(rows, len(all.data.Repositories))]
	return all
}

func (req *request) repositories() response {
	query := req.r.URL.Query()
	filter := strings.TrimSpace(query.Get("q"))
	page, _ := strconv.Atoi(query.Get("page"))
	page = min(max(page, 1), 1e6)
	a := req.fetchGrid(filter, page, gridRows)
	pages := (a.data.Total + gridRows - 1) / gridRows
	link := func(label string, to int) g.Node {
		return h.A(h.Href(req.link("/repositories?"+url.Values{"q": {filter}, "page": {strconv.Itoa(to)}}.Encode())), text(label))
	}
	title := "By day"
	if a.Error == nil {
		title = prose.Count(a.data.Total, "repository") + ", worst first"
	}
	return response{status: http.StatusOK, title: "Repositories", body: g.Group{
		h.H1(text("Repositories")),
		h.Form(h.Class("filter"), h.Role("search"), h.Action(req.link("/repositories")),
			h.Input(h.Name("q"), h.Type("search"), h.Value(filter), h.Aria("label", "Part of a name"), h.Placeholder("Part of a name")),
			h.Button(text("Filter"))),
		req.sectionAbove(title, a.result, func() g.Node { return nil }, func() g.Node {
			switch {
			case a.data.Total == 0 && filter != "":
				return h.P(text("No repository that is known has "), h.Q(text(filter)), text(" in its name."))
			case page > max(pages, 1):
				return h.P(text("The list is not that long. "), link("Go to its start", 1))
			}
			return g.Group{req.grid(a.data), g.If(pages > 1, h.P(h.Class("pager"),
				h.Span(g.If(page > 1, link("Previous", page-1))),
				h.Span(h.Class("quiet"), textf("Page %d of %d", page, pages)),
				h.Span(g.If(page < pages, link("Next", page+1)))))}
		}),
	}}
}

func (req *request) grid(all grid) g.Node {
	if len(all.Repositories) == 0 {
		return h.P(h.Class("quiet"), text("No repository is known yet."))
	}
	return h.Div(h.Class("grid"), all.key(), all.axis(), h.Ol(g.Map(all.Repositories, func(r gridRow) g.Node {
		k, _ := kindOf(r.Finding)
		return h.Li(h.P(req.repositoryLink(r.Name, "", r.Name),
			g.If(r.Finding != "", h.Small(h.Class(string(toneOf(r.Severity))), text(k.title))),
			g.If(r.Finding == "" && !r.Tracked, h.Small(text("no longer listed")))), all.strip(r))
	})))
}

func (all grid) date(day int) string {
	first, _ := time.Parse(time.DateOnly, all.FirstDay)
	return first.AddDate(0, 0, day).Format("2 Jan")
}

// key explains the signs that are in use.
func (all grid) key() g.Node {
	var items g.Group
	for _, letter := range dayLetters {
		for _, r := range all.Repositories {
			if class, sign, meaning := dayOf(letter); strings.ContainsRune(r.Days, letter) {
				items = append(items, h.Span(h.I(h.Class(class), text(sign)), text(meaning)))
				break
			}
		}
	}
	return h.P(h.Class("legend quiet small"), h.Aria("hidden", "true"), items)
}

func (all grid) axis() g.Node {
	return h.P(h.Class("axis quiet small"), h.Aria("hidden", "true"),
		h.Span(text(all.date(0))), h.Span(text(all.date(gridDays/2))), h.Span(text(all.date(gridDays-1))))
}

// strip has a cell for each day. A screen reader gets the same in a sentence.
func (all grid) strip(r gridRow) g.Node {
	var cells g.Group
	var spans []string
	start := 0
	for i, letter := range r.Days {
		class, sign, meaning := dayOf(letter)
		cells = append(cells, h.I(h.Class(class), h.Title(all.date(i)+": "+meaning), text(sign)))
		switch {
		case i+1 < len(r.Days) && r.Days[i+1] == r.Days[i]:
			continue
		case start == i:
			spans = append(spans, all.date(i)+" "+meaning)
		default:
			spans = append(spans, fmt.Sprintf("%s to %s %s", all.date(start), all.date(i), meaning))
		}
		start = i + 1
	}
	return h.Div(h.Class("days"), h.Role("img"), h.Aria("label", strings.Join(spans, "; ")), cells)
}
