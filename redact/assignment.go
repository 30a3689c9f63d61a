package redact

import "strings"

// Where the syntax leaves no doubt that a value belongs to a name, as in
// PASSWORD=changeme, even a plain word is a secret. This file finds such values.

// An origin says what the value that is assigned to a name can look like.
type origin int

const (
	unknown   origin = iota // the name says too little, so the value's looks must decide
	chosen                  // by a person: it may be a short word, or several
	generated               // by a program: eight bytes or more
)

// A form is the way in which a value is given to a name.
type form int

const (
	formNone        form = iota
	formEnv              // name=value: the environment, a query, a connection string
	formSpaced           // name = value: code or an INI file
	formColon            // name: value: YAML, a header, code or prose
	formFlag             // --name value
	formCode             // name := value, where only a string can be a secret
	formTag              // <name>value</name>
	formArguments        // define("name", "value")
	formDeclaration      // ENV name value, to the end of the line
)

// lookahead is how far from a name we read to judge an unquoted value.
const lookahead = 96

// An assignment is a name that ends in a keyword, and what follows it.
type assignment struct {
	text   string
	origin origin
	form   form
	name   name
	value  int // where the value starts
}

// addAssignedValue adds the value of n, and reports whether there is one.
func (sc *scanner) addAssignedValue(n name, o origin) bool {
	s := sc.text
	n.from += dotted.skipBack(s[n.from:], n.to-n.from) // without a path
	a := assignment{text: s, origin: o, name: n}
	if a.form, a.value = separator(s, n.to); a.form == formNone {
		return false
	}
	text, before := s[n.from:n.to], s[max(0, n.from-lookahead):n.from]
	switch {
	case (text == "PWD" || text == "OLDPWD" || text == "pwd") && byteIn(s, skipQuote(s, a.value), "/~"):
		return false
	case a.form == formFlag && declaresVariable(before):
		a.form, a.value = formDeclaration, skipBlanks(s, a.value)
	case a.form == formFlag && (!strings.HasPrefix(text, "--") || hyphen.at(s, a.value)),
		a.form == formArguments && !callsSetter(before):
		return false
	}
	from, to := a.secret()
	if from < to {
		sc.add(n.rule, from, to)
		sc.scanned[n.rule] = to - len(`_PRODUCTION" = "`) // a name at its very end has a value of its own
	}
	return from < to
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

// separator reads from the end of a name to the start of its value.
func separator(s string, end int) (form, int) {
	i := skipQuote(s, end)
	if i > end && byteIn(s, i, "]") {
		i++
	}
	// Kubernetes and its like give the value a field of its own.
	if j := skipQuote(s, space.skip(s, i+btoi(byteIn(s, i, ",")))); j > end && hasPrefixFold(s[j:], "value") && !word.at(s, j+len("value")) {
		end = j + len("value")
		i = skipQuote(s, end)
	}
	at := blank.skip(s, i)
	rest := s[at:]
	switch {
	case at == end && byteIn(rest, 0, "=") && byteIn(rest, 1, "=>") && !(blank|quote|equals).at(rest, 2):
		return formEnv, at + 1 // the second sign is the value's
	case strings.HasPrefix(rest, "=="), strings.HasPrefix(rest, "::"), strings.HasPrefix(rest, ":?"):
	case strings.HasPrefix(rest, ":="), strings.HasPrefix(rest, "=>"):
		return formCode, blank.skip(s, at+2)
	case strings.HasPrefix(rest, ":-"): // the shell's default
		return formEnv, at + 2
	case strings.HasPrefix(rest, ":"):
		return formColon, blank.skip(s, at+1)
	case strings.HasPrefix(rest, "=") && at == end && (!blank.at(rest, 1) || !quote.at(s, blank.skip(s, at+1))):
		return formEnv, at + 1
	case strings.HasPrefix(rest, "="):
		return formSpaced, blank.skip(s, at+1)
	case strings.HasPrefix(rest, ">") && at == end:
		return formTag, at + 1
	case strings.HasPrefix(rest, ",") && i > end:
		return formArguments, space.skip(s, at+1)
	case at > i && i == end:
		return formFlag, at
	}
	return formNone, 0
}

// skipQuote passes over a quote at i, with the backslashes that escape it.
func skipQuote(s string, i int) int {
	j := i
	for byteIn(s, j, `\`) {
		j++
	}
	if quote.at(s, j) {
		return j + 1
	}
	return i
}

// secret returns the bounds of the value, which are equal if it is no secret.
func (a *assignment) secret() (from, to int) {
	s, from := a.text, a.value
	prefix := btoi(byteIn(s, from, "brfu@") && quote.at(s, from+1)) // of a string in Python or C#
	if open := skipQuote(s, from+prefix); open > from+prefix && a.form != formTag {
		return a.quoted(s[from+prefix:open], open)
	}
	nearby := s[:min(len(s), from+lookahead)]
	switch {
	case a.form == formCode, a.form == formArguments:
	case a.form == formDeclaration:
		if a.plausible(nearby[from:space.next(nearby, from)]) {
			return from, blank.skipBack(s, newline.next(s, from))
		}
	case a.form == formTag:
		if end := strings.IndexAny(s[from:], "<>\n"); end > 0 && strings.HasPrefix(s[from+end:], "</") && a.plausible(s[from:from+end]) {
			return from, from + end
		}
	case a.form == formColon && byteIn(s, from, "|>") && newline.at(s, from+1+btoi(byteIn(s, from+1, "+-"))):
		if !a.startsLine() {
			break
		}
		if from, to = yamlBlock(s, from, indentation(s, a.name.from)); from < to && !isHarmless(s[from:to]) {
			return from, to
		}
	case a.unquotedIsSecret(nearby[from:a.unquotedEnd(nearby)], nearby[from:]):
		v := s[from:a.unquotedEnd(s)]
		if !a.startsLine() && !a.inConnectionString() {
			v = trimPunctuation(v)
		}
		return from, from + len(v)
	}
	return 0, 0
}

// quoted returns the bounds of the string that opens with mark, before from.
// One that is never closed was cut short, and runs to the end of its line.
func (a *assignment) quoted(mark string, from int) (int, int) {
	s := a.text
	if len(mark) == 1 && strings.HasPrefix(s[from:], mark+mark) {
		mark, from = s[from-1:from+2], from+2
	}
	to := stringEnd(s, from, mark)
	v := s[from:to]
	// In "password: " + x the quote closes a string, and code follows.
	closed := strings.HasPrefix(s[to:], mark)
	isCode := a.form != formArguments && byteIn(v, 0, " ,;.+)]}") && (!closed || blank.any(v) || v[len(v)-1] == v[0] || v[len(v)-1] == '(')
	if isCode || !a.plausible(v) {
		return 0, 0
	}
	return from, to
}

// stringEnd returns where the string that mark opened, before from, is closed or its line ends.
func stringEnd(s string, from int, mark string) int {
	to := from
	for ; to < len(s) && !newline.at(s, to); to++ {
		if s[to] == mark[0] && strings.HasPrefix(s[to:], mark) {
			if mark != "'" || !byteIn(s, to+1, mark) {
				break
			}
			to++ // YAML and SQL double a quote
		} else if s[to] == '\\' && byteIn(s, to+1, "\\\"'") {
			to++
		}
	}
	return to
}

func (a *assignment) plausible(v string) bool {
	if a.origin == generated && (len(v) < 8 || isVersion(v) || blank.any(v) && !hasDigitOrManyCapitals(v) && !a.upperCaseName()) {
		return false
	}
	return !isHarmless(v)
}

// yamlBlock returns the bounds of the lines after i that are indented past indent.
func yamlBlock(s string, i, indent int) (from, to int) {
	to = newline.next(s, i)
	from = space.skip(s, to)
	for {
		text := space.skip(s, to)
		if text == len(s) || text-blank.skipBack(s, text) <= indent {
			return from, to
		}
		to = newline.next(s, text)
	}
}
