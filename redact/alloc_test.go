// The race detector drops items from a sync.Pool at random, which shows as allocations.

//go:build !race

package redact

import "testing"

func TestCleanInputAllocatesNothing(t *testing.T) {
	r := New([]string{"configured-value"})
	for _, c := range loadCases(t, 0) {
		doc := marshal(t, c.want)
		allocs := testing.AllocsPerRun(100, func() {
			r.String(c.want)
			r.JSON(doc)
		})
		if allocs != 0 {
			t.Errorf("cases.txt:%d: got %v allocations, want 0", c.line, allocs)
		}
	}
}
