package tool

import (
	"errors"
	"net/url"
	"path"
	"strings"

	"github-backup-mcp/openapi"
)

// Repo is a repository in lower case: owner/name, or a bare name.
type Repo string

// ArchiveName is a Repo in the case that it was typed in, since two legacy
// archives may differ by case alone.
type ArchiveName string

// Bare reports whether r has no owner.
func (r Repo) Bare() bool { return !strings.Contains(string(r), "/") }

// Matches reports whether r names the repository owner/name. A bare name
// matches under any owner.
func (r Repo) Matches(fullName string) bool {
	if r.Bare() {
		fullName = fullName[strings.IndexByte(fullName, '/')+1:]
	}
	return strings.EqualFold(string(r), fullName)
}

// parseRepo reads a name, or any of the URLs that GitHub shows for a repository.
func parseRepo(text string) (string, error) {
	name := strings.TrimSpace(text)
	switch lower := strings.ToLower(name); {
	case strings.HasPrefix(lower, "git@github.com:"):
		name = "ssh://github.com/" + name[len("git@github.com:"):]
	case strings.HasPrefix(lower, "github.com/"), strings.HasPrefix(lower, "www.github.com/"):
		name = "https://" + name
	}
	if strings.Contains(name, "://") {
		u, err := url.Parse(name)
		if err != nil || strings.TrimPrefix(strings.ToLower(u.Hostname()), "www.") != "github.com" {
			return "", errors.New("must be owner/name, or a repository's URL on github.com")
		}
		parts := strings.Split(strings.Trim(u.Path, "/"), "/")
		if len(parts) < 2 {
			return "", errors.New("is a URL that names no repository; write it like acme/api")
		}
		name = parts[0] + "/" + parts[1]
	}
	if strings.Count(name, "/") == 2 {
		name = strings.TrimSuffix(name, "/")
	}
	// GitHub allows no name that ends in .git.
	for n := len(name) - len(".git"); n > 0 && strings.EqualFold(name[n:], ".git"); n -= len(".git") {
		name = name[:n]
	}
	return name, openapi.CheckRepo(name)
}

// RepoGlob is a Repo in which * is any text and ? is any one character. Only
// rules that name the tool match it, and they take a wildcard for all
// repositories. So the tool must ask [Call.Decide] about each that it finds.
type RepoGlob string

// Matches reports whether g covers owner/name, or a bare name. A glob with no
// owner matches under any, and the empty glob matches everything.
func (g RepoGlob) Matches(fullName string) bool {
	if Repo(g).Bare() {
		fullName = fullName[strings.IndexByte(fullName, '/')+1:]
	}
	matches, _ := path.Match(string(g), strings.ToLower(fullName)) // it has no bracket or backslash
	return matches || g == ""
}

func parseRepoGlob(text string) (string, error) {
	glob := strings.ToLower(strings.TrimSpace(text))
	if strings.Count(glob, "/") == 1 && strings.HasSuffix(glob, "/") {
		glob += "*"
	}
	if !strings.ContainsAny(glob, "*?") || strings.Contains(glob, "github.com") {
		return parseRepo(glob)
	}
	if openapi.CheckRepo(strings.NewReplacer("*", "x", "?", "x").Replace(glob)) != nil {
		return "", errors.New("must be owner/name, in which * is any text and ? any character, such as acme/*")
	}
	if strings.Trim(glob, "*/") == "" {
		return "*", nil
	}
	return glob, nil
}
