package page

import (
	"slices"
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"
)

// warning returns nil if the page has shown this one already.
func (req *request) warning(message string) g.Node {
	if message = req.unsaid(message); message == "" {
		return nil
	}
	return h.P(h.Class("note caution"), reworded(sentence(message)))
}

// unsaid returns the part of a message that is new to the page, and remembers
// it. Messages read "what is missing: why", and one fault is the why of many.
func (req *request) unsaid(message string) string {
	checks, message := cutChecks(strings.TrimSuffix(message, "."))
	if i := slices.IndexFunc(req.said, func(s string) bool { return s == message || strings.HasPrefix(message, s+". ") }); i >= 0 || message == "" {
		return ""
	}
	rest, more := message, true
	for ; more && !slices.Contains(req.said, rest); _, rest, more = strings.Cut(rest, ": ") {
		if strings.Count(rest, " ") >= 2 { // not just a name or a code
			req.said = append(req.said, rest)
		}
	}
	if more {
		message = strings.TrimSuffix(message, ": "+rest) + " (see above)"
	}
	if checks != "" {
		return "not checked (" + checks + "): " + message
	}
	return message
}

// cutChecks takes off the labels with which the audit starts a check that it
// skipped, as in "github: not_in_backup, behind: ...", and names the kinds among them.
func cutChecks(message string) (checks, rest string) {
	var titles []string
	for {
		head, rest, found := strings.Cut(message, ": ")
		for label := range strings.SplitSeq(head, ", ") {
			if k, isKind := kindOf(label); found && isKind {
				titles = append(titles, k.title)
			} else if !found || label != "history" && label != "remote" && label != "github" {
				return strings.Join(titles, ", "), message
			}
		}
		message = rest
	}
}
