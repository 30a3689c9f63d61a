package redact

import "strings"

// This file decides which stretch of text is read for each name, and when.

// queueStatement notes a name. Its statement is read when the next name as strong
// is found, and only up to there, since that name takes over. So no byte is read
// more than once for each strength.
func (sc *scanner) queueStatement(n name) {
	sc.readStatements(n.strength, n.to)
	if n.strength >= loginName {
		sc.readBefore(n)
	}
	if !sc.queued[n.strength].exact { // of two keywords in one name, as in secretToken, the last counts
		sc.queued[n.strength] = n
	}
}

// readStatements reads the statements of the queued names, up to the strongest, that end before limit.
func (sc *scanner) readStatements(strongest strength, limit int) {
	for s, n := range sc.queued[:strongest+1] {
		if n.strength != notSecret && n.to != limit {
			sc.queued[s] = name{}
			sc.readStatement(n, limit)
		}
	}
}

func (sc *scanner) readStatement(n name, limit int) {
	st := statement{sc: sc, text: sc.text, name: n, pos: n.to, limit: min(limit, len(sc.text))}
	st.end = min(st.limit, n.to+longestStatement)
	if !n.exact && strings.ContainsAny(sc.text[n.from:n.to], "/.") { // a file, or a method of the thing named
		st.distance = near
	}
	st.read()
}

// readBefore reads a value that comes before its name.
func (sc *scanner) readBefore(n name) {
	from := max(min(n.from, sc.readTo), n.from-2*lookahead)
	sc.readTo = n.from
	before := sc.text[from:n.from]
	line := before[strings.LastIndexByte(before, '\n')+1:]
	read := func(start, end int, exact bool) { // given from the end of before
		sc.readStatement(name{n.rule, n.from - start, n.from - start, n.strength, exact}, n.from-end)
	}
	if printed, rest := pipedText(line); printed != "" {
		read(len(printed)+len(rest), len(rest), true)
	} else if field := valueField(before); field != "" && !byteIn(sc.text, skipQuote(sc.text, n.to), ":=") {
		read(len(field), 0, true)
	} else if literal, rest := commentedLiteral(line); n.strength >= tokenName && looks(literal)&random != 0 {
		sc.add(n.rule, n.from-len(rest)-len(literal), n.from-len(rest))
	}
}

// pipedText returns what a line such as echo X | docker login prints, and the rest of the line.
func pipedText(line string) (printed, rest string) {
	for _, command := range []string{"echo ", "printf "} {
		if at := strings.LastIndex(line, command); at >= 0 {
			args := line[at+len(command):]
			if end := strings.IndexAny(args, "|>"); end > 0 {
				return args[:end], args[end:]
			}
		}
	}
	return "", ""
}

// valueField returns what follows the last label "value" in s, as in value="X" name=",
// unless its object, element or list item ends within s.
func valueField(s string) string {
	const label = "alue" // with a capital or without
	at := strings.LastIndex(s, label)
	if at < 0 || !isLabelAt(s, at+len(label)) {
		return ""
	}
	field := s[at+len(label):]
	_, nextLine, isBroken := strings.Cut(field, "\n")
	nextLine = strings.TrimLeft(nextLine, " \t\"")
	startsWithName := hasPrefixFold(nextLine, "name") || hasPrefixFold(nextLine, "key")
	if strings.ContainsAny(field, "{}<>;") || isBroken && (!startsWithName || strings.Contains(nextLine, "\n")) {
		return ""
	}
	return field
}

// commentedLiteral returns the word just before a comment, as in "X", // the
// admin's password, and the rest of the line.
func commentedLiteral(line string) (literal, rest string) {
	comment := max(strings.LastIndex(line, " # "), strings.LastIndex(line, " // "), strings.LastIndex(line, " -- "), strings.LastIndex(line, " /* "))
	if comment < 0 {
		return "", ""
	}
	to := len(strings.TrimRight(line[:comment], " \t\"'`,;)\\"))
	from := (base64URL | plusSlash).skipBack(line, equals.skipBack(line, to))
	if byteIn(line, from-1, ".@") || !quote.at(line, from-1) && byteIn(line, len(strings.TrimRight(line[:comment], " "))-1, ",;)") { // a variable
		return "", ""
	}
	return line[from:to], line[to:]
}
