package tools

import (
	"context"

	"github-backup-mcp/gateway/internal/tool"
)

// compareWithHistory warns where the file is not what the runs recorded.
func (s *set) compareWithHistory(ctx context.Context, c *tool.Call, at *located) {
	if owners, _, _ := s.repositoriesIn(ctx, at.Name); len(owners) > 1 {
		c.Warn("%v share the file %s, so it holds only the one that was backed up last", owners, at.Name)
	}
}
