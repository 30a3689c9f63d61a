package redact

import "strings"

// matchKubernetesSecret finds every value under the data and stringData of a
// Secret, in YAML or JSON. They may come before its kind or after it.
func matchKubernetesSecret(sc *scanner, h hit) {
	s := sc.text
	isJSON := s[h.from] == '"'
	if isJSON && !strings.HasSuffix(strings.TrimRight(s[:h.from], ` :"\`), "kind") || !isJSON && (!endsLine(s, blank.skip(s, h.to)) || !startsLine(s, h.from)) {
		return
	}
	// The object ends where a YAML document does, or at the kind of another.
	start, end := max(min(h.from, sc.scanned[h.rule]), h.from-longestObject), min(len(s), h.to+longestObject)
	start += max(0, strings.LastIndex(s[start:h.from], "\n---"), strings.LastIndex(s[start:h.from], "apiVersion"))
	for _, boundary := range []string{"\nkind:", "\n---", "apiVersion"} {
		if n := strings.Index(s[h.to:end], boundary); n >= 0 && (boundary != "apiVersion" || strings.Contains(s[start:h.from], boundary)) {
			end = h.to + n
		}
	}
	sc.scanned[h.rule] = end
	for at := start; at < end; {
		n := strings.Index(s[at:end], "ata")
		if n < 0 {
			return
		}
		at += n + len("ata")
		name := at - len("data")
		if strings.HasSuffix(s[:at], "stringData") {
			name = at - len("stringData")
		} else if !strings.HasSuffix(s[:at], "data") || word.at(s, name-1) {
			continue
		}
		colon := skipQuote(s, at)
		switch open := space.skip(s, colon+1); {
		case !byteIn(s, colon, ":"):
		case byteIn(s, open, "{") && !byteIn(s, open+1, "{"):
			at = sc.addJSONValues(h.rule, open)
		case startsLine(s, name) && (isJSON || indentation(s, name) == indentation(s, h.from)):
			at = sc.addYAMLValues(h.rule, colon+1, indentation(s, name))
		}
	}
}

// addYAMLValues adds the value of each field that is indented past indent,
// from the line after i, and returns where those fields end.
func (sc *scanner) addYAMLValues(rule, i, indent int) int {
	s := sc.text
	for {
		name := space.skip(s, newline.next(s, i))
		if name == len(s) || indentation(s, name) <= indent {
			return i
		}
		i = newline.next(s, name)
		colon := dotted.skip(s, skipQuote(s, name))
		if colon = skipQuote(s, colon); !byteIn(s, colon, ":") {
			continue
		}
		from := blank.skip(s, colon+1)
		if byteIn(s, from, "|>") {
			from, i = yamlBlock(s, from, indentation(s, name))
		}
		if from < i {
			v := strings.TrimRight(s[skipQuote(s[:i], from):i], " \t\"'")
			sc.addUnlessHarmless(rule, skipQuote(s[:i], from), v)
		}
	}
}

// addJSONValues adds each string value of the object that opens at i, and returns where that ends.
func (sc *scanner) addJSONValues(rule, i int) int {
	s := sc.text
	for i++; i < len(s) && s[i] != '}' && s[i] != '{'; i++ {
		if s[i] != ':' {
			continue
		}
		open := blank.skip(s, i+1)
		if from := skipQuote(s, open); from > open {
			i = stringEnd(s, from, s[open:from])
			sc.addUnlessHarmless(rule, from, s[from:i])
		}
	}
	return i
}

func (sc *scanner) addUnlessHarmless(rule, from int, v string) {
	if !isHarmless(v) {
		sc.add(rule, from, from+len(v))
	}
}
