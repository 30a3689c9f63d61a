package redact

import "strings"

// nameEnd passes over the ending of a name like PASSWORD2 or API_KEY_PROD.
// A qualified name, like TOKEN_FOR_CI, has an ending that we do not know.
func nameEnd(s string, i int) (end int, qualified bool) {
	if !underscore.at(s, i) {
		return digit.skip(s, i), false
	}
	end = word.skip(s[:min(len(s), i+sight)], i)
	switch ending := s[i+1 : end]; ending {
	case "BASE", "base", "PROD", "prod", "PRODUCTION", "STAGING", "DEV", "TEST", "OLD", "NEW":
		return end, false
	default:
		if lower.any(ending) || endsInAny(s[i:end], "_id", "name", "file", "path", "_dir", "type", "version", "algorithm", "hasher") {
			return i, false // where no separator follows
		}
		return end, !digit.all(ending)
	}
}

// callsSetter reports whether s ends in a call like define(' or os.Setenv(".
func callsSetter(s string) bool {
	call := strings.TrimRight(s, " \\\"'")
	return endsInAny(call, "define(", "env(", "environ.get(", "setdefault(", "property(")
}

// declaresVariable reports whether s ends in a command that takes a name and
// then a value, as in a Dockerfile, csh or Apache's configuration.
func declaresVariable(s string) bool {
	command := s[:blank.skipBack(s, len(s))]
	return strings.HasSuffix(command, "ENV") || endsInAny(command, "setenv")
}

// inNetrc reports whether s ends in "machine HOST login USER", or a short form of it.
func inNetrc(s string) bool {
	var words [4]string
	for i := range words {
		end := space.skipBack(s, len(s))
		start := strings.LastIndexAny(s[:end], " \t\r\n") + 1
		s, words[i] = s[:start], s[start:end]
	}
	return words[1] == "login" && (strings.HasSuffix(words[3], "machine") || words[2] == "default") ||
		words[1] == "machine" && dot.any(words[0])
}

func isCursor(name string) bool {
	return endsInAny(name, "token") &&
		endsInAny(strings.TrimRight(name[:len(name)-len("token")], "_-"), "page", "next", "continuation", "pagination")
}

// isCaller reports whether s starts with token:LABEL, the gateway's name for
// the holder of a token. A secret is longer than a label, or than its words.
func isCaller(s string) bool {
	const longestLabel, longestWord = 32, 15
	label, ok := strings.CutPrefix(s[:min(len(s), sight)], "token:")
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
