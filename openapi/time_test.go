package openapi_test

import (
	"testing"
	"time"

	"github-backup-mcp/openapi"
)

func TestParseTime(t *testing.T) {
	for want, typed := range map[string][]string{
		"2026-03-04T23:59:59.999999999Z": {"2026-03-04", " 2026-3-4\n", "2026-03-04Z", "2026-03-04 UTC"},
		"2026-03-04T21:59:59.999999999Z": {"2026-03-04+02:00"},
		"2026-03-04T00:00:00Z":           {"2026-03-04T00:00", "2026-03-03T19:00-05:00"},
		"2026-03-04T09:30:00.25Z":        {"2026-03-04T09:30:00.25Z", "2026-03-04 09:30:00,250", "2026-03-04T09:30:00.250000000001"},
		"2026-03-04T09:30:00Z": {
			"2026-03-04T09:30:00Z", "2026-03-04t09:30:00z", "2026-03-04T09:30", "2026-03-04  9:30", "2026-03-04 09:30 UTC",
			"2026-03-04T15:00:00+05:30", "2026-03-04 10:30:00 +0100", "2026-03-04 10:30:00+01", "2026-03-04 10:30 UTC+01:00",
			"2026-03-04 09:30:00 +0000 UTC",
		},
	} {
		for _, text := range typed {
			if got, err := openapi.ParseTime(text); err != nil || got.Format(time.RFC3339Nano) != want {
				t.Errorf("%q: got %v, %v; want %s", text, got, err, want)
			}
		}
	}
	for _, text := range []string{"", "Tuesday", "2026", "2026-02-30", "04/03/2026", "2026-03-04T25:00", "2026-03-04T09:30 CET", "2026-03-04T09:30+99:00", "2026-03-04 9:30 pm"} {
		if got, err := openapi.ParseTime(text); err == nil {
			t.Errorf("%q: got %v, want an error", text, got)
		}
	}
}
