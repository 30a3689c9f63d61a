package tools

import (
	"context"
	"strings"

	"github-backup-mcp/gateway/internal/tool"
	"github-backup-mcp/openapi"
)

type searchInput struct {
	Query       string   `json:"query" required:"true" max:"500" desc:"What to look for. Without an index it is matched as one phrase, so keep it short."`
	Limit       int      `json:"limit" min:"1" default:"5" clamp:"20" desc:"Hits a page."`
	SourceTypes []string `json:"source_types" enum:"execution_log,backup_result,backup_fix,investigation,chat_message" desc:"Only these kinds. Logs can crowd out fixes, so ask for backup_fix to find those."`

	Cursor tool.Cursor[hitsPosition] `json:"-"`
}

type hitsPosition struct {
	Offset tool.Offset `json:"o,omitempty"`
}

type searchOutput struct {
	Results []hit `json:"results"`
}

type hit struct {
	SourceType string  `json:"source_type"`
	SourceID   string  `json:"source_id"`
	Content    string  `json:"content"`
	Score      float64 `json:"score"`
}

func (s *set) searchBackupKnowledge() *tool.Tool {
	return tool.New(tool.Def[searchInput, searchOutput]{
		Info: tool.Info{
			Name:        "search_backup_knowledge",
			Title:       "Search past incidents",
			Description: "Searches logs, results, recorded fixes and past investigations, to see whether a failure happened before and what cured it. Scores only order one result's hits. For code, use search_backup_contents.",
			Untrusted:   true,
		},
		Run: s.search,
	})
}

// searchDepth hits are asked for whatever the limit, and only maxHits of them
// shown, so that the number which come back says nothing of how many were dropped.
const (
	searchDepth = 100
	maxHits     = 40
)

func (s *set) search(ctx context.Context, c *tool.Call, in *searchInput) (*searchOutput, error) {
	query := strings.TrimSpace(in.Query)
	found, err := s.Observatory.Search(ctx, openapi.SearchRequest{Query: query, Limit: searchDepth, SourceTypes: in.SourceTypes})
	if err != nil {
		return nil, err
	}
	offset := int(in.Cursor.From.Offset)
	hits := []hit{}
	for _, h := range found.Results {
		if !s.matchedOnlyASecret(h.Content, query) {
			hits = append(hits, hit{h.SourceType, h.SourceID, h.Content, h.Score})
		}
	}
	if len(hits) > maxHits && offset+in.Limit >= maxHits {
		hits = hits[:maxHits]
		c.Warn("there are more than %d hits, and the pages end there; narrow the query or source_types for others", maxHits)
	}
	out := new(searchOutput)
	rest := hits[min(offset, len(hits)):]
	in.Cursor.SetPaging(c, min(in.Limit, len(rest)), func(n int) *hitsPosition {
		if out.Results = rest[:n]; n == len(rest) {
			return nil
		}
		return &hitsPosition{Offset: tool.Offset(offset + n)}
	})
	return out, nil
}

// matchedOnlyASecret reports whether a hit must be dropped. The Observatory
// matches unredacted text, so a hit or a miss would spell out a secret letter
// by letter. How it matches is its own affair (SQL wildcards, word stems), so
// a text with a secret is shown only if the query stands in what is left of it.
func (s *set) matchedOnlyASecret(content, query string) bool {
	clean, secrets := s.secrets.String(content)
	if secrets == 0 {
		return false
	}
	for i, part := range strings.Split(clean, "[REDACTED:") {
		if i > 0 {
			_, part, _ = strings.Cut(part, "]")
		}
		if strings.Contains(strings.ToLower(part), strings.ToLower(query)) {
			return false
		}
	}
	return true
}
