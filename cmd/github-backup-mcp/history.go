package main

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github-backup-mcp/cmd/internal/cli"
)

// historyTools answer for the whole history, so a command reads it all before it calls one.
var historyTools = []string{auditTool, "list_tracked_repositories", "get_repository_history", reportTool, "acknowledge_finding"}

func readsHistory(tool string) bool { return slices.Contains(historyTools, tool) }

// preloadHistory reads the history to its end. On a terminal, it shows how far it has got.
func (a *app) preloadHistory(ctx context.Context) {
	const clearLine = "\r\x1b[K"
	shown := false
	a.gw.PreloadHistory(ctx, func(message string) {
		if cli.IsTerminal(os.Stderr) {
			fmt.Fprint(os.Stderr, clearLine+"History: "+message)
			shown = true
		}
	})
	if shown {
		fmt.Fprint(os.Stderr, clearLine)
	}
}
