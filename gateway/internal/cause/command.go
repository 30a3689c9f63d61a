package cause

import (
	"cmp"
	"strings"

	"github-backup-mcp/openapi"
)

// DefaultCloneURL is the address that the worker clones from, through its SSH alias.
const DefaultCloneURL = "git@github.com-project:{owner}/{name}.git"

const (
	// The branch has no upstream, so it must be named. A dry run would not meet the remote's hooks.
	pushCommand = "git -C _Repos push origin main"
	// The first part takes the index's lock. The second needs the identity, the
	// signing key and the disk that a commit does, and moves no branch.
	commitCommand = `git -C _Repos add --dry-run --update && git -C _Repos commit-tree $(git -C _Repos config --bool commit.gpgsign | sed -n s/true/-S/p) -m test 'HEAD^{tree}'`
)

// Command returns a shell command that, in the worker's directory, meets the
// failure at step again and shows git's words. It changes no archive; the push
// sends only what the worker's next one would. cloneURL is empty, or like
// [DefaultCloneURL].
func Command(step, repo, cloneURL string) string {
	switch step {
	case Archive:
		return "df -h _Repos && df -i _Repos && ls -ld _Repos"
	case Commit:
		return commitCommand
	case Push:
		return pushCommand
	}
	owner, name, owned := strings.Cut(repo, "/")
	if !owned || openapi.CheckRepo(repo) != nil {
		owner, name = "OWNER", "NAME" // the name is the Backend's text, and must not become shell code
	}
	url := strings.NewReplacer("{owner}", owner, "{name}", name, "'", `'\''`).Replace(cmp.Or(cloneURL, DefaultCloneURL))
	return `git clone --depth 1 -- '` + url + `' "$(mktemp -d)"`
}
