package redact

import "strings"

// This file has the general rule: a name that suggests a secret, and then, in
// the same statement or on the next line, a literal that looks like one. It
// knows no language. It reads words and punctuation to tell how far each literal
// is from the name, and the table below decides the rest.

// A distance is how closely a place in the text is tied to the name.
type distance int

const (
	next      distance = iota // only punctuation, a type or a word like "default" lies between
	near                      // a few words on, as another argument is
	far                       // many words on, in a nested field, or on the next line
	unrelated                 // in a field of its own
)

// secretLooks says which looks make a literal a secret: the less the name and
// the distance say, the more the looks must.
var secretLooks = [...][unrelated + 1]look{
	weakName:     {next: random | hexKey, near: random},
	userName:     {near: random | symbols | capitalAndNumber},
	serviceName:  {next: random | symbols, near: random | symbols | capitalAndNumber},
	loginName:    {next: random | symbols | hexKey | hexID, near: random | symbols | hexKey | hexID | capitalAndNumber},
	tokenName:    {next: anyLook &^ wordAndDigits, near: anyLook &^ wordAndDigits, far: random},
	passwordName: {next: anyLook, near: anyLook, far: random},
}

const (
	longestStatement = 400 // bytes read after a name or a secret
	longestJudged    = 100 // a longer literal is judged by its start
	mostLines        = 5   // read in search of a field such as "value"
	mostNearWords    = 4
	mostWeakWords    = 2 // read after a weak name, which prose is full of
)

// A statement reads what follows a name.
type statement struct {
	sc       *scanner
	text     string
	name     name
	pos, end int // nothing that starts at end or later is read
	limit    int // where the next name takes over

	distance  distance
	words     int  // since the distance was last next
	depth     int  // of brackets
	lines     int  // since the name or the last secret
	nested    bool // this line is indented more than the name's
	newField  bool // a comma, a brace or a line break has passed
	skipValue bool // the last word was one such as "commit"
	quote     byte // that was just read, if it may open a string
}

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

func (st *statement) read() {
	for st.pos < st.end {
		s, i := st.text, st.pos
		c, n := charAt(s, i)
		opened := st.quote
		st.quote = 0
		switch {
		case c == ' ':
			st.pos += n
		case c == '\n':
			st.readLineBreak()
		case c == '-' && strings.HasPrefix(s[i:], "-----BEGIN"): // a certificate, or a key that matchPEM finds
			st.stop()
		case c == '[' && st.sc.markerLen(s[i:]) > 0:
			st.passSecret(i + st.sc.markerLen(s[i:]))
		case c == '<' && (letter.at(s, i+n) || byteIn(s, i+n, "/")) && (byteIn(s, i+n, "/") || !alnum.at(s, i-1) && !byteIn(s, i-1, "<")):
			st.readTag(i + n)
		case n == 1 && isFlagAt(s, i):
			st.readFlag()
		case n == 1 && startsWord(s, i):
			st.readWord(opened)
		default:
			st.pos += n
			st.readPunctuation(c, i)
		}
	}
}

func (st *statement) stop() { st.end = 0 }

// expectValue notes that the name's value comes next.
func (st *statement) expectValue() { st.distance, st.words, st.skipValue = next, 0, false }

// passWord notes that something other than the value has passed.
func (st *statement) passWord() {
	st.words++
	st.distance = max(st.distance, near+distance(btoi(st.words > mostNearWords)))
	if st.name.strength == weakName && st.words > mostWeakWords {
		st.stop()
	}
}

// passSecret goes on after a secret, since another may follow, as in a list.
func (st *statement) passSecret(end int) {
	st.pos, st.end, st.lines = end, min(st.limit, end+longestStatement), 0
	st.distance = max(st.distance, near)
}

