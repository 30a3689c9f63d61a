package tool

import (
	"slices"
	"strings"
	"testing"
)

func TestRepoGlobAsTyped(t *testing.T) {
	repos := []string{"acme/api", "Acme/Web", "globex/api", "legacy"}
	for typed, want := range map[string]string{
		"*":                            "acme/api Acme/Web globex/api legacy",
		"*/*":                          "acme/api Acme/Web globex/api legacy",
		"ACME/*":                       "acme/api Acme/Web",
		"acme/":                        "acme/api Acme/Web",
		"api":                          "acme/api globex/api",
		"*/a?i":                        "acme/api globex/api",
		"leg*":                         "legacy",
		"https://github.com/acme/web/": "Acme/Web",
	} {
		glob, err := parseRepoGlob(" " + typed + " ")
		got := slices.DeleteFunc(slices.Clone(repos), func(name string) bool { return !RepoGlob(glob).Matches(name) })
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%q matches %q, %v; want %s", typed, got, err, want)
		}
	}
	for _, typed := range []string{"acme/[ab]*", "a/b/*", `acme\*`, "{a,b}/*"} {
		if glob, err := parseRepoGlob(typed); err == nil {
			t.Errorf("%q is accepted as %q", typed, glob)
		}
	}
}
