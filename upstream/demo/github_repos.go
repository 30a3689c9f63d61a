package demo

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A repoRoute answers a request about the repository of this name, which exists.
type repoRoute func(h http.Header, r *http.Request, name string) reply

var emptyOnGitHub = reply{http.StatusConflict, gitHubMessage{"Git Repository is empty."}}

// withRepo finds the repository of a request. As on GitHub, a former name redirects to its ID.
func (g *GitHub) withRepo(route repoRoute) gitHubRoute {
	return func(h http.Header, r *http.Request) reply {
		asked := r.PathValue("owner") + "/" + r.PathValue("name")
		var moved *source
		for name, src := range g.worker.sources {
			switch isAsked := strings.EqualFold(name, asked) || strconv.Itoa(src.id) == r.PathValue("id"); {
			case !g.sees(name):
			case isAsked && src.blocked:
				return reply{http.StatusForbidden, gitHubMessage{"Repository access blocked"}}
			case isAsked:
				return route(h, r, name)
			case src == g.worker.formerNames[strings.ToLower(asked)]:
				moved = src
			}
		}
		if moved == nil {
			return notOnGitHub
		}
		h.Set("Location", fmt.Sprintf("http://%s/repositories/%d%s", r.Host, moved.id, strings.TrimPrefix(r.URL.RequestURI(), "/repos/"+asked)))
		return reply{http.StatusMovedPermanently, gitHubMessage{"Moved Permanently"}}
	}
}

func (g *GitHub) repo(_ http.Header, _ *http.Request, name string) reply { return ok(g.describe(name)) }

func (g *GitHub) commits(h http.Header, r *http.Request, name string) reply {
	head := g.worker.sources[name].head
	if head == nil {
		return emptyOnGitHub
	}
	until, err := time.Parse(time.RFC3339, r.URL.Query().Get("until"))
	var commits []gitHubCommit
	for c := head; c != nil; c = c.Parent {
		if err != nil || !c.Time.After(until) {
			commits = append(commits, gitHubCommitOf(c))
		}
	}
	return ok(paged(h, r, commits))
}

// activity knows only the default branch.
func (g *GitHub) activity(h http.Header, r *http.Request, name string) reply {
	noCommit := strings.Repeat("0", 40)
	var activities []gitHubActivity
	for i, p := range slices.Backward(g.worker.sources[name].pushes) {
		a := gitHubActivity{ID: i + 1, Ref: defaultBranch, Before: cmp.Or(p.before.id(), noCommit), After: cmp.Or(p.after.id(), noCommit), Timestamp: gitHubTime(p.at)}
		switch {
		case p.before == nil:
			a.Type = "branch_creation"
		case p.after == nil:
			a.Type = "branch_deletion"
		case p.after.Parent != p.before:
			a.Type = "force_push"
		default:
			a.Type = "push"
		}
		activities = append(activities, a)
	}
	return ok(paged(h, r, activities))
}

func (g *GitHub) branches(h http.Header, r *http.Request, name string) reply {
	return ok(paged(h, r, refsBelow("refs/heads/", g.worker.sources[name])))
}

func (g *GitHub) tags(h http.Header, r *http.Request, name string) reply {
	return ok(paged(h, r, refsBelow("refs/tags/", g.worker.sources[name])))
}

func refsBelow(prefix string, src *source) (found []gitHubRef) {
	refs := src.refs()
	for _, ref := range slices.Sorted(maps.Keys(refs)) {
		if name, ok := strings.CutPrefix(ref, prefix); ok {
			found = append(found, gitHubRef{name, gitHubObject{refs[ref].ID, unusedURL}, unusedOfRef()})
		}
	}
	return found
}

func (g *GitHub) tree(_ http.Header, r *http.Request, name string) reply {
	refs := g.worker.sources[name].refs()
	if len(refs) == 0 {
		return emptyOnGitHub
	}
	for _, c := range refs {
		for ; c != nil; c = c.Parent {
			if c.ID == r.PathValue("commit") {
				entries := entriesOf(c.Files)
				return ok(gitHubTree{c.ID, entries[:min(len(entries), g.opts.TreeLimit)], len(entries) > g.opts.TreeLimit})
			}
		}
	}
	return notOnGitHub
}

// entriesOf lists files, and the folders that they are in.
func entriesOf(files []File) (entries []gitHubTreeEntry) {
	folders := map[string][]File{}
	for _, f := range files {
		for dir := path.Dir(f.Path); dir != "."; dir = path.Dir(dir) {
			folders[dir] = append(folders[dir], File{f.Path[len(dir)+1:], f.Content, f.Mode})
		}
		entry := gitHubTreeEntry{Path: f.Path, Mode: fmt.Sprintf("%06o", f.mode()), Type: "commit", SHA: f.Content}
		if f.Mode != Submodule {
			entry.Type, entry.SHA, entry.Size = "blob", object{blobObject, []byte(f.Content)}.id(), new(len(f.Content))
		}
		entries = append(entries, entry)
	}
	for dir, inside := range folders {
		entries = append(entries, gitHubTreeEntry{Path: dir, Mode: "040000", Type: "tree", SHA: new(objectSet).addFiles(inside)})
	}
	slices.SortFunc(entries, func(a, b gitHubTreeEntry) int { return strings.Compare(a.Path, b.Path) })
	return entries
}
