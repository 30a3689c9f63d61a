package watch

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github-backup-mcp/gateway/internal/coverage"
	"github-backup-mcp/gateway/internal/notify"
	"github-backup-mcp/gateway/internal/prose"
)

const (
	// More than maxSingly changes of one kind share a paragraph, which names as many as fit in maxNameBytes.
	maxSingly    = 3
	maxNameBytes = 450
	// Of a notice's list of changes, so many have their evidence and next step, and so many are there at all.
	maxDetailedChanges = 100
	maxChanges         = 5000
)

func (w *Watcher) notice(r *round, n news) notify.Notice {
	notice := notify.Notice{
		ID: rand.Text(), Event: "audit", At: r.began.UTC().Truncate(time.Second), Verdict: r.Verdict,
		Title: title(r.Verdict), Summary: w.summary(r), URL: w.PageURL + "/overview",
	}
	switch {
	case n.wholeAgain:
		notice.Items = append(notice.Items, notify.Item{Headline: "Audits are whole again."})
	case !n.incompleteSince.IsZero():
		notice.Urgent = true
		notice.Items = append(notice.Items, incompleteItem(r, n.incompleteSince))
	}
	if len(n.overdue) > 0 {
		notice.Items = append(notice.Items, notify.Item{
			Headline: fmt.Sprintf("%s could not be verified for over %s: %s", prose.Count(len(n.overdue), "archive"), prose.Duration(w.VerifyEvery), prose.Some(n.overdue)),
			Details:  []string{"Next step: See why in the gateway's log, or call verify_archive_integrity. Damage to these files would go unnoticed."},
		})
	}
	for rest := n.changes; len(rest) > 0; {
		first, size := rest[0], 1
		for size < len(rest) && rest[size].Change == first.Change && rest[size].Kind == first.Kind && rest[size].Severity == first.Severity {
			size++
		}
		notice.Items = append(notice.Items, items(rest[:size])...)
		notice.Urgent = notice.Urgent || first.Change != resolved && rank(first.Severity) <= coverage.High.Rank()
		rest = rest[size:]
	}
	if len(n.changes) == 1 && n.changes[0].Repository != "" && len(notice.Items) == 1 {
		name, _ := w.Secrets.String(n.changes[0].Repository)
		notice.URL = w.PageURL + "/repository?name=" + url.QueryEscape(name)
	}
	notice.TotalChanges, notice.Changes = len(n.changes), slices.Clone(n.changes[:min(len(n.changes), maxChanges)])
	for i := maxDetailedChanges; i < len(notice.Changes); i++ {
		notice.Changes[i].Evidence, notice.Changes[i].NextStep = "", ""
	}
	return notice
}

func title(verdict string) string {
	switch verdict {
	case coverage.OK:
		return "GitHub backups are OK"
	case coverage.AtRisk:
		return "GitHub backups are at risk"
	}
	return "GitHub backups cannot be confirmed"
}

// summary gives the audit's time, since the notice may arrive much later.
func (w *Watcher) summary(r *round) string {
	text := "Audit of " + readableTime(r.began)
	if r.Evidence != nil {
		serious := slices.DeleteFunc(slices.Clone(r.Findings), func(f coverage.Finding) bool { return f.Severity == coverage.Low })
		text += fmt.Sprintf(": %s, %s of medium or worse", prose.Count(r.Repositories, "repository"), prose.Count(len(serious), "finding"))
	}
	if len(r.Acknowledged) > 0 {
		text += fmt.Sprintf(", %d acknowledged", len(r.Acknowledged))
	}
	text += "."
	if !r.Whole {
		text += " It is incomplete, so more may be wrong."
	}
	if w.Warning != "" {
		text += " Note: " + w.Warning + "."
	}
	return text
}

func readableTime(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04 UTC") }

func incompleteItem(r *round, since time.Time) notify.Item {
	headline := "No audit has been whole since " + readableTime(since)
	if r.Verdict == coverage.Unknown {
		headline += ", and the verdict is unknown"
	}
	return notify.Item{Headline: headline + ".", Details: []string{
		"Why: " + r.doubt,
		"Next step: Run github-backup-mcp doctor with the gateway's settings, to see whether a service is down.",
	}}
}

// items describes changes that differ only in their repository.
func items(alike []notify.Change) (list []notify.Item) {
	if len(alike) <= maxSingly {
		for _, c := range alike {
			list = append(list, notify.Item{Headline: headline(c, c.Repository), Details: details(c, "")})
		}
		return list
	}
	var names []string
	room := maxNameBytes
	for _, c := range alike {
		if room -= len(c.Repository) + len(", "); room >= 0 && c.Repository != "" {
			names = append(names, c.Repository)
		}
	}
	subject, example := prose.Count(len(alike), "case"), ""
	if len(names) > 0 {
		subject += ": " + strings.Join(names, ", ")
		if left := len(alike) - len(names); left > 0 {
			subject += fmt.Sprintf(" and %d more", left)
		}
	}
	if name := alike[0].Repository; name != "" {
		example = "For " + name + ": "
	}
	return []notify.Item{{Headline: headline(alike[0], subject), Details: details(alike[0], example)}}
}

func headline(c notify.Change, subject string) string {
	var what string
	switch {
	case c.Change == appeared:
		what = "New (%s)"
	case c.Change == worsened:
		what = "Worse (now %s)"
	case c.Change == unacknowledged:
		what = "No longer acknowledged (%s)"
	case c.Change == unchecked:
		what = "No longer checked (was %s)"
	case c.Severity == string(coverage.Low):
		what = "Resolved (now only %s)"
	default:
		what = "Resolved (was %s)"
	}
	return strings.TrimSuffix(fmt.Sprintf(what, c.Severity)+": "+c.Kind+", "+subject, ", ")
}

func details(c notify.Change, prefix string) []string {
	if c.Evidence == "" {
		return nil
	}
	return []string{prefix + c.Evidence, "Next step: " + c.NextStep}
}
