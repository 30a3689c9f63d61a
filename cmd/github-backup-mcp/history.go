package main

import (
	"context"
	"encoding/json"
	"slices"

	"github-backup-mcp/gateway"
)

// maxHistoryAudits bounds the audits that preloadHistory makes.
const maxHistoryAudits = 20

// preloadHistory repeats the audit until it is complete or makes no progress.
// One audit reads only part of a long history, and a process that cron starts
// has nothing cached from the last one.
func (a *app) preloadHistory(ctx context.Context) {
	var lastSkipped []string
	for range maxHistoryAudits {
		doc, failed := a.gw.Call(ctx, gateway.Stdio, auditTool, nil)
		var result toolResult
		if err := json.Unmarshal(doc, &result); err != nil || failed {
			return
		}
		if result.Complete || slices.Equal(result.ChecksSkipped, lastSkipped) {
			return
		}
		lastSkipped = result.ChecksSkipped
	}
}
