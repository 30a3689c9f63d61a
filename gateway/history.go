package gateway

import "context"

// PreloadHistory reads the backups' history to its end, and waits for the
// Backend's rate limit where it must. One tool call reads only part of a long
// history, so a program that makes a single call should preload it. What was
// read is kept in the state store. progress is told how far reading has got.
func (g *Gateway) PreloadHistory(ctx context.Context, progress func(message string)) {
	g.evidence.Preload(ctx, progress)
}
