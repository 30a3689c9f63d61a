package demo

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github-backup-mcp/openapi"
)

// search is the Observatory's search without an index: the whole query as one
// substring of the stored text, logs first, with one score for each source.
func (o observatory) search(r *http.Request) reply {
	var req struct {
		openapi.SearchRequest
		Query *string `json:"query"` // missing differs from blank
	}
	if !decode(r, &req) || req.Query == nil {
		return o.invalid("query")
	}
	found := openapi.SearchData{Results: []openapi.SearchHit{}}
	query := strings.ToLower(strings.TrimSpace(*req.Query))
	if query == "" {
		found.Message = "The query is empty"
		return succeed(found)
	}
	if o.databaseDown.Load() {
		return o.crash(databaseError)
	}

	try := func(source string, score float64, id int64, content string) {
		wanted := len(req.SourceTypes) == 0 || slices.Contains(req.SourceTypes, source)
		if wanted && found.Total < cmp.Or(req.Limit, 20) && strings.Contains(strings.ToLower(content), query) {
			found.Total++
			found.Results = append(found.Results, openapi.SearchHit{
				ID: fmt.Appendf(nil, `"%s-%d"`, source, id), SourceType: source, SourceID: strconv.FormatInt(id, 10),
				Content: content, Score: score, Metadata: json.RawMessage("null"),
			})
		}
	}
	v := o.view.Load()
	for _, line := range v.logs[logFilter{}] {
		try("execution_log", 0.85, line.ID, line.Message)
	}
	for _, result := range slices.Backward(v.results) {
		if result.ErrorMessage != "" {
			try("backup_result", 0.8, result.ID, result.RepoFullName+": "+result.ErrorMessage)
		}
	}
	for _, fix := range v.fixes {
		try("backup_fix", 0.9, fix.ID, fix.Title+"\n"+fix.Description)
	}
	return succeed(found)
}
