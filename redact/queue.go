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

// readBefore reads a value that comes before its name on a line, as in
// value="X" name="password", or echo X | docker login --password-stdin.
func (sc *scanner) readBefore(n name) {
	from := max(min(n.from, sc.readTo), n.from-2*lookahead)
	sc.readTo = n.from
	before := sc.text[from:n.from]
	before = before[strings.LastIndexByte(before, '\n')+1:]
	for _, intro := range []string{"echo ", "printf ", "alue"} {
		at := strings.LastIndex(before, intro)
		if at < 0 {
			continue
		}
		start, rest := n.from-len(before)+at+len(intro), before[at+len(intro):]
		end := strings.IndexAny(rest, "|>")
		if intro == "alue" { // the name must be in the same object or element
			end = len(rest) * btoi(isLabelAt(sc.text, start) && !strings.ContainsAny(rest, "{}<>;") && !byteIn(sc.text, skipQuote(sc.text, n.to), ":="))
		}
		if end > 0 {
			sc.readStatement(name{n.rule, start, start, n.strength, true}, start+end)
			return
		}
	}
}
