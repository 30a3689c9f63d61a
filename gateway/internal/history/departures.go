package history

import (
	"fmt"
	"slices"
)

// The Backend never says which repositories a run found, only how many. So
// that one has left GitHub shows as a count that falls short of those known.

// markDepartures notes for each repository how many have left since it was
// last seen. The worker tries again what it could not back up, so one that was
// not, with a count that is short by as many, is taken to have departed.
func (v *View) markDepartures(finished *Run) {
	debuts := map[int64]int{}
	for _, r := range v.Repos {
		if first := r.first(); first != nil {
			debuts[first.RunID]++
		}
	}
	type tally struct{ before, after int }
	gone, known := make(map[int64]tally, len(v.Runs)), 0
	for _, run := range slices.Backward(v.Runs) {
		before := v.surplus
		if known += debuts[run.ID]; run.finished() && !run.targeted {
			v.surplus = max(known-run.TotalRepos, 0)
		}
		gone[run.ID] = tally{before, v.surplus}
	}

	var dropped []*Repo
	for _, r := range v.Repos {
		last := r.Last()
		if last == nil {
			continue
		}
		debut := gone[r.first().RunID]
		r.leftAtDebut, r.leftSince = debut.after-debut.before, v.surplus-gone[last.RunID].after
		if last.Status != Completed && r.leftSince > 0 && finished.follows(last) {
			dropped = append(dropped, r)
		}
	}
	if len(dropped) <= v.surplus {
		v.surplus -= len(dropped)
		for _, r := range dropped {
			r.departed = true
		}
	}
}

// Unnamed says so if the worker counts repositories of which nothing has a trace, and is otherwise empty.
func (v *View) Unnamed() string {
	if len(v.Gaps) > 0 {
		return "" // their traces may be in what is missing
	}
	for _, run := range v.full {
		if run.TotalRepos > len(v.Repos) {
			return fmt.Sprintf("run %d counted %d repositories, but results and log lines name only %d, so nothing is known of the rest", run.ID, run.TotalRepos, len(v.Repos))
		}
		if run.finished() {
			break
		}
	}
	return ""
}
