package tools

import (
	"github-backup-mcp/gateway/internal/tool"
	"github-backup-mcp/policy"
)

// access asks what the archive tools would show this caller of one repository
// without anyone's consent. Comparing and searching show no more than that.
type access struct {
	call     *tool.Call
	repo     string
	owners   []string
	versions []string // those that are shown, unless it is only the newest
}

// mayList reports whether a path may be named. The empty path stands for all.
func (a access) mayList(path string) bool { return a.listing(path).Decision == policy.Allow }

// mayRead reports whether a file's text may be shown. The empty path stands for all.
func (a access) mayRead(path string) bool {
	return a.mayList(path) && a.reading(path).Decision == policy.Allow
}

// listsNothing reports whether no path at all may be named.
func (a access) listsNothing() bool { return refusesAll(a.listing("")) }

// readsNothing reports whether no file at all may be shown.
func (a access) readsNothing() bool { return a.listsNothing() || refusesAll(a.reading("")) }

func refusesAll(v policy.Verdict) bool { return v.Decision != policy.Allow && !v.Varies }

func (a access) listing(path string) policy.Verdict { return a.decide(inspectTool, "prefix", path) }
func (a access) reading(path string) policy.Verdict { return a.decide(extractTool, "file_path", path) }

// decide returns the verdict that shows the least, since a rule may apply only to calls with a version.
func (a access) decide(toolName, pathArg, path string) policy.Verdict {
	args := map[string]string{"repo_name": a.repo}
	if path != "" {
		args[pathArg] = path
	}
	verdict := a.call.Decide(toolName, args, a.owners)
	for _, version := range a.versions {
		args["version"] = version
		if other := a.call.Decide(toolName, args, a.owners); verdict.Decision == policy.Allow || refusesAll(other) {
			verdict = other
		}
	}
	return verdict
}