func (st *statement) readPunctuation(c byte, at int) {
	s := st.text
	switch c {
	case '"', '\'', '`':
		// After a word a quote closes a string, unless that is a prefix as in b"x".
		if at != st.name.to && !digit.at(s, at-1) && letter.skipBack(s[:at], at) >= at-2 {
			st.quote = c
		}
	case '(', '[', '{':
		st.depth++
		st.newField = st.newField || c == '{'
	case ')', ']':
		st.depth = max(0, st.depth-1)
	case '}':
		if st.depth--; st.depth < 0 {
			st.stop()
		}
	case ',', '&', ';':
		st.distance, st.newField, st.skipValue = max(st.distance, near), true, false
		if c == ';' && st.depth == 0 || c == '&' && byteIn(s, st.pos, "&") {
			st.stop()
		}
	case '<':
		if strings.HasSuffix(s[:st.pos], "<<<") { // the shell's here string
			st.expectValue()
		}
	case '>':
		if st.lines == 0 && byteIn(s, at-1, `"'`) { // the attributes end, as in <password type="text">
			st.expectValue()
		}
	}
}

// readLineBreak goes on to the next line, which is as close as this one only if this one is unfinished.
func (st *statement) readLineBreak() {
	s := st.text
	line := s[:blank.skipBack(s, st.pos)]
	st.pos = skipSpace(s, st.pos)
	if strings.HasSuffix(line, `\`) {
		return
	}
	st.lines++
	st.newField, st.skipValue = true, false
	st.nested = indentation(s, hyphen.skip(s, st.pos)+btoi(strings.HasPrefix(s[st.pos:], "- "))) > lineIndentation(s, st.name.from)
	switch {
	case st.lines > mostLines:
		st.stop()
	case st.lines <= 3 && st.distance <= near && (isUnfinished(line) || byteIn(s, st.pos, "|?+=")):
	case st.lines == 1 || st.nested && st.distance < unrelated:
		st.distance = far
	default:
		st.distance = unrelated
	}
}

// isUnfinished reports whether line ends in a sign that more must follow.
func isUnfinished(line string) bool {
	heredoc := strings.TrimRight(line[:(word|quote).skipBack(line, len(line))], "-~")
	return byteIn(line, len(line)-1, ":=>|-+?,([") || hasSuffixFold(line, `"""`, "'''", "`", `\u003e`) || strings.HasSuffix(heredoc, "<<")
}

// readTag treats an opening tag, whose name starts at i, as a field.
func (st *statement) readTag(i int) {
	st.pos = (dotted | colonChar).skip(st.text, i+1)
	switch tag := st.text[i:st.pos]; {
	case tag[0] == '/':
		st.distance = unrelated
	case valueWords.has(lastWord(tag)):
		st.expectValue()
	default:
		st.distance = max(st.distance, far)
	}
}

func isFlagAt(s string, i int) bool {
	dashes := hyphen.skip(s[:min(len(s), i+3)], i) - i
	return (dashes == 1 || dashes == 2) && letter.at(s, i+dashes) && (space|quote).at(s, i-1)
}

func (st *statement) readFlag() {
	s := st.text
	end := base64URL.skip(s[:min(len(s), st.pos+longestJudged)], st.pos)
	flag := s[st.pos:end]
	isShort := len(flag) == 2 && byteIn(flag, 1, "pPaw") || byteIn(flag, 1, "p") && !(lower|hyphen).all(flag)
	switch last := lastWord(flag); {
	case isShort && st.name.strength >= userName: // the usual letters for a password, which MySQL joins to it
		st.name.strength, st.name.exact, end = passwordName, true, st.pos+len("-p")
		st.expectValue()
	case st.distance == next && st.takeLiteral(0): // a secret may start with a hyphen
		return
	case valueWords.has(last):
		st.expectValue()
	default:
		st.skipValue = idWords.has(last) || attributes.has(last)
		st.passWord()
	}
	st.pos = end
}

// readWord reads a literal, a label or any other word. It is in a string if quote opened one.
func (st *statement) readWord(quote byte) {
	s, from := st.text, st.pos
	if !st.skipValue && st.takeLiteral(quote) {
		return
	}
	st.pos, st.skipValue = wordEnd(s, from), false
	w := s[from:st.pos]
	switch last := lastWord(w); {
	case strings.HasPrefix(s[st.pos:], "://"): // other rules look into URLs
		st.pos = urlLen(s[st.pos+len("://"):min(len(s), st.pos+longestStatement)]) + st.pos + len("://")
		st.passWord()
	case quote != 0 && byteIn(s, st.pos, ":") && alnum.at(s, st.pos+1) && !idWords.has(last): // "user:password"
		st.passWord()
	case isLabelAt(s, st.pos):
		st.readLabel(last, byteIn(s, st.pos, "=") && !byteIn(s, from-1, "="))
	case isComparedAt(s, st.pos):
		st.distance = unrelated
	case dot.at(s, st.pos-1) && letter.at(s, st.pos-2) && space.at(s, st.pos): // the end of a sentence
		st.stop()
	case valueWords.has(last) && st.distance <= near && !st.newField:
		st.expectValue()
	case !isFiller(s, from, st.pos):
		st.skipValue = idWords.has(last) && quote == 0
		st.passWord()
	}
}

// readLabel deals with a word before : or =, given its last part. It may be the
// field that holds the name's value, a type, or the name of something else.
func (st *statement) readLabel(last string, isParameter bool) {
	isArgument := quote.at(st.text, st.name.to) && byteIn(st.text, st.name.to+1, ",") // getenv("PW", unset="X")
	isChild := st.depth > 0 || st.nested || isParameter && isArgument
	switch {
	case valueWords.has(last) && (st.name.strength >= tokenName || !st.newField):
		st.expectValue()
	case st.newField && !isChild && hasSuffixFold(last, "name", "key"): // the next entry of a list starts
		st.stop()
	case idWords.has(last) || attributes.has(last) && (st.newField || isParameter):
		st.distance = unrelated
	case st.newField || isParameter:
		st.distance = unrelated - distance(btoi(isChild))
	case st.distance <= near && st.name.strength >= tokenName: // password: str = X, or Password for root: X
		st.expectValue()
	}
}

// takeLiteral adds the literal that starts here, if it is a secret.
func (st *statement) takeLiteral(quote byte) bool {
	s, from := st.text, st.pos
	if end := letter.skip(s, from); end-from < shortestKey && space.at(s, end) { // most words are ruled out here
		return false
	}
	wanted := secretLooks[st.name.strength][st.distance]
	switch isArgument := quote != 0 && st.depth > 0 && st.name.strength >= serviceName; {
	case st.name.exact || st.distance == next:
	case isArgument: // wifi.begin("home", "Summer2024")
		wanted &= random | symbols | capitalAndNumber
	default:
		wanted &= random
	}
	if wanted&hexID != 0 && strings.Contains(st.text[st.name.from:st.name.to], "/") { // a repository or a branch, and its commit
		wanted &^= hexID
	}
	if wanted == 0 {
		return false
	}
	// A password may have punctuation in it, so try all up to the next space before the first word alone.
	to, closed := literalEnd(s, from, quote)
	isSecret := closed && !isLabelAt(s, to) && looks(s[from:to])&wanted != 0
	if !closed {
		to = from + len(strings.TrimRight(s[from:to], ",;:.)]}>"))
		isSecret = st.looksUnquoted(from, to)&wanted != 0
	}
	if !isSecret && wordEnd(s, from) < to {
		to = dot.skipBack(s, wordEnd(s, from))
		isSecret = to > from && st.looksUnquoted(from, to)&wanted != 0
	}
	if !isSecret {
		return false
	}
	if to-from == longestJudged {
		to = wordEnd(s, to-1)
	}
	to = equals.skip(s, to)
	st.sc.add(st.name.rule, from, to)
	st.passSecret(to)
	return true
}

// looksUnquoted is looks for text that may as well be code or prose.
func (st *statement) looksUnquoted(from, to int) look {
	s, v := st.text, st.text[from:to]
	l := looks(v)
	switch {
	case l == 0, isSecretVariable(v), strings.HasSuffix(s[:from], "->"), byteIn(s, to, "([{"), byteIn(s, to, ":") && space.at(s, to+1):
		return 0
	case l&symbols != 0:
		// Other symbols, and brackets after a word, are code's.
		isCode := !strings.ContainsAny(v[1:], "!@#$%") || strings.Contains(v, ":!") || strings.Contains(v, "=!") || strings.ContainsAny(v, "()[]{}") && (st.depth > 0 || byteIn(v, lower.skip(v, 0), "([!"))
		if isCode || !digit.any(v) {
			return 0
		}
	case st.inCode(from, to):
		return l & random * look(btoi(!dot.any(v) && randomness(v) > len(v)/4))
	case st.distance != next && l&(hexKey|hexID) != 0:
		return l * look(btoi(isFlagAt(s, max(0, from-len("-t ")))))
	case st.distance != next:
		return l & (random | capitalAndNumber*look(btoi(st.words <= 1 && st.name.strength != tokenName)))
	case !st.name.exact && lower.any(s[st.name.from:st.name.to]) || underscore.any(v):
		return l &^ wordAndDigits
	}
	return l
}

// inCode reports whether an unquoted word stands where a program has a variable.
func (st *statement) inCode(from, to int) bool {
	s := st.text
	before, after := blank.skipBack(s, from), blank.skip(s, to)
	isPrinted := before == from && byteIn(s, before-1, ":=") // as a struct or a map is
	isArgument := (st.depth > 0 || byteIn(s, to, ")")) && !isPrinted && !startsLine(s, from)
	isOperand := after > to && byteIn(s, after, "=+*{!") || before < from && (byteIn(s, before-1, ",&") || strings.HasSuffix(s[:before], ":="))
	return isArgument || isOperand
}

// literalEnd returns where the text from from ends, at a space or a quote, and
// whether that closes the string that quote opened.
func literalEnd(s string, from int, quote byte) (to int, closed bool) {
	for to = from; to < from+longestJudged; to++ {
		if dotted.at(s, to) {
			continue
		}
		c, n := charAt(s, to)
		switch {
		case c == quote && quote != 0:
			return to, true
		case c <= ' ', strings.HasPrefix(s[to:], markerOpen):
			return to, false
		case quote == 0 && (c == '"' || c == '\'' || c == '`' || c == '<' && byteIn(s, to+n, "/") || c == '&' && n > 1 || startsField(s, to)):
			return to, false
		}
	}
	return to, false
}

// startsWord reports whether a word starts at i, perhaps with a symbol as a password may.
func startsWord(s string, i int) bool {
	return word.at(s, i) || byteIn(s, i, "!@#$%^*+/.~-") && (dotted|plusSlash).at(s, i+1)
}

func wordEnd(s string, i int) int { return (dotted | plusSlash).skip(s, i+1) }

// fillers may stand between a name and its value, and add no distance.
var fillers = newWordSet("is was to by as")

// isFiller reports whether the word at from is one of those, a small number, a
// string's prefix, YAML's tag or anchor, or the start of a here document.
func isFiller(s string, from, to int) bool {
	w := s[from:to]
	return fillers.has(w) || len(w) <= 2 && (digit.all(w) || byteIn(s, to, `"'{`)) ||
		byteIn(s, from-1, "!&") || w[0] == '!' || hasSuffixFold(s[:from], "<<", "<![")
}

// isLabelAt reports whether the word that ends at i names what follows, with : or =.
func isLabelAt(s string, i int) bool {
	at := blank.skip(s, skipQuote(s, i))
	return byteIn(s, at, ":=") && !byteIn(s, at+1, s[at:at+1])
}

// isComparedAt reports whether == or != follows the word that ends at i.
func isComparedAt(s string, i int) bool {
	at := blank.skip(s, i)
	return byteIn(s, at, "=!") && byteIn(s, at+1, "=")
}

// indentation returns the width of the blanks and dashes before i.
func indentation(s string, i int) int { return i - (blank|hyphen).skipBack(s, i) }

// lineIndentation returns the indentation of the line that holds i, or 0 if the line is long.
func lineIndentation(s string, i int) int {
	for from := i; from > max(0, i-lookahead); from-- {
		if newline.at(s, from-1) || isEscapeAt(s, from-2) {
			return (blank|hyphen).skip(s[:i], from) - from
		}
	}
	return (blank|hyphen).skip(s[:min(i, lookahead)], 0) * btoi(i <= lookahead)
}
