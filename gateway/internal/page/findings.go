package page

import (
	"net/http"
	"net/url"
	"strings"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github-backup-mcp/gateway/internal/prose"
)

type audit struct {
	Verdict, Summary string
	Checked          int      `json:"repositories_checked"`
	Total            int      `json:"total_findings"`
	Skipped          []string `json:"checks_skipped"`
	Findings         []finding
	Accepted         int `json:"total_acknowledged"`
	Acknowledged     []acceptedRisk
}

type finding struct {
	Kind, Severity, Repository, Evidence string
	NextStep                             string `json:"next_step"`
	Commands                             []string
}

type acceptedRisk struct {
	finding
	By     string `json:"agreed_by"`
	Reason string
	Until  time.Time
}

// fetchAudit returns an audit with its accepted risks, which an answer lists only after all its findings.
func (req *request) fetchAudit(args arguments) answer[audit] {
	a := fetch[audit](req, "audit_backup_coverage", args)
	if len(a.data.Findings) > 0 && len(a.data.Acknowledged) < a.data.Accepted {
		// No finding is newer than the call's deadline, so this answer has room for them.
		rest := fetch[audit](req, "audit_backup_coverage", arguments{Repository: args.Repository, Since: prose.Time(time.Now().Add(callTimeout))})
		if len(rest.data.Acknowledged) > len(a.data.Acknowledged) {
			a.data.Acknowledged = rest.data.Acknowledged
		}
	}
	return a
}

// findings is the page of all findings, as many at a time as one answer holds.
func (req *request) findings() response {
	a := req.fetchAudit(arguments{Cursor: req.r.URL.Query().Get("cursor")})
	return response{status: http.StatusOK, title: "Findings", tab: "Overview", body: g.Group{
		h.H1(text("Findings")),
		req.verdict("Is everything backed up?", a, len(a.data.Findings),
			g.If(a.NextCursor != "", h.P(h.A(h.Href(req.link("/findings?cursor="+url.QueryEscape(a.NextCursor))), text("More findings"))))),
		req.acceptedRisks(a.data, len(a.data.Acknowledged), g.If(a.NextCursor != "" && len(a.data.Acknowledged) < a.data.Accepted,
			h.P(h.Class("quiet"), text("The rest are listed after the last finding.")))),
	}}
}

// verdict shows an audit: its verdict, its warnings, its worst findings, a link to more, and its limits.
func (req *request) verdict(title string, a answer[audit], shown int, more g.Node) g.Node {
	headline, limits := ownersSummary(a.data.Summary, req.repositoryName())
	return req.sectionAbove(title, a.result, func() g.Node {
		t := toneOf(a.data.Verdict)
		return h.P(h.Class("verdict "+string(t)), badge(t, a.data.Verdict), h.Span(reworded(" "+sentence(headline))))
	}, func() g.Node {
		findings := a.data.Findings[:min(shown, len(a.data.Findings))]
		return g.Group{
			g.If(len(findings) > 0, h.Ol(h.Class("rows findings"), g.Map(findings, req.findingRow))), more,
			h.Div(h.Class("limits quiet small"),
				h.P(g.If(req.repositoryName() == "", textf("Repositories checked: %d. ", a.data.Checked)), reworded(limits)),
				g.Map(a.data.Skipped, func(check string) g.Node {
					check = req.unsaid(check)
					return g.If(check != "", h.P(reworded(sentence(check))))
				})),
		}
	})
}

func (req *request) findingTitle(f finding) g.Node {
	k, _ := kindOf(f.Kind)
	if f.Repository == "" || strings.EqualFold(f.Repository, req.repositoryName()) {
		return g.Group{h.Strong(text(capital(k.title))),
			g.If(f.Repository == "" && req.repositoryName() != "", h.Span(h.Class("quiet small"), text("concerns the whole backup")))}
	}
	return g.Group{h.Strong(req.repositoryLink(f.Repository, "", f.Repository)), h.Span(text(k.title))}
}

func (req *request) findingRow(f finding) g.Node {
	req.said = append(req.said, strings.TrimSuffix(f.Evidence, ".")) // the worker's state repeats it as a warning
	var diagnosis g.Node
	if (f.Kind == "failing" || f.Kind == "never_backed_up") && req.repositoryName() == "" {
		diagnosis = g.Group{text(" "), req.repositoryLink(f.Repository, "#diagnosis", "See the diagnosis")}
	}
	return h.Li(
		h.P(h.Class("line"), badge(toneOf(f.Severity), f.Severity), req.findingTitle(f)),
		h.P(reworded(f.Evidence)),
		h.P(h.Class("quiet"), h.B(text("Next: ")), reworded(f.ownersStep()), diagnosis),
		commands(f.Commands...))
}

// ownersStep is the audit's next step, which knows the case best, unless it takes a tool call.
func (f finding) ownersStep() string {
	switch k, _ := kindOf(f.Kind); {
	case !namesATool(f.NextStep):
		return f.NextStep
	case len(f.Commands) > 0:
		return k.withCommands
	default:
		return k.step
	}
}

func commands(lines ...string) g.Node {
	return g.If(len(lines) > 0, h.Pre(g.Map(lines, func(line string) g.Node { return h.Span(text(line)) })))
}

// acceptedRisks counts them all, and shows the worst and then more.
func (req *request) acceptedRisks(a audit, shown int, more g.Node) g.Node {
	risks := a.Acknowledged[:min(shown, len(a.Acknowledged))]
	return g.If(a.Accepted > 0, h.Section(h.Class("card"), h.ID("accepted"),
		h.Header(h.H2(text("Accepted risks")), h.Span(h.Class("quiet small"), text(prose.Count(a.Accepted, "finding")+" not fixed, but left out of the verdict"))),
		h.Ol(h.Class("rows findings"), g.Map(risks, func(r acceptedRisk) g.Node {
			return h.Li(
				h.P(h.Class("line"), badge(neutral, r.Severity), req.findingTitle(r.finding)),
				h.P(reworded(r.Evidence)),
				h.P(h.Class("quiet"), text("Accepted by "+r.By+" until "), timestamp(r.Until), text(": "), h.Q(text(r.Reason))))
		})), more))
}
