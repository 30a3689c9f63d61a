package redact

import "strings"

// nameEnd passes over the ending of a name like PASSWORD2 or API_KEY_PROD.
// A qualified name, like TOKEN_FOR_CI, has an ending that we do not know.
func nameEnd(s string, i int) (end int, qualified bool) {
	if !underscore.at(s, i) {
		return digit.skip(s, i), false
	}
	end = word.skip(s[:min(len(s), i+lookahead)], i)
	ending := s[i+1 : end]
	switch ending {
	case "BASE", "base", "PROD", "prod", "PRODUCTION", "STAGING", "DEV", "TEST", "OLD", "NEW":
		return end, false
	}
	if lower.any(ending) || hasSuffixFold(s[i:end], "_id", "_name", "_file", "_path", "_dir", "_algorithm", "_hasher") {
		return i, false // where no separator follows
	}
	return end, !digit.all(ending)
}

// callsSetter reports whether s ends in a call like define(' or os.Setenv(".
func callsSetter(s string) bool {
	call, ok := strings.CutSuffix(strings.TrimRight(s, " \t\r\n\\\"'"), "(")
	call = strings.TrimRight(call, " ")
	return ok && (hasSuffixFold(call, "define", "getenv", "setenv", "putenv", "environ.get", "setdefault", "property") || call[word.skipBack(call, len(call)):] == "env")
}

// declaresVariable reports whether s ends in a command that takes a name and
// then a value, as in a Dockerfile, csh or Apache's configuration.
func declaresVariable(s string) bool {
	s = s[:blank.skipBack(s, len(s))]
	command := s[word.skipBack(s, len(s)):]
	return command == "ENV" || strings.EqualFold(command, "setenv")
}

func isCursor(name string) bool {
	return hasSuffixFold(name, "token") &&
		hasSuffixFold(strings.TrimRight(name[:len(name)-len("token")], "_-"), "page", "next", "continuation", "pagination", "progress")
}

// isCaller reports whether s starts with token:LABEL, the gateway's name for
// the holder of a token. A secret is longer than a label, or than its words.
func isCaller(s string) bool {
	const longestLabel, longestWord = 32, 15
	label, ok := strings.CutPrefix(s[:min(len(s), lookahead)], "token:")
	end := dotted.skip(label, 0)
	if !ok || end == 0 || end > longestLabel || (plusSlash|equals).at(label, end) {
		return false
	}
	for i := 0; i < end; i = alnum.skip(label, i) + 1 {
		if alnum.skip(label, i)-i > longestWord {
			return false
		}
	}
	return true
}
