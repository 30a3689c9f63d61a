// Package prose writes numbers, lists and times as they appear in sentences.
package prose

import (
	"fmt"
	"strings"
	"time"
)

// Count returns "1 run" or "2 runs".
func Count(n int, noun string) string { return fmt.Sprint(n, " ", plural(n, noun)) }

func plural(n int, noun string) string {
	if n == 1 {
		return noun
	}
	if stem, ok := strings.CutSuffix(noun, "ry"); ok {
		return stem + "ries"
	}
	return noun + "s"
}

// Some names the first few items, and counts the rest.
func Some[T any](items []T) string {
	const shown = 5
	names := make([]string, min(len(items), shown))
	for i := range names {
		names[i] = fmt.Sprint(items[i])
	}
	if len(items) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(items)-shown)
	}
	return strings.Join(names, ", ")
}

// List returns "run 7" or "runs 7, 9".
func List[T any](noun string, items []T) string { return plural(len(items), noun) + " " + Some(items) }

// Time returns t in UTC, to the second.
func Time(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// Bytes returns a size such as "1.5 MB".
func Bytes(n int64) string {
	switch {
	case n >= 1e9:
		return fmt.Sprintf("%.1f GB", float64(n)/1e9)
	case n >= 1e6:
		return fmt.Sprintf("%.1f MB", float64(n)/1e6)
	case n >= 1e3:
		return fmt.Sprintf("%.1f kB", float64(n)/1e3)
	}
	return Count(int(n), "byte")
}

// Duration returns d in whole days, hours or minutes.
func Duration(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d >= 3*day:
		return Count(int(d/day), "day")
	case d >= 2*time.Hour:
		return Count(int(d/time.Hour), "hour")
	}
	return Count(int(d/time.Minute), "minute")
}
