package policy

import (
	"errors"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A match has three values, because a call may stand for many repositories of
// which a glob covers only some. On matches, min is "and" and max is "or".
type match int

const (
	no match = iota
	maybe
	yes
)

// A condition holds if its argument matches any of its globs.
type condition struct {
	arg   Arg
	globs []string
}

func (c condition) match(value string, alias repo) match {
	if c.arg.Kind == Repo && alias == (repo{}) {
		alias = splitRepo(value)
	}
	m := no
	for _, g := range c.globs {
		switch {
		case g == "*":
			return yes
		case c.arg.Kind == Repo:
			m = max(m, alias.match(g))
		case c.arg.Kind != Text && value == "":
			m = maybe
		case glob(g, value, c.arg.Kind == Enum):
			return yes
		}
	}
	return m
}

// narrows reports whether some value may fail the condition.
func (c condition) narrows() bool { return !slices.Contains(c.globs, "*") }

// A repo without an owner is that name under an unknown owner. The zero repo
// is all repositories.
type repo struct{ owner, name string }

func splitRepo(s string) repo {
	if owner, name, ok := strings.Cut(s, "/"); ok {
		return repo{owner, name}
	}
	return repo{name: s}
}

// unflattened reads a bare owner__name, as archive files are named, as
// owner/name. For any other repo it returns zero.
func (r repo) unflattened() repo {
	if owner, name, _ := strings.Cut(r.name, "__"); r.owner == "" && name != "" {
		return repo{owner, name}
	}
	return repo{}
}

func (r repo) match(pattern string) match {
	p := splitRepo(pattern)
	switch {
	case r == repo{}:
		return maybe
	case !glob(p.name, r.name, true):
		return no
	case p.owner == "*":
		return yes
	case r.owner == "":
		return maybe
	case glob(p.owner, r.owner, true):
		return yes
	}
	return no
}

// callerMatches ignores letter case for token labels only: an identity
// provider's subjects may differ in nothing else.
func callerMatches(pattern, id string) bool {
	return glob(pattern, id, strings.HasPrefix(pattern, "token:"))
}

// glob reports whether all of s matches pattern, in which * is any text,
// slashes included, and ? is any one character. Only the latest * is ever
// retried, so the work is at most the product of the two lengths.
func glob(pattern, s string, fold bool) bool {
	var afterStar, retryAt string
	starred := false
	for s != "" {
		want, wantLen := utf8.DecodeRuneInString(pattern)
		got, gotLen := utf8.DecodeRuneInString(s)
		switch {
		case want == '*':
			pattern = pattern[1:]
			afterStar, retryAt, starred = pattern, s, true
		case pattern != "" && (want == '?' || want == got || fold && unicode.ToLower(want) == unicode.ToLower(got)):
			pattern, s = pattern[wantLen:], s[gotLen:]
		case starred:
			_, skip := utf8.DecodeRuneInString(retryAt)
			retryAt = retryAt[skip:]
			pattern, s = afterStar, retryAt
		default:
			return false
		}
	}
	return strings.Trim(pattern, "*") == ""
}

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
	switch owner, name, owned := strings.Cut(g, "/"); {
	case !plainGlob(owner) || owned && !plainGlob(name):
		return nil, errors.New("write a repository as owner/name, a bare name or its GitHub URL")
	case strings.Trim(g, "*/") == "":
		g = "*"
	case !owned:
		g = "*/" + g
	}
	return []string{strings.ReplaceAll(g, "**", "*")}, nil
}

// PlainName reports whether s is made of ASCII letters, digits, dots, dashes
// and underscores, as token labels and the names on GitHub are.
func PlainName(s string) bool {
	return s != "" && strings.Trim(s, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-") == ""
}

func plainGlob(g string) bool { return PlainName(strings.NewReplacer("*", "x", "?", "x").Replace(g)) }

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
