package demo

import (
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
)

func (g *GitHub) isUser(owner string) bool {
	return strings.EqualFold(owner, g.opts.Login) || slices.ContainsFunc(g.opts.Users, sameName(owner))
}

// exists reports whether the owner is a user, or has ever had a repository.
func (g *GitHub) exists(owner string) bool {
	return g.isUser(owner) || g.worker.owners[strings.ToLower(owner)]
}

// sees reports whether the token may see a repository. Other users keep their private ones to themselves.
func (g *GitHub) sees(name string) bool {
	return !g.worker.sources[name].private || !slices.ContainsFunc(g.opts.Users, sameName(path.Dir(name)))
}

func (g *GitHub) accountOf(owner string) gitHubAccount {
	account := gitHubAccount{Login: owner, Type: "Organization", Unused: unusedOfAccount()}
	if g.isUser(owner) {
		account.Type = "User"
	}
	return account
}

func (g *GitHub) account(_ http.Header, r *http.Request) reply {
	if !g.exists(r.PathValue("owner")) {
		return notOnGitHub
	}
	return ok(g.accountOf(r.PathValue("owner")))
}

func (g *GitHub) ownAccount(http.Header, *http.Request) reply { return ok(g.accountOf(g.opts.Login)) }

func (g *GitHub) orgRepos(h http.Header, r *http.Request) reply {
	owner := r.PathValue("owner")
	if g.isUser(owner) {
		return notOnGitHub
	}
	return g.list(h, r, owner, true)
}

func (g *GitHub) publicRepos(h http.Header, r *http.Request) reply {
	return g.list(h, r, r.PathValue("owner"), false)
}

func (g *GitHub) ownRepos(h http.Header, r *http.Request) reply {
	if r.URL.Query().Get("affiliation") == "collaborator" {
		return ok([]gitHubRepo{})
	}
	return g.list(h, r, g.opts.Login, true)
}

// list answers with an owner's repositories, oldest first.
func (g *GitHub) list(h http.Header, r *http.Request, owner string, withPrivate bool) reply {
	if !g.exists(owner) {
		return notOnGitHub
	}
	sources := g.worker.sources
	names := slices.DeleteFunc(slices.Collect(maps.Keys(sources)), func(name string) bool {
		return !strings.EqualFold(path.Dir(name), owner) || sources[name].private && !withPrivate
	})
	slices.SortFunc(names, func(a, b string) int { return sources[a].id - sources[b].id })
	var repos []gitHubRepo
	for _, name := range paged(h, r, names) {
		repos = append(repos, g.describe(name))
	}
	return ok(repos)
}

func (g *GitHub) describe(name string) gitHubRepo {
	src := g.worker.sources[name]
	return gitHubRepo{
		ID: src.id, Name: path.Base(name), FullName: name, Owner: g.accountOf(path.Dir(name)),
		Private: src.private, Disabled: src.blocked, DefaultBranch: path.Base(defaultBranch),
		CreatedAt: gitHubTime(src.createdAt), PushedAt: gitHubTime(src.pushedAt), Unused: unusedOfRepo(),
	}
}
