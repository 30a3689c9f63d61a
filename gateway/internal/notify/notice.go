package notify

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github-backup-mcp/redact"
)

// A Notice is one message, in no service's format yet. It is stored as JSON while it waits to be sent.
type Notice struct {
	ID    string    `json:"id"` // the same at each try, so that a receiver can tell a repeat
	Event string    `json:"event"`
	At    time.Time `json:"at"`
	// Title is the gateway's own words, in ASCII. All other text may be anybody's.
	Title   string `json:"title"`
	Summary string `json:"summary"`
	Items   []Item `json:"items,omitempty"` // most important first
	URL     string `json:"url,omitempty"`
	Urgent  bool   `json:"urgent"`

	// Only the JSON format has these.
	Verdict      string   `json:"verdict,omitempty"`
	TotalChanges int      `json:"total_changes,omitempty"`
	Changes      []Change `json:"changes,omitempty"`
}

// An Item is a paragraph. If space is short, details are left out before headlines.
type Item struct {
	Headline string   `json:"headline"`
	Details  []string `json:"details,omitempty"` // a line each
}

// A Change is what has become of one finding.
type Change struct {
	Change     string `json:"change"`
	Kind       string `json:"kind"`
	Severity   string `json:"severity"`
	Repository string `json:"repository,omitempty"`
	Evidence   string `json:"evidence,omitempty"`
	NextStep   string `json:"next_step,omitempty"`
}

// Redacted returns a copy of n that has no secret, and no character that hides or reorders text.
func (n Notice) Redacted(secrets *redact.Redactor) Notice {
	clean := func(texts ...*string) {
		for _, text := range texts {
			redacted, _ := secrets.String(*text)
			*text = redact.Visible(redacted)
		}
	}
	n.Items, n.Changes = slices.Clone(n.Items), slices.Clone(n.Changes)
	clean(&n.Summary)
	for i := range n.Items {
		item := &n.Items[i]
		clean(&item.Headline)
		item.Details = slices.Clone(item.Details)
		for j := range item.Details {
			clean(&item.Details[j])
		}
	}
	for i := range n.Changes {
		clean(&n.Changes[i].Repository, &n.Changes[i].Evidence, &n.Changes[i].NextStep)
	}
	return n
}

// The most bytes of each part. They keep a long one from crowding out the others.
const (
	maxSummary  = 350
	maxHeadline = 600
	maxDetail   = 700
)

// fit returns the fullest text of n that fits. It gives up details from the last
// item to the second, then items, and only then shortens what is left.
func (n *Notice) fit(fits func(text string) bool) string {
	items, details := len(n.Items), len(n.Items)
	text := n.text(items, details)
	for !fits(text) && text != "" {
		switch {
		case details > 1:
			details--
		case items > 1:
			items--
		default:
			text = shorten(text, len(text)*3/4)
			continue
		}
		text = n.text(items, details)
	}
	return text
}

// text has the summary and the first items, of which the first few have their details.
func (n *Notice) text(items, details int) string {
	paragraphs := []string{shorten(n.Summary, maxSummary)}
	for i, item := range n.Items[:items] {
		lines := []string{shorten(item.Headline, maxHeadline)}
		for _, detail := range item.Details {
			if i < details {
				lines = append(lines, shorten(detail, maxDetail))
			}
		}
		paragraphs = append(paragraphs, strings.Join(lines, "\n"))
	}
	if left := len(n.Items) - items; left > 0 {
		paragraphs = append(paragraphs, fmt.Sprintf("… and %d more, for which there is no room here.", left))
	}
	return strings.Join(paragraphs, "\n\n")
}

// shorten cuts text to at most size bytes, and says that it did.
func shorten(text string, size int) string {
	const mark = "… [cut short]"
	switch {
	case len(text) <= size:
		return text
	case size < len(mark):
		return ""
	}
	return strings.ToValidUTF8(text[:size-len(mark)], "") + mark
}
