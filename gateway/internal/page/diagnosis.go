package page

import (
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"
)

// maxDiagnosisPages bounds the search for one repository among a run's failures.
const maxDiagnosisPages = 5

type failure struct {
	Repository, Cause, Step, Command string
	Error                            string `json:"error_message"`
	Retryable                        *bool
	Clues                            []string
	Incidents                        []struct{ Resolution string } `json:"similar_past_incidents"`
}

// fetchDiagnosis returns no data if the repository is not among the failures that were read.
func (req *request) fetchDiagnosis(name string, runID int64) (found answer[*failure]) {
	for page := 0; page == 0 || page < maxDiagnosisPages && found.NextCursor != ""; page++ {
		a := fetch[struct{ Failures []*failure }](req, "diagnose_backup_failure", arguments{RunID: runID, Cursor: found.NextCursor})
		found.result = a.result
		for _, f := range a.data.Failures {
			if strings.EqualFold(f.Repository, name) {
				found.data = f
				return found
			}
		}
	}
	return found
}

func (f *failure) draw() g.Node {
	if f == nil {
		return h.P(text("It is not among the failures of that run that could be read here. Its error is under Recent attempts."))
	}
	retry := "not known"
	if f.Retryable != nil {
		retry = map[bool]string{true: "may succeed", false: "fails until the cause is fixed"}[*f.Retryable]
	}
	var helped g.Group
	for _, incident := range f.Incidents {
		helped = append(helped, h.Li(reworded(incident.Resolution)))
	}
	return g.Group{
		h.Dl(h.Class("facts"), fact("Cause", text(words(f.Cause))), fact("Step", text(f.Step)), fact("A new run", text(retry))),
		g.If(f.Error != "", h.Pre(g.Map(strings.Split(f.Error, "\n"), func(line string) g.Node { return h.Span(reworded(line)) }))),
		g.If(len(f.Clues) > 0, h.Ul(g.Map(f.Clues, func(clue string) g.Node { return h.Li(reworded(clue)) }))),
		g.If(f.Command != "", g.Group{h.P(text("To see more, run this in the worker's directory, as its user:")), commands(f.Command)}),
		g.If(len(helped) > 0, g.Group{h.H3(text("Fixes of similar failures")), h.Ul(helped)}),
	}
}
