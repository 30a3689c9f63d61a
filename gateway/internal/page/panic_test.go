package page

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github-backup-mcp/policy"
)

func TestAPanicFailsOnlyItsSectionOfTheOverview(t *testing.T) {
	var log, body bytes.Buffer
	s := &site{Config: Config{
		Log:  slog.New(slog.NewTextHandler(&log, nil)),
		Call: func(context.Context, policy.Caller, string, json.RawMessage) (json.RawMessage, bool) { panic("a bug") },
	}}
	req := &request{site: s, w: httptest.NewRecorder(), r: httptest.NewRequest(http.MethodGet, "/approvals/overview", nil), ctx: t.Context()}
	if err := req.overview().body.Render(&body); err != nil {
		t.Fatal(err)
	}
	if strings.Count(body.String(), "not available") != 4 || strings.Contains(body.String(), "a bug") || !strings.Contains(log.String(), "a bug") {
		t.Errorf("want four failed sections, and the cause only in the log; got %s\nlog: %s", &body, &log)
	}
}
