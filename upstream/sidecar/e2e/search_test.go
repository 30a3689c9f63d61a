//go:build unix

package e2e

import (
	"net/http"
	"testing"

	"github-backup-mcp/openapi"
	st "github-backup-mcp/upstream/sidecar/internal/sidecartest"
)

func TestSearchHidesTheOperatorsPatterns(t *testing.T) {
	s := newSite(t, `mkdir api; printf 'door:\n  plum here\n' > api/f; tar -czf api.tar.gz api; rm -r api
printf '%s\n' 'door:\s+(?P<door_word>\w+)' > patterns`)
	server := s.serve(t, "MCP_REDACT_PATTERNS_FILE="+s.archives+"/patterns")
	search := func(fields string) []openapi.SearchMatch {
		body := `{"archives":[{"name":"api.tar.gz"}],"limit":10,` + fields + `}`
		return st.OK[openapi.SearchResult](t, st.Send(t, server.Request(t, http.MethodPost, "/api/search", body))).Matches
	}
	if got := search(`"query":"plum"`); len(got) != 0 {
		t.Errorf("a guess got %+v, want no match", got)
	}
	if got := search(`"query":"here"`); len(got) != 1 || got[0].Text != "  [REDACTED:door-word] here" {
		t.Errorf("got %+v, want the line with its marker", got)
	}
	if got := search(`"find_secrets":true`); len(got) != 1 || got[0].Kind != "door-word" {
		t.Errorf("got %+v, want one door-word", got)
	}
}
