package redact

import "strings"

// This file has the general rule: a name that suggests a secret, and then, in
// the same statement or on the next line, a literal that looks like one. It
// knows no language. It reads words and punctuation to tell how far each literal
// is from the name, and literal.go decides the rest.

// A distance is how closely a place in the text is tied to the name.
type distance int

const (
	next      distance = iota // only punctuation, a type or a word like "default" lies between
	near                      // a few words on, as another argument is
	far                       // many words on, in a nested field, or on the next line
	unrelated                 // in a field of its own
)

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
	st.distance = max(st.distance, near)
	if st.words > mostNearWords {
		st.distance = max(st.distance, far)
	}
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
		isSeparator := at == skipQuote(s, st.name.to) && !space.at(s, st.pos) // as in "password";"X"
		if c == ';' && st.depth == 0 && !isSeparator || c == '&' && byteIn(s, st.pos, "&") {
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
	inSection := isSectionHeader(s, st.name)
	indent := indentation(s, hyphen.skip(s, st.pos)+btoi(strings.HasPrefix(s[st.pos:], "- ")))
	st.nested = inSection || indent > lineIndentation(s, st.name.from)
	switch {
	case st.lines > mostLines, inSection && byteIn(s, st.pos, "["):
		st.stop()
	case st.lines <= 3 && st.distance <= near && (isUnfinished(line) || byteIn(s, st.pos, "|?+=")):
	case st.lines == 1 || st.nested && st.distance < unrelated:
		st.distance = far
	default:
		st.distance = unrelated
	}
	// This far from a lesser name, only a tag or a flag can still introduce its value.
	if rest := s[min(st.pos, st.end):st.end]; st.name.strength < tokenName && st.distance >= far && !strings.Contains(rest, "<") && !strings.Contains(rest, "-") {
		st.stop()
	}
}

// readTag treats an opening tag, whose name starts at i, as a field.
func (st *statement) readTag(i int) {
	st.pos = (dotted | colonChar).skip(st.text, i+1)
	switch tag := st.text[i:st.pos]; {
	case tag[0] == '/' && i-st.name.to <= len(":<"): // the name was a caption, as in <dt>Password</dt>
		st.distance = near
	case tag[0] == '/', idWords.has(lastWord(tag)):
		st.distance = unrelated
	case valueWords.has(lastWord(tag)):
		st.expectValue()
	default:
		st.distance = max(st.distance, far)
	}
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
	case len(w) == 1 && st.words == 0 && byteIn(s, st.pos, ":") && digit.at(s, st.pos+1): // a type and a length, as in s:16:"X"
		st.pos = digit.skip(s, st.pos+1)
	case (quote != 0 || st.name.strength < tokenName) && byteIn(s, st.pos, ":") && alnum.at(s, st.pos+1) && !idWords.has(last): // user:password
		st.passWord()
	case isLabelAt(s, st.pos):
		st.readLabel(last, byteIn(s, st.pos, "=") && !byteIn(s, from-1, "="))
	case isComparedAt(s, st.pos):
		st.distance = unrelated
	case endsSentence(s, st.pos): // it may be a description, with the value in a later field
		st.distance, st.newField = unrelated, true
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
	isKeywordArgument := isArgument && st.lines == 0 && byteIn(st.text, blank.skip(st.text, st.pos), "=")
	isVariable := isParameter && !st.newField && upper.all(last) && blank.at(st.text, st.name.to) // secrets set MAIL=X
	isChild := st.depth > 0 || st.nested || isKeywordArgument || isVariable
	switch {
	case valueWords.has(last) && (st.name.strength >= tokenName || !st.newField),
		st.name.strength == loginName && st.depth > 0 && strings.EqualFold(last, "key") && st.words == 0: // login(key="X")
		st.expectValue()
	case st.newField && !isChild && hasSuffixFold(last, "name", "key"): // the next entry of a list starts
		st.stop()
	case idWords.has(last) || attributes.has(last) && (st.newField || isParameter):
		st.distance = unrelated
	case isChild && (st.newField || isParameter):
		st.distance = far
	case st.newField || isParameter:
		st.distance = unrelated
	case st.distance <= near && st.name.strength >= tokenName: // password: str = X, or Password for root: X
		st.expectValue()
	}
}
