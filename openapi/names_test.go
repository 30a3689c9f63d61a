package openapi_test

import (
	"io/fs"
	"regexp"
	"strings"
	"testing"

	"github-backup-mcp/openapi"
)

var (
	goodRepos = []string{
		"api", "Acme/API", "acme/.github", "acme/status.page", "acme/event_bus", "octocat_acme/-x", "a/...",
		strings.Repeat("o", 39) + "/" + strings.Repeat("n", 100),
	}
	badRepos = []string{
		"", "/", ".", "..", "acme/", "/api", "acme/..", "../api", "a/b/c", "-acme/api", "ac.me/api", `acme\api`,
		"a b", "api\n", "a\x00b", "äpi", "\u212aelvin", "*", strings.Repeat("o", 40) + "/api", strings.Repeat("n", 101),
	}
	cleanPaths = map[string]string{
		"README.md": "README.md", "./README.md": "README.md", "././a//b/./c/": "a/b/c", ".env": ".env",
		"a..b/...": "a..b/...", "ü 世界": "ü 世界", "%2E%2E/a": "%2E%2E/a", strings.Repeat("p", 4096): strings.Repeat("p", 4096),
	}
	badPaths = map[string]string{
		"": "names no file", "./": "names no file", "/etc/hosts": "absolute", "//a": "absolute",
		"..": `".."`, "a/../b": `".."`, "./../a": `".."`, "a/..": `".."`,
		`a\b`: "backslash", "a\x00": "NUL", "caf\xe9": "UTF-8", strings.Repeat("p", 4097): "4096 bytes",
	}
)

func TestCheckRepo(t *testing.T) {
	for _, name := range goodRepos {
		if err := openapi.CheckRepo(name); err != nil {
			t.Errorf("%q: %v", name, err)
		}
	}
	for _, name := range badRepos {
		if openapi.CheckRepo(name) == nil {
			t.Errorf("%q passed", name)
		}
	}
}

func TestCleanFilePath(t *testing.T) {
	for path, want := range cleanPaths {
		if got, err := openapi.CleanFilePath(path); got != want || err != nil {
			t.Errorf("%q: got %q, %v; want %q", path, got, err, want)
		}
	}
	for path, want := range badPaths {
		if got, err := openapi.CleanFilePath(path); got != "" || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %q, %v; want an error saying %s", path, got, err, want)
		}
	}
}

func FuzzCheckRepo(f *testing.F) {
	for _, name := range append(goodRepos, badRepos...) {
		f.Add(name)
	}
	rule := regexp.MustCompile(`^(\w[\w-]{0,38}/)?([\w.-]{1,100})$`)
	f.Fuzz(func(t *testing.T, name string) {
		m := rule.FindStringSubmatch(name)
		if want, err := m != nil && m[2] != "." && m[2] != "..", openapi.CheckRepo(name); (err == nil) != want {
			t.Errorf("%q: got %v, want it to pass: %t", name, err, want)
		}
	})
}

func FuzzCleanFilePath(f *testing.F) {
	for _, paths := range []map[string]string{cleanPaths, badPaths} {
		for path := range paths {
			f.Add(path)
		}
	}
	f.Fuzz(func(t *testing.T, path string) {
		clean, err := openapi.CleanFilePath(path)
		if err != nil {
			return
		}
		if again, _ := openapi.CleanFilePath(clean); again != clean || !fs.ValidPath(clean) || clean == "." || strings.ContainsAny(clean, "\\\x00") {
			t.Errorf("%q became %q, then %q; want one path below the root", path, clean, again)
		}
	})
}
