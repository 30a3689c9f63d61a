package tools

import (
	"strconv"
	"strings"
	"time"

	"github-backup-mcp/gateway/internal/prose"
	"github-backup-mcp/gateway/internal/tool"
	"github-backup-mcp/openapi"
)

// parseSince reads a time, a date or an age. The empty text gives the zero time.
func parseSince(text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	t, err := parseStart(text)
	if age, isAge := parseSpan(strings.TrimSuffix(strings.ToLower(text), " ago")); isAge {
		t, err = now.Add(-age), nil
	}
	switch {
	case err != nil || t.Year() < 1970:
		return t, tool.Invalid(tool.FieldError{Field: "since", Message: "must be a time such as 2026-03-01T08:00:00Z, a date such as 2026-03-01, or an age such as 24h or 7d"})
	case t.After(now.Add(time.Minute)):
		return t, tool.Invalid(tool.FieldError{Field: "since", Message: "is in the future; it is now " + prose.Time(now)})
	}
	return t, nil
}

// parseStart is [openapi.ParseTime], but takes a bare date for the start of that day.
func parseStart(text string) (time.Time, error) {
	t, err := openapi.ParseTime(text)
	if err == nil && t.Nanosecond() == int(time.Second-1) {
		t = t.Add(time.Nanosecond).AddDate(0, 0, -1)
	}
	return t, err
}

// parseSpan reads a length of time such as 90m, 24h, 7d or 7 days.
func parseSpan(text string) (time.Duration, bool) {
	text = strings.ReplaceAll(text, " ", "")
	unit := strings.TrimLeft(text, "0123456789")
	n, err := strconv.ParseUint(strings.TrimSuffix(text, unit), 10, 12)
	switch strings.TrimSuffix(unit, "s") {
	case "w", "week":
		return time.Duration(n) * 7 * 24 * time.Hour, err == nil
	case "d", "day":
		return time.Duration(n) * 24 * time.Hour, err == nil
	case "hour":
		return time.Duration(n) * time.Hour, err == nil
	}
	d, err := time.ParseDuration(text)
	return d, err == nil && d >= 0
}
