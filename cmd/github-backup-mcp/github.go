package main

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github-backup-mcp/cmd/internal/setting"
	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream"
	"github-backup-mcp/upstream/github"
)

// readGitHub goes by GITHUB_OWNERS alone, since other programs set GITHUB_TOKEN
// and GITHUB_API_URL too.
func readGitHub(env *setting.Env) (c github.Config) {
	for _, item := range env.List("GITHUB_OWNERS") {
		owner := strings.TrimPrefix(withoutHost(item), "@")
		switch {
		case strings.Contains(owner, "/") || openapi.CheckRepo(owner+"/x") != nil:
			env.Fail("GITHUB_OWNERS", "%q is not an organisation or user; write their names alone, like acme,globex", item)
		case !slices.ContainsFunc(c.Owners, func(other string) bool { return strings.EqualFold(other, owner) }):
			c.Owners = append(c.Owners, owner)
		}
	}
	if len(c.Owners) == 0 {
		env.AddSecrets(env.String("GITHUB_TOKEN", ""))
		return c
	}

	c.Token, c.APIURL = env.Secret("GITHUB_TOKEN"), env.BaseURL("GITHUB_API_URL", github.DefaultAPIURL)
	switch {
	case c.Token == "":
		env.Fail("GITHUB_OWNERS", "needs GITHUB_TOKEN, since without one GitHub shows no private repository")
	case strings.ContainsFunc(c.Token, func(r rune) bool { return r <= ' ' || r > '~' }):
		env.Fail("GITHUB_TOKEN", "has a space or another character that no token has; give the token alone")
	}
	for _, item := range env.List("GITHUB_EXCLUDE") {
		glob := withoutHost(item)
		if _, err := path.Match(glob, ""); err != nil || strings.Count(glob, "/") > 1 {
			env.Fail("GITHUB_EXCLUDE", "%q is not a glob for repositories; write it like acme/scratch-*", item)
		}
		c.Exclude = append(c.Exclude, glob)
	}
	return c
}

// withoutHost turns an address that was copied from a browser into a name.
func withoutHost(name string) string {
	if _, address, ok := strings.Cut(name, "://"); ok {
		_, name, _ = strings.Cut(address, "/")
	}
	return strings.Trim(strings.TrimPrefix(name, "github.com/"), "/")
}

// checkGitHub checks the token, and what it shows of each owner.
func (d *doctor) checkGitHub(ctx context.Context) {
	client := d.clients.GitHub
	if client == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 4*upstream.Deadline) // a listing may have many pages
	defer cancel()
	status, err := client.Status(ctx)
	if err != nil {
		d.addOutcome("GitHub", err, "")
		return
	}
	accepted := d.upstream.GitHub.APIURL + " accepts GITHUB_TOKEN"
	if status.Limit > 0 {
		accepted += fmt.Sprintf(", which has %d of its %d requests an hour left", status.Remaining, status.Limit)
	}
	if !status.ExpiresAt.IsZero() {
		accepted += "; it expires on " + status.ExpiresAt.Format(time.DateOnly)
	}
	d.add(statusOK, "GitHub", accepted)
	for _, warning := range status.Warnings() {
		d.add(statusWarn, "GitHub", warning)
	}
	switch {
	case status.Scopes == nil:
	case slices.Contains(status.Scopes, "repo"):
		d.add(statusWarn, "GitHub", "GITHUB_TOKEN is a classic token that can also write. Prefer a fine-grained one that only reads contents and metadata")
	default:
		d.add(statusWarn, "GitHub", "GITHUB_TOKEN is a classic token without the scope repo, so it sees no private repository")
	}
	for _, owner := range client.Owners() {
		d.checkOwner(ctx, client, owner)
	}
}

func (d *doctor) checkOwner(ctx context.Context, client *github.Client, owner string) {
	listing, err := client.List(ctx, owner, false)
	if err != nil {
		d.addOutcome("GitHub", err, "")
		return
	}
	private := slices.DeleteFunc(slices.Clone(listing.Repos), func(r github.Repo) bool { return !r.Private || r.Disabled })
	shown := fmt.Sprintf("shows %d repositories of %s, %d of them private", len(listing.Repos), owner, len(private))
	switch {
	case listing.OtherUser:
		d.add(statusWarn, "GitHub", shown+". That user is not the token's, so only private ones that are shared with it show")
	case len(private) == 0:
		d.add(statusWarn, "GitHub", shown+". If it has private ones, give GITHUB_TOKEN access to all its repositories")
	default:
		// Listing needs only the permission for metadata.
		if _, err = client.Head(ctx, &private[0]); err != nil {
			err = fmt.Errorf("the commits of %s cannot be read: %w", private[0].FullName, err)
		}
		d.addOutcome("GitHub", err, shown+", and their contents")
	}
}
