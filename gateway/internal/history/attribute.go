package history

import (
	"slices"
	"time"

	"github-backup-mcp/gateway/internal/cause"
)

// The worker writes a result just after it has pushed the commit, and the
// result's size is the blob's. So the versions of a file and the attempts that
// stored it are two lists in the same order, which are matched here.

const (
	// longestPush is how far apart a commit and its result may be when no size confirms the match.
	longestPush = time.Hour
	// clockResolution allows for git's whole seconds.
	clockResolution = 2 * time.Second
)

// attribute sets each version's At, Owner and Attempt.
func (c *Catalog) attribute(view *View) {
	skew := c.clockSkew(view)
	for _, f := range c.Files {
		var stored []*Version
		for _, v := range f.Versions {
			v.At = v.CommittedAt.Add(skew).UTC()
			if !v.Removal() {
				stored = append(stored, v)
			}
		}
		if len(stored) == 0 {
			continue
		}
		repos := c.possibleOwners(view, f)
		match(stored, committingAttempts(repos))

		byBlob := map[string]*Version{}
		for _, v := range slices.Backward(stored) {
			switch original := byBlob[v.Blob]; {
			case original != nil && (v.Attempt == nil || original.Owner != view.Repo(v.Attempt.Repo)): // brought back from the history
				v.Owner, v.Attempt = original.Owner, original.Attempt
			case v.Attempt != nil && (v.Attempt.Recorded || len(repos) == 1):
				v.Owner = view.Repo(v.Attempt.Repo)
				byBlob[v.Blob] = v
			case len(repos) == 1 && view.covers(v.At):
				v.Owner = repos[0]
			default:
				v.Attempt = nil // a time alone does not tell two owners apart
			}
		}
	}
}

// possibleOwners returns the repositories that may ever have been stored as f.
func (c *Catalog) possibleOwners(view *View, f *File) []*Repo {
	return slices.DeleteFunc(view.StoredAs(Stem(f.Name)), func(r *Repo) bool {
		// The worker keeps a name's letter case, so Docs and docs have a file each.
		spelled := func(a Attempt) bool { return baseName(a.Repo)+tarSuffix == f.Name }
		return c.byRepo[r] != f && Stem(c.byRepo[r].Name) != Stem(f.Name) && !slices.ContainsFunc(r.All(), spelled)
	})
}

// covers reports whether the view has every attempt that was made at t.
func (v *View) covers(t time.Time) bool {
	return !v.Partial && len(v.Runs) > 0 && t.After(v.Runs[len(v.Runs)-1].StartedAt.Add(-longestPush))
}

// clockSkew returns how far the Backend's clock is ahead of the store's: the
// median over the repositories whose newest size matches exactly one version.
func (c *Catalog) clockSkew(view *View) time.Duration {
	var samples []time.Duration
	for _, r := range view.Repos {
		if r.LastSuccess == nil || !r.LastSuccess.Recorded {
			continue
		}
		sameSize := func(v *Version) bool { return v.SizeBytes == r.LastSuccess.Size && !v.Removal() }
		versions := c.byRepo[r].Versions
		if i := slices.IndexFunc(versions, sameSize); i >= 0 && !slices.ContainsFunc(versions[i+1:], sameSize) {
			samples = append(samples, r.LastSuccess.At.Sub(versions[i].CommittedAt))
		}
	}
	if len(samples) == 0 {
		return 0
	}
	slices.Sort(samples)
	return samples[len(samples)/2]
}

// committingAttempts returns the attempts of repos that made a commit, newest first.
func committingAttempts(repos []*Repo) (attempts []*Attempt) {
	for _, r := range repos {
		all := r.All()
		for i := range all {
			if all[i].committed() {
				attempts = append(attempts, r.pick(all, i))
			}
		}
	}
	slices.SortStableFunc(attempts, func(a, b *Attempt) int { return b.At.Compare(a.At) })
	return attempts
}

func (a *Attempt) committed() bool {
	return a.Status == Completed || a.Status == Failed && a.Diagnosis().Step == cause.Push
}

// match pairs versions with attempts, both newest first, and keeps their order.
// A version is left over if someone else committed it, or the worker died
// before its result. An attempt is left over if the bytes had not changed.
func match(versions []*Version, attempts []*Attempt) {
	for len(versions) > 0 && len(attempts) > 0 {
		v, a := versions[0], attempts[0]
		closer := func(otherV *Version, otherA *Attempt) bool {
			return fits(otherV, otherA) && distance(otherV, otherA)+clockResolution < distance(v, a)
		}
		switch {
		case !fits(v, a) && len(versions) > 1 && a.sized() && fits(versions[1], a):
			versions = versions[1:]
		case !fits(v, a) && v.At.After(a.At):
			versions = versions[1:]
		case !fits(v, a):
			attempts = attempts[1:]
		case len(versions) > 1 && closer(versions[1], a):
			versions = versions[1:]
		case len(attempts) > 1 && closer(v, attempts[1]):
			attempts = attempts[1:]
		default:
			v.Attempt = a
			versions, attempts = versions[1:], attempts[1:]
		}
	}
}

func fits(v *Version, a *Attempt) bool {
	if a.sized() {
		return a.Size == v.SizeBytes
	}
	return distance(v, a) <= longestPush
}

func (a *Attempt) sized() bool { return a.Recorded && a.Size > 0 }

func distance(v *Version, a *Attempt) time.Duration { return a.At.Sub(v.At).Abs() }
