package history

import (
	"fmt"
	"slices"
	"strings"

	"github-backup-mcp/gateway/internal/cause"
	"github-backup-mcp/openapi"
)

const legacySuffix = ".tar.gz"

// Files is the archive folder.
type Files struct {
	exact  map[string]*openapi.Archive
	folded map[string]*openapi.Archive // nil where two differ only in case
}

// NewFiles indexes a listing of the folder.
func NewFiles(archives []openapi.Archive) *Files {
	f := &Files{make(map[string]*openapi.Archive, len(archives)), make(map[string]*openapi.Archive, len(archives))}
	for i := range archives {
		file, lower := &archives[i], strings.ToLower(archives[i].Name)
		f.exact[file.Name] = file
		if _, twice := f.folded[lower]; twice {
			file = nil
		}
		f.folded[lower] = file
	}
	return f
}

// Of returns the repository's file, by the rules of the archive lookup route, or nil.
func (f *Files) Of(r *Repo) *openapi.Archive {
	if f == nil {
		return nil
	}
	owned := strings.Replace(r.Key, "/", "__", 1)
	for _, name := range [...]string{owned + ".bundle", owned + legacySuffix, baseName(r.Name) + legacySuffix} {
		if file := f.exact[name]; file != nil {
			return file
		}
	}
	return f.folded[baseName(r.Key)+legacySuffix]
}

// StoredAs returns the repositories whose archive could be called stem, with any ending and in any case.
func (v *View) StoredAs(stem string) []*Repo {
	repos := slices.Clone(v.Named(stem))
	for i := range stem {
		if name, ok := strings.CutPrefix(stem[i:], "__"); ok {
			if r := v.Repo(stem[:i] + "/" + name); r != nil {
				repos = append(repos, r)
			}
		}
	}
	return repos
}

// Holder returns the one of repos, which share a file, that was backed up last, or nil if none was.
func Holder(repos []*Repo) (holder *Repo) {
	for _, r := range repos {
		if r.LastSuccess != nil && (holder == nil || r.LastSuccess.At.After(holder.LastSuccess.At)) {
			holder = r
		}
	}
	return holder
}

// Names returns the repositories' names.
func Names(repos []*Repo) []string {
	names := make([]string, len(repos))
	for i, r := range repos {
		names[i] = r.Name
	}
	return names
}

// ByFile groups the repositories by the name of the file that each has, or would get from the worker.
func (v *View) ByFile(files *Files) map[string][]*Repo {
	groups := make(map[string][]*Repo, len(v.Repos))
	for _, r := range v.Repos {
		name := baseName(r.Name) + legacySuffix
		if file := files.Of(r); file != nil {
			name = file.Name
		}
		groups[name] = append(groups[name], r)
	}
	return groups
}

func (a *audit) checkFiles() {
	var missing []*Repo
	var collisions []collision
	for name, repos := range a.ByFile(a.Files) {
		if c := collide(name, repos); len(c.repos) > 1 {
			collisions = append(collisions, c)
		}
		switch holder := Holder(repos); {
		case a.Files == nil || holder == nil:
		case a.Files.exact[name] != nil:
			a.checkSize(a.Files.exact[name], holder, repos)
		default:
			missing = append(missing, slices.DeleteFunc(repos, func(r *Repo) bool { return r.LastSuccess == nil })...)
		}
	}

	// Each repository that has left GitHub excuses one finding, and no more.
	spare, outlived := a.surplus, 0
	for _, r := range missing {
		if r.Last().Status == Completed && r.leftSince > 0 {
			spare--
		}
	}
	for _, c := range collisions {
		switch {
		case a.Files == nil || a.Files.exact[c.file] == nil:
		case c.moved:
			spare -= len(c.repos) - 1
		case c.outlived:
			outlived += len(c.repos) - 1
		}
	}
	a.checkMissing(missing, spare >= 0)
	for _, c := range collisions {
		// Only the folder can show that it was no other repository that left.
		a.checkCollision(c, a.Files != nil && a.Files.exact[c.file] != nil && outlived <= spare)
	}
}

// A collision is the repositories that share a file.
type collision struct {
	file   string
	repos  []*Repo
	holder *Repo // nil if none was ever stored

	outlived bool // repositories left GitHub after the others were last tried, and the holder was tried after that
	moved    bool // and as many left in the very run in which the holder appeared
}

