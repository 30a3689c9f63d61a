package recovery

import (
	"fmt"
	"slices"
	"sort"
	"time"

	"github-backup-mcp/openapi"
)

const (
	day = 24 * time.Hour
	// TrendWindow is how far back growth is measured.
	TrendWindow = 30 * day
	// shortestTrend is the least history from which growth is told.
	shortestTrend = 3 * day
)

// A Size is what the backups took up at one time.
type Size struct {
	At time.Time
	// Stored adds up the newest version of each archive.
	Stored int64
	// History adds up every version, as the store's .git keeps them. Archives are
	// compressed already, so git saves little. Snapshots do not show it.
	History int64
}

// Sizes has the first size, and then the last one of each UTC day on which it was measured.
type Sizes []Size

func (s Sizes) add(size Size) Sizes {
	last := len(s) - 1
	if last >= 0 && size.At.Before(s[last].At) { // a clock was set back
		size.At = s[last].At
	}
	if last > 0 && size.At.Truncate(day).Equal(s[last].At.Truncate(day)) {
		s = s[:last]
	}
	return append(s, size)
}

// SizesOfStore returns the sizes that a store's changes, oldest first, add up to.
func SizesOfStore(changes []openapi.StoreChange) (sizes Sizes) {
	var size Size
	atHead, seen := map[string]int64{}, make(map[string]bool, len(changes))
	for _, c := range changes {
		size.At = c.CommittedAt.UTC()
		size.Stored += c.SizeBytes - atHead[c.Name]
		atHead[c.Name] = c.SizeBytes
		if !seen[c.Blob] { // git keeps the same bytes once
			seen[c.Blob] = true
			size.History += c.SizeBytes
		}
		sizes = sizes.add(size)
	}
	return sizes
}

// SizesOfSnapshots returns the sizes of the folder in the Backend's snapshots, which are newest first.
func SizesOfSnapshots(snapshots []openapi.Snapshot) (sizes Sizes) {
	for _, s := range slices.Backward(snapshots) {
		sizes = sizes.add(Size{At: s.CapturedAt.UTC(), Stored: s.TotalArchiveSizeBytes})
	}
	return sizes
}

// Before returns the last size from before t, or nil.
func (s Sizes) Before(t time.Time) *Size {
	if n := sort.Search(len(s), func(i int) bool { return !s[i].At.Before(t) }); n > 0 {
		return &s[n-1]
	}
	return nil
}

// A Forecast says how fast the backups fill the disk.
type Forecast struct {
	BytesPerDay   *int64 // nil if there is too little history
	DaysUntilFull *int64 // nil if it cannot be told; Unknown then says why
	Unknown       string
}

// Forecast carries the growth of the last 30 days forward, until it has used the free bytes.
func (s Sizes) Forecast(now time.Time, free int64) Forecast {
	if len(s) == 0 {
		return Forecast{Unknown: "nothing has been stored yet"}
	}
	// The first backup stores everything at once, which is not growth. It can run past midnight.
	start := now.Add(-TrendWindow).Truncate(day)
	if settled := s[0].At.Add(day / 2).Truncate(day).Add(day); settled.After(start) {
		start = settled
	}
	if now.Sub(start) < shortestTrend {
		return Forecast{Unknown: "there is too little history: it takes 3 days after the day of the first backup"}
	}
	days, first, last := float64(now.Sub(start))/float64(day), s.Before(start), s[len(s)-1]
	// Removals free the folder only once, and must not hide that the history goes on growing.
	grown := last.History - first.History + max(last.Stored-first.Stored, 0)
	f := Forecast{BytesPerDay: new(int64(float64(grown) / days))}
	if grown == 0 {
		f.Unknown = fmt.Sprintf("the backups have not grown in the last %d days", int(days))
		return f
	}
	f.DaysUntilFull = new(int64(float64(max(free, 0)) / float64(grown) * days))
	return f
}
