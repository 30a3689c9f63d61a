package search

import (
	"fmt"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github-backup-mcp/openapi"
	"github-backup-mcp/redact"
)

// Each pair of braces multiplies the time that a glob takes.
const (
	maxGlobBytes  = 256
	maxGlobBraces = 2
)

// A PathFilter keeps one file, what is under one folder, or what a glob names.
// The zero value keeps all.
type PathFilter struct {
	redactor *redact.Redactor
	pattern  string
	isGlob   bool
}

// NewPathFilter returns the filter for a path from the repository's root, or a glob.
func NewPathFilter(r *redact.Redactor, pattern string) (PathFilter, error) {
	if path.Clean(pattern) == "." || pattern == "/" {
		return PathFilter{}, nil
	}
	pattern, err := openapi.CleanFilePath(pattern)
	isGlob := strings.ContainsAny(pattern, "*?[{")
	switch {
	case err != nil:
		return PathFilter{}, err
	case isGlob && (len(pattern) > maxGlobBytes || strings.Count(pattern, "{") > maxGlobBraces):
		return PathFilter{}, fmt.Errorf("a glob may have at most %d bytes and %d pairs of braces", maxGlobBytes, maxGlobBraces)
	case isGlob && !doublestar.ValidatePattern(pattern):
		return PathFilter{}, fmt.Errorf("the path %q has a bracket or a brace without its partner; write ? in its place", pattern)
	}
	return PathFilter{r, pattern, isGlob}, nil
}

// Keeps reports whether the file at this path is to be searched.
func (p PathFilter) Keeps(file string) bool {
	if p.pattern == "" {
		return true
	}
	file, _ = p.redactor.String(file) // a glob could spell out a secret in a name
	// A name such as app/[id] also stands for itself.
	if rest, ok := strings.CutPrefix(file, p.pattern); ok && (rest == "" || rest[0] == '/') {
		return true
	}
	switch {
	case !p.isGlob:
		return false
	case !strings.Contains(p.pattern, "/"):
		return doublestar.MatchUnvalidated(p.pattern, path.Base(file))
	}
	return doublestar.MatchUnvalidated(p.pattern, file) || doublestar.MatchUnvalidated(p.pattern+"/**", file)
}
