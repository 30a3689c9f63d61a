package upstream

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github-backup-mcp/openapi"
)

// Observatory is the client of the Observatory.
type Observatory struct {
	s              *service // nil if there is none
	credentials    *credentials
	internalSecret string
}

var errNoObservatory = &Error{Code: NotConfigured, Message: "this gateway has no Observatory; have the operator set OBSERVATORY_URL and its credentials"}

func newObservatory(s *service, cfg Config) *Observatory {
	return &Observatory{s: s, credentials: newCredentials(s, cfg), internalSecret: cfg.InternalSecret}
}

// Configured returns NotConfigured if the address or the credentials are missing.
func (o *Observatory) Configured() error {
	if o.s == nil {
		return errNoObservatory
	}
	return o.credentials.check()
}

// Search returns hits from the Observatory's index, or substring matches.
func (o *Observatory) Search(ctx context.Context, search openapi.SearchRequest) (*openapi.SearchData, error) {
	if err := o.Configured(); err != nil {
		return nil, err
	}
	answer, err := read(ctx, o.s, query[openapi.SearchResponse]{
		request: post("/search", search),
		fetch: func(ctx context.Context, r request, into any) (size int, err error) {
			err = o.credentials.use(ctx, r, func(r request) error {
				size, err = o.s.do(ctx, r, into)
				return err
			})
			return size, err
		},
	})
	if e, ok := errors.AsType[*Error](err); ok && e.Code == Unsupported {
		return nil, e.reworded(Unsupported, "this Observatory has no search, which came after June 2026; use get_execution_logs or diagnose_backup_failure instead")
	}
	switch {
	case err != nil:
		return nil, err
	// Without its database the Observatory answers 200 and no hits.
	case !answer.Success || answer.Data.Message != "" && len(answer.Data.Results) == 0:
		return nil, &Error{Code: Unavailable, Message: "the Observatory did not search: " + cmp.Or(answer.Data.Message, answer.Message)}
	}
	return &answer.Data, nil
}

// CreateFix stores a fix and returns its id. Unknown run ids are dropped silently.
func (o *Observatory) CreateFix(ctx context.Context, fix openapi.FixRequest) (int64, error) {
	if fix.AffectedRuns == nil {
		fix.AffectedRuns = []int64{} // null is refused
	}
	var created openapi.FixCreated
	err := o.send(ctx, post("/backup-fixes", fix), &created, "Look for the title under recent_fixes of diagnose_backup_failure, or in the run's details, before asking again.")
	return created.ID, err
}

// SendReport mails a report to the recipients that the Observatory is set up with.
func (o *Observatory) SendReport(ctx context.Context, subject, markdown string) error {
	const check = "Ask a recipient whether the mail came before asking again."
	first := post("/reports/send", openapi.ReportRequest{Subject: subject, ContentMarkdown: markdown})
	if o.internalSecret != "" {
		first.header = http.Header{"X-Internal-Secret": {o.internalSecret}}
	}
	var report openapi.ReportResponse
	err := o.send(ctx, first, &report, check)
	if statusOf(err) != http.StatusUnprocessableEntity {
		if r := report.Data; err == nil && (r == nil || !r.Success && !strings.EqualFold(r.Status, "sent")) {
			return o.mailFailed(ctx, report)
		}
		return err
	}

	// Today that route wants the id of a stored report, and so sent nothing.
	var tool openapi.ToolResponse
	err = o.send(ctx, post("/api/tools/execute", openapi.ToolRequest{
		ToolName: "send_report_email",
		Args:     openapi.MailArgs{Subject: subject, ContentMarkdown: markdown},
	}), &tool, check)
	if e, ok := errors.AsType[*Error](err); ok && e.Code == Unsupported {
		return e.reworded(Unsupported, "this Observatory cannot mail a report, which came after June 2026; nothing was sent. Have the operator upgrade it")
	}
	if outcome := tool.Data; err == nil && (outcome == nil || !outcome.Success || outcome.Result != nil && !outcome.Result.Success) {
		return o.mailFailed(ctx, tool)
	}
	return err
}

// mailFailed keeps the Observatory's answer for the log: its reason is an
// exception's text, and can name the mail server and account.
func (o *Observatory) mailFailed(ctx context.Context, answer any) error {
	text, _ := json.Marshal(answer) // it was decoded from JSON
	o.s.log.Warn("mail failed", "request_id", CallOf(ctx).RequestID, "error", string(text))
	return &Error{Code: Rejected, Sent: true, Message: "the Observatory took the report but could not mail it; have the operator check its SMTP settings and recipients"}
}

func (o *Observatory) send(ctx context.Context, r request, into any, check string) error {
	if err := o.Configured(); err != nil {
		return err
	}
	r.write = true
	return o.credentials.use(ctx, r, func(r request) error { return o.s.send(ctx, r, into, check) })
}

// post returns a request with a JSON body.
func post(uri string, body any) request {
	data, _ := json.Marshal(body) // the generated types hold only strings, numbers and lists
	return request{uri: uri, body: data}
}
