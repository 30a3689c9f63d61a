package policy

import (
	"errors"
	"path"
	"slices"
	"strings"
)

// compile turns a glob as people type it into globs over normalised values.
// It refuses one that could never match, since a deny would then do nothing.
func compile(arg Arg, typed string) ([]string, error) {
	switch {
	case arg.Kind == Text:
		return []string{typed}, nil
	case strings.ContainsAny(typed, `[]{},\`) || strings.HasPrefix(typed, "!"):
		return nil, errors.New("a glob knows only * and ?; write alternatives as a list, and ? for a literal bracket, comma or backslash")
	case arg.Kind == Repo:
		return compileRepo(typed)
	case arg.Kind == Path:
		return compilePath(typed)
	case arg.Kind == Prefix:
		return compilePath(strings.TrimRight(typed, "*") + "*")
	case len(arg.Values) > 0 && !slices.ContainsFunc(arg.Values, func(v string) bool { return glob(typed, v, true) }):
		return nil, errors.New("it matches none of " + strings.Join(arg.Values, ", "))
	}
	return []string{typed}, nil
}

func compileRepo(typed string) ([]string, error) {
	g := strings.ToLower(typed)
	for _, host := range []string{"github.com/", "github.com:"} {
		if _, rest, ok := strings.Cut(g, host); ok {
			g = strings.TrimSuffix(rest, "/")
			if !strings.Contains(g, "/") {
				g += "/" // the address of an owner
			}
		}
	}
	g = strings.TrimPrefix(g, "./")
	if strings.Count(g, "/") == 1 && strings.HasSuffix(g, "/") {
		g += "*"
	}
	g = strings.TrimSuffix(strings.TrimSuffix(g, "/"), ".git")
	g = strings.ReplaceAll(g, "**", "*")
	switch owner, name, owned := strings.Cut(g, "/"); {
	case !plainGlob(owner) || owned && !plainGlob(name):
		return nil, errors.New("write a repository as owner/name, a bare name or its GitHub URL")
	case strings.Trim(g, "*/") == "":
		return []string{"*"}, nil
	case owned:
		return []string{g}, nil
	}
	if r := (repo{name: g}).fromArchiveName(); r.owner != "" {
		return []string{"*/" + g, r.owner + "/" + r.name}, nil
	}
	return []string{"*/" + g}, nil
}

// PlainName reports whether s is made of ASCII letters, digits, dots, dashes
// and underscores, as token labels and the names on GitHub are.
func PlainName(s string) bool {
	return s != "" && strings.Trim(s, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-") == ""
}

var wildcards = strings.NewReplacer("*", "x", "?", "x")

func plainGlob(g string) bool { return PlainName(wildcards.Replace(g)) }

func compilePath(typed string) ([]string, error) {
	if strings.HasSuffix(typed, "/") {
		typed += "*"
	}
	g := strings.TrimPrefix(path.Clean("/"+typed), "/")
	// In other tools **/ stands for no folder too: **/.env covers .env.
	parts := strings.Split(g, "**/")
	if g == "" || len(parts) > 4 {
		return nil, errors.New("write a path from the repository's root, with **/ at most three times")
	}
	globs := []string{parts[0]}
	for _, part := range parts[1:] {
		var longer []string
		for _, start := range globs {
			longer = append(longer, start+part, start+"*/"+part)
		}
		globs = longer
	}
	return globs, nil
}
