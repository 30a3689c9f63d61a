package openapi

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	maxOwnerBytes = 39
	maxNameBytes  = 100
	maxPathBytes  = 4096
)

// CheckRepo reports why name is neither owner/name nor a bare name by GitHub's
// rules. A name that passes is safe as part of a file's name.
func CheckRepo(name string) error {
	if owner, rest, ok := strings.Cut(name, "/"); ok {
		// Managed users have an underscore: octocat_acme.
		if !madeOf(owner, "-_", maxOwnerBytes) || owner[0] == '-' {
			return fmt.Errorf("the owner must be 1 to %d letters, digits, hyphens or underscores, with no hyphen first; write it like acme/api", maxOwnerBytes)
		}
		name = rest
	}
	if !madeOf(name, "-_.", maxNameBytes) || name == "." || name == ".." {
		return fmt.Errorf(`the repository's name must be 1 to %d letters, digits, hyphens, underscores or dots, and not "." or ".."; write it like acme/api`, maxNameBytes)
	}
	return nil
}

// madeOf reports whether s is 1 to most ASCII letters, digits and marks.
func madeOf(s, marks string, most int) bool {
	const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	return s != "" && len(s) <= most && strings.Trim(s, alphanumeric+marks) == ""
}

// CleanFilePath returns the one spelling of a path inside a repository, with no
// "." or empty part and no trailing slash, so that a rule about a file holds
// however the file is asked for.
func CleanFilePath(p string) (string, error) {
	var fault string
	switch clean := path.Clean(p); {
	case len(p) > maxPathBytes:
		return "", fmt.Errorf("the path is longer than %d bytes", maxPathBytes)
	case strings.Contains(p, "\x00") || !utf8.ValidString(p):
		fault = "holds a NUL or bytes that are not UTF-8"
	case strings.Contains(p, `\`):
		fault = "holds a backslash"
	case path.IsAbs(p):
		fault = "is absolute"
	case slices.Contains(strings.Split(p, "/"), ".."):
		fault = `holds ".."`
	case clean == ".":
		fault = "names no file"
	default:
		return clean, nil
	}
	return "", errors.New("the path " + fault + "; write it from the repository's root, like src/main.go")
}