func collide(file string, repos []*Repo) collision {
	c := collision{file: file}
	if len(repos) < 2 {
		return c
	}
	c.repos = slices.DeleteFunc(slices.Clone(repos), func(r *Repo) bool { return r.departed })
	if c.holder = Holder(c.repos); c.holder == nil {
		return c
	}
	c.outlived, c.moved = true, c.holder.leftAtDebut >= len(c.repos)-1
	for _, r := range c.repos {
		if r != c.holder {
			c.outlived = c.outlived && r.Last() != nil && r.leftSince > c.holder.leftSince
			c.moved = c.moved && c.outlived && r.Last().RunID != c.holder.first().RunID && r.Last().At.Before(c.holder.first().At)
		}
	}
	return c
}

func (a *audit) checkCollision(c collision, excused bool) {
	evidence := fmt.Sprintf("%s share the file %s, and each backup overwrites the other's.", Some(Names(c.repos)), c.file)
	if c.holder != nil {
		evidence += fmt.Sprintf(" It was last written for %s, in %s.", c.holder.Name, c.holder.LastSuccess.where())
	}
	for _, r := range c.repos {
		f := Finding{
			Kind: "name_collision", Severity: High, Repository: r.Name, Evidence: evidence,
			NextStep: "Rename one of the repositories, or have the worker name archives <owner>__<name>.",
		}
		switch {
		case c.moved:
			f.Severity = Low
			f.Evidence += " No other has been tried since that one appeared, so it may be one repository that changed owner."
		case c.outlived && excused:
			f.Severity = Low
			f.Evidence += " The runs have since found fewer repositories than are known, so the others were probably renamed or deleted."
		case r == c.holder:
			f.Severity = Medium
		}
		if f.Severity == Low {
			f.NextStep = "Check that only " + c.holder.Name + " still exists."
		}
		a.report(f)
	}
}

func (a *audit) checkSize(file *openapi.Archive, holder *Repo, repos []*Repo) {
	want := holder.LastSuccess
	if !want.Recorded || want.Size == 0 || want.Size == file.SizeBytes {
		return
	}
	for _, r := range repos {
		// An archive that was made but not stored stays on disk, and has its own finding.
		if last := r.Last(); last != nil && last.At.After(want.At) && last.leftFile(file.SizeBytes) {
			return
		}
	}
	a.report(a.unlessRunning(Finding{
		Kind: "archive_size_mismatch", Severity: High, Repository: holder.Name, RunID: want.RunID,
		Evidence: fmt.Sprintf("%s has %d bytes, but %s recorded %d.", file.Name, file.SizeBytes, want.where(), want.Size),
		NextStep: "Check it with verify_archive_integrity, and back the repository up again.",
	}))
}

// leftFile reports whether the attempt, though it stored nothing, could have left a whole archive of this size.
func (a *Attempt) leftFile(size int64) bool {
	switch {
	case a.Status == Oversized:
		return size > 95<<20
	case a.Recorded:
		return a.Size > 0 && a.Size == size
	}
	step := a.Diagnosis().Step
	return step == cause.Commit || step == cause.Push
}

// checkMissing allows for repositories that left GitHub, whose archives the
// worker removes. excused says that enough have left to explain all that could have.
func (a *audit) checkMissing(missing []*Repo, excused bool) {
	for _, r := range missing {
		f := Finding{
			Kind: "archive_missing", Severity: Critical, Repository: r.Name, RunID: r.LastSuccess.RunID,
			Evidence: fmt.Sprintf("It was backed up in %s, but the archive folder has no file for it.", r.LastSuccess.where()),
			NextStep: "Recover the file from the git history of the store, or back the repository up again.",
		}
		switch last := r.Last(); {
		case r.departed, last.Status == Completed && r.leftSince > 0 && excused:
			f.Severity = Low
			f.Evidence += " The runs find fewer repositories than are known, so it has probably left GitHub, and the worker removes such archives."
			f.NextStep = "Check whether it still exists. Its last archive remains in the git history of the store."
		case last.Status != Completed:
			f.Severity = High
			f.Evidence += fmt.Sprintf(" The worker deletes the old file before it clones, and run %d then stored nothing.", last.RunID)
		default:
			if r.leftSince > 0 {
				f.Evidence += " It may have left GitHub, but more files are missing than that explains."
			}
			f = a.unlessRunning(f)
		}
		a.report(f)
	}
}

// unlessRunning softens a finding about a file that the worker may be writing.
func (a *audit) unlessRunning(f Finding) Finding {
	if a.Running() {
		f.Severity = Medium
		f.Evidence += fmt.Sprintf(" Run %d is under way and may be rewriting it.", a.Runs[0].ID)
		f.NextStep = "Audit again once the run has ended. If it stays: " + f.NextStep
	}
	return f
}
