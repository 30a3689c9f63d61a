package demo

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// largeFile is what grow_past_limit adds.
const largeFile = "assets/large.bin"

const (
	defaultBranch = "refs/heads/main"
	// oldDefaultBranch is where remove_default_branch keeps the commits.
	oldDefaultBranch = "refs/heads/old"
)

var repoName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[A-Za-z0-9-]+/[A-Za-z0-9._-]+$`)
})

func (w *Worker) source(repo string) (*source, error) {
	src := w.sources[repo]
	if src == nil {
		return nil, impossible("there is no repository %s", repo)
	}
	return src, nil
}

// checkNewName says why GitHub would not give a repository this name.
func (w *Worker) checkNewName(repo string) error {
	name := path.Base(repo)
	if !repoName().MatchString(repo) || name == "." || name == ".." || strings.HasSuffix(strings.ToLower(name), ".git") {
		return fmt.Errorf("%q is not a repository's owner/name", repo)
	}
	for taken := range w.sources {
		if strings.EqualFold(taken, repo) {
			return impossible("%s exists already", taken)
		}
	}
	return nil
}

// claimName ends any redirect from a name that is now in use.
func (w *Worker) claimName(repo string) {
	delete(w.formerNames, strings.ToLower(repo))
	w.owners[strings.ToLower(path.Dir(repo))] = true
}

func (w *Worker) createEmpty(repo string) error {
	if err := w.checkNewName(repo); err != nil {
		return err
	}
	w.sourceCount++
	w.sources[repo] = &source{otherRefs: map[string]*Commit{}, id: w.sourceCount, createdAt: w.now, pushedAt: w.now}
	w.claimName(repo)
	return nil
}

func (w *Worker) create(repo string) error {
	if err := w.createEmpty(repo); err != nil {
		return err
	}
	return w.commitFiles(w.sources[repo], []File{
		{Path: "README.md", Content: "# " + repo + "\n"},
		{Path: "src/main.go", Content: "package main\n\nfunc main() {}\n"},
	})
}

func (w *Worker) delete(repo string) error {
	_, err := w.source(repo)
	delete(w.sources, repo)
	return err
}

func (w *Worker) rename(args []string) error {
	if len(args) != 2 {
		return errors.New("the step takes the old name and the new one")
	}
	from, to := args[0], args[1]
	src, err := w.source(from)
	if err != nil {
		return err
	}
	// The old name goes first, since the new one may differ from it in letter case alone.
	delete(w.sources, from)
	if err := w.checkNewName(to); err != nil {
		w.sources[from] = src
		return err
	}
	w.sources[to], w.formerNames[strings.ToLower(from)] = src, src
	w.claimName(to)
	return nil
}

// nextCommit returns a commit that differs from every earlier one.
func (w *Worker) nextCommit(parent *Commit, files []File) *Commit {
	w.commitCount++
	return newCommit(parent, fmt.Sprintf("Change %d", w.commitCount), w.now, files)
}

func (w *Worker) commitFiles(src *source, files []File) error {
	if err := checkFiles(files); err != nil {
		return impossible("%v", err)
	}
	src.setHead(w.nextCommit(src.head, files), w.now)
	return nil
}

// withChange returns files with a line that no other commit has added.
func (w *Worker) withChange(files []File) []File {
	return withText(files, "CHANGELOG.md", fmt.Sprintf("- Change %d\n", w.commitCount+1))
}

func (w *Worker) commitChange(src *source) error {
	return w.commitFiles(src, w.withChange(src.head.files()))
}

func (w *Worker) commitOnBranch(src *source) error {
	const branch = "refs/heads/feature"
	parent := src.otherRefs[branch]
	if parent == nil {
		parent = src.head
	}
	src.setRef(branch, w.nextCommit(parent, w.withChange(parent.files())), w.now)
	return nil
}

func (w *Worker) tag(src *source) error {
	if src.head == nil {
		return impossible("there is no commit to tag")
	}
	src.setRef(fmt.Sprintf("refs/tags/v%d", len(src.otherRefs)+1), src.head, w.now)
	return nil
}

func (w *Worker) forcePush(args []string) error {
	if len(args) == 0 {
		return errors.New("the step needs a repository")
	}
	src, err := w.source(args[0])
	if err != nil {
		return err
	}
	if src.head == nil {
		return impossible("there is no commit to replace")
	}
	files := src.head.Files
	for _, lost := range args[1:] {
		if !hasFile(files, lost) {
			return impossible("there is no file %s", lost)
		}
		files = withoutFile(files, lost)
	}
	src.setHead(w.nextCommit(src.head.Parent, w.withChange(files)), w.now)
	return nil
}

func (w *Worker) undoCommit(src *source) error {
	if src.head == nil || src.head.Parent == nil {
		return impossible("there is no earlier commit")
	}
	src.setHead(src.head.Parent, w.now)
	return nil
}

func hasFile(files []File, name string) bool {
	return slices.ContainsFunc(files, func(f File) bool { return f.Path == name })
}

func (w *Worker) removeDefaultBranch(src *source) error {
	if src.head == nil {
		return impossible("there is no default branch")
	}
	src.setRef(oldDefaultBranch, src.head, w.now)
	src.setHead(nil, w.now)
	return nil
}

func (w *Worker) restoreDefaultBranch(src *source) error {
	if src.head != nil || src.otherRefs[oldDefaultBranch] == nil {
		return impossible("its default branch was not removed")
	}
	src.setHead(src.otherRefs[oldDefaultBranch], w.now)
	delete(src.otherRefs, oldDefaultBranch)
	return nil
}

// addNewFile commits f, and a line about it in one of git's own files.
func (w *Worker) addNewFile(src *source, f File, gitFile, line string) error {
	if hasFile(src.head.files(), f.Path) {
		return impossible("%s exists already", f.Path)
	}
	return w.commitFiles(src, withFiles(withText(src.head.files(), gitFile, line), f))
}

func (w *Worker) addLFSPointer(src *source) error {
	const name, content = "assets/model.bin", "the content that LFS keeps elsewhere"
	pointer := fmt.Sprintf("%soid sha256:%x\nsize %d\n", lfsPointerStart, sha256.Sum256([]byte(content)), len(content))
	return w.addNewFile(src, File{Path: name, Content: pointer}, ".gitattributes", name+" filter=lfs diff=lfs merge=lfs -text\n")
}

func (w *Worker) addSubmodule(src *source) error {
	const name = "vendor/lib"
	return w.addNewFile(src, File{name, fakeHash(name, 0), Submodule},
		".gitmodules", "[submodule \""+name+"\"]\n\tpath = "+name+"\n\turl = ../lib.git\n")
}

func (w *Worker) growPastLimit(src *source) error {
	if hasFile(src.head.files(), largeFile) {
		return impossible("it is past the limit already")
	}
	return w.commitFiles(src, withFiles(src.head.files(), File{Path: largeFile, Content: randomContent(largeFile, w.opts.SizeLimit)}))
}

func (w *Worker) shrink(src *source) error {
	if !hasFile(src.head.files(), largeFile) {
		return impossible("it has not grown past the limit")
	}
	return w.commitFiles(src, withoutFile(src.head.Files, largeFile))
}
