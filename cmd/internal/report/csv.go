package report

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

var csvHeadings = []string{
	"repository", "status", "findings", "recovery_point", "version", "commit", "pushed", "current_at", "longest_gap_hours", "longest_gap_cause",
	"verified_at", "verification", "proof_at", "proof", "failures", "fixes", "fix_titles", "restores", "accepted_risks", "from", "to", "report_complete", "notes",
}

// CSV returns one table, with a row for each repository. An empty cell is not known, or does not apply.
// A last row with no repository has whatever is about none of them.
func (r *Report) CSV() []byte {
	restores, risks := map[string][]string{}, map[string][]string{}
	listed := map[string]bool{}
	for i := range r.Repositories {
		listed[strings.ToLower(r.Repositories[i].Name)] = true
	}
	add := func(to map[string][]string, repository, text string) {
		key := strings.ToLower(repository)
		if !listed[key] {
			key, text = "", with(text, repository)
		}
		to[key] = append(to[key], text)
	}
	for _, x := range r.Restores {
		add(restores, x.Repository, fmt.Sprintf("%s on %s for %s", x.Status, iso(x.At), x.Caller))
	}
	for _, x := range r.AcceptedRisks {
		add(risks, x.Repository, fmt.Sprintf("%s until %s, %s, agreed by %s: %s", x.Kind, iso(x.Until), x.Status, x.AgreedBy, x.Reason))
	}

	var out bytes.Buffer
	w := csv.NewWriter(&out)
	_ = w.Write(csvHeadings) // a Buffer takes every write
	write := func(x *repository, notes []string) {
		key := strings.ToLower(x.Name)
		_ = w.Write([]string{
			asText(x.Name), asText(with(x.Status, x.RenamedTo)), asText(x.Findings...), iso(x.Point.At), asText(x.Point.Version), asText(x.Point.Commit), figure(x.Point.Pushed),
			iso(x.CurrentAt), figure(x.GapHours), asText(x.Gap.Cause), iso(x.Verification.At), asText(x.Verification.outcome()), iso(x.Proof.At), asText(x.Proof.outcome()),
			figure(x.Failures), figure(x.TotalFixes), asText(x.fixTitles()), asText(restores[key]...), asText(risks[key]...),
			iso(r.From), iso(r.To), figure(new(r.Whole())), asText(notes...),
		})
	}
	for i := range r.Repositories {
		write(&r.Repositories[i], nil)
	}
	if notes := slices.Concat(r.SystemFindings, r.Warnings); len(notes)+len(restores[""])+len(risks[""]) > 0 {
		write(new(repository), notes)
	}
	w.Flush()
	return out.Bytes()
}

func (c check) outcome() string {
	if c.OtherVersion {
		return with(c.Outcome, "of another version")
	}
	return c.Outcome
}

func iso(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

func figure[T any](value *T) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(*value)
}

// formulaStart also looks after a semicolon, where a spreadsheet in much of Europe starts a new cell.
var formulaStart = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(^|;)([ "]*[-=+@－＝＋＠])`) })

// asText joins texts into a cell that a spreadsheet takes for neither a formula nor a number.
func asText(texts ...string) string {
	cell := formulaStart().ReplaceAllString(oneLine(strings.Join(texts, " | ")), "$1'$2")
	if cell != "" && strings.Trim(cell, "0123456789eE/.,:-% ") == "" && strings.ContainsAny(cell, "0123456789") {
		return "'" + cell
	}
	return cell
}
