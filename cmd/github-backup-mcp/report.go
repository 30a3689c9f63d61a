package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github-backup-mcp/redact"
)

// outline is the part of a result that is worded, not just listed.
type outline struct {
	Error       struct{ Code, Message string }
	Complete    bool
	Stale       bool
	Assumptions []string
	Warnings    []string
	NextCursor  string `json:"next_cursor"`
	Approval    *struct{ ID, Token, Mode, URL, Preview string }

	Verdict, Summary    string
	RepositoriesChecked int      `json:"repositories_checked"`
	ChecksSkipped       []string `json:"checks_skipped"`
	Findings            []struct {
		Kind, Severity, Repository, Evidence string
		RunID                                int64  `json:"run_id"`
		NextStep                             string `json:"next_step"`
	}
}

// envelopeKeys are left out of a listing, or worded after it.
var envelopeKeys = []string{"request", "complete", "stale", "assumptions", "warnings", "untrusted", "next_cursor"}

// printResult writes a result for a person. No character of it can command the terminal.
func printResult(w io.Writer, tool string, doc []byte, o *outline) error {
	var b strings.Builder
	switch {
	case o.Approval != nil:
		o.writeApproval(&b)
	case tool == auditTool:
		o.writeAudit(&b)
	default:
		result, err := parseNode(doc)
		if err != nil {
			return err
		}
		result.children = slices.DeleteFunc(result.children, func(n node) bool { return slices.Contains(envelopeKeys, n.key) })
		b.WriteString(result.members())
	}
	o.writeNotices(&b)
	_, err := io.WriteString(w, redact.Visible(b.String()))
	return err
}

func (o *outline) writeApproval(b *strings.Builder) {
	a := o.Approval
	fmt.Fprintf(b, "Nothing has been done (approval_required). This is what would happen:\n\n    %s\n\n", indented(a.Preview, "    "))
	if a.Mode == "confirm" {
		b.WriteString("To go ahead, ")
	} else {
		fmt.Fprintf(b, "An approver must agree first: %s\nThen ", cmp.Or(a.URL, program+" approvals approve "+a.ID))
	}
	fmt.Fprintf(b, "repeat this command with approval_token=%s\n", a.Token)
}

func (o *outline) writeAudit(b *strings.Builder) {
	fmt.Fprintf(b, "%s (%d repositories checked)\n%s\n", strings.ToUpper(strings.ReplaceAll(o.Verdict, "_", " ")), o.RepositoriesChecked, o.Summary)
	const margin = "          "
	for _, f := range o.Findings {
		fmt.Fprintf(b, "\n%-10s%s: %s", f.Severity, cmp.Or(f.Repository, "the system"), f.Kind)
		if f.RunID != 0 {
			fmt.Fprintf(b, " (run %d)", f.RunID)
		}
		fmt.Fprintf(b, "\n%s%s\n", margin, indented(f.Evidence+"\nNext: "+f.NextStep, margin))
	}
	if len(o.ChecksSkipped) > 0 {
		fmt.Fprintf(b, "\nNot checked:\n  - %s\n", strings.Join(o.ChecksSkipped, "\n  - "))
	}
}

func (o *outline) writeNotices(b *strings.Builder) {
	var notices []string
	if o.Stale {
		notices = append(notices, "This result is STALE.")
	}
	if !o.Complete {
		notices = append(notices, "This result is NOT COMPLETE.")
	}
	for _, assumption := range o.Assumptions {
		notices = append(notices, "Assumed: "+indented(assumption, "  "))
	}
	for _, warning := range o.Warnings {
		notices = append(notices, "Warning: "+indented(warning, "  "))
	}
	if o.NextCursor != "" {
		notices = append(notices, "There is more: repeat this command with cursor="+o.NextCursor)
	}
	if len(notices) > 0 {
		b.WriteString("\n" + strings.Join(notices, "\n") + "\n")
	}
}
