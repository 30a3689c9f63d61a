package tool

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github-backup-mcp/openapi"
	"github-backup-mcp/policy"
)

// Line is a text argument without line breaks or surrounding space.
type Line string

// Path is a file's path from a repository's root, in its one clean spelling.
type Path string

// Prefix is the start of a Path. Unlike one, it may end in a slash.
type Prefix string

// param is one argument of a tool.
type param struct {
	name, desc string
	field      reflect.StructField
	common     bool // a field of common, not of the tool's input
	required   bool
	fallback   string
	enum       []string
	max, most  int64
}

func paramsOf(t reflect.Type, common bool) []param {
	var params []param
	for f := range t.Fields() {
		if !f.IsExported() {
			continue
		}
		p := param{field: f, common: common, desc: f.Tag.Get("desc"), required: f.Tag.Get("required") == "true", fallback: f.Tag.Get("default")}
		p.name, _, _ = strings.Cut(f.Tag.Get("json"), ",")
		p.enum = strings.FieldsFunc(f.Tag.Get("enum"), func(r rune) bool { return r == ',' })
		p.max, _ = strconv.ParseInt(f.Tag.Get("max"), 10, 64) // no tag gives 0, which is no limit
		p.most, _ = strconv.ParseInt(f.Tag.Get("most"), 10, 64)
		params = append(params, p)
	}
	return params
}

// decisive reports whether policy rules can match on the argument.
func (p *param) decisive() bool { return !p.common || p.name == "context" }

func (p *param) forPolicy() policy.Arg {
	arg := policy.Arg{Name: p.name, Values: p.enum}
	switch t := p.field.Type; {
	case t == reflect.TypeFor[Repo](), t == reflect.TypeFor[ArchiveName]():
		arg.Kind = policy.Repo
	case t == reflect.TypeFor[Path]():
		arg.Kind = policy.Path
	case t == reflect.TypeFor[Prefix]():
		arg.Kind = policy.Prefix
	case t.Kind() == reflect.Bool:
		arg.Kind, arg.Values = policy.Enum, []string{"true", "false"}
	case len(p.enum) > 0:
		arg.Kind = policy.Enum
	}
	return arg
}

// textOf returns a JSON value as the text that a person would have typed, so
// that 149 and "149" are the same. A list's items are joined by commas.
func (p *param) textOf(raw json.RawMessage) (string, error) {
	var text string
	switch {
	case raw[0] == '"' || raw[0] == 'n':
		err := json.Unmarshal(raw, &text)
		return text, err
	case raw[0] == '[' && p.field.Type.Kind() == reflect.Slice:
		var items []string
		if json.Unmarshal(raw, &items) != nil {
			return "", errors.New("must be a list of strings")
		}
		return strings.Join(items, ","), nil
	case raw[0] == '[' || raw[0] == '{':
		return "", errors.New("must be a single " + jsonType(p.field.Type) + ", not a list or an object")
	}
	return string(raw), nil
}

// set stores text in v, and returns it in normal form. Its errors say what is
// allowed, and never quote the value, which may be a secret.
func (p *param) set(c *Call, v reflect.Value, text string) (string, error) {
	switch v.Kind() {
	case reflect.Int, reflect.Int64:
		n, err := p.number(c, strings.TrimSpace(text))
		v.SetInt(n)
		return strconv.FormatInt(n, 10), err
	case reflect.Bool:
		on, err := strconv.ParseBool(strings.ToLower(strings.TrimSpace(text)))
		if err != nil {
			return "", errors.New("must be true or false")
		}
		v.SetBool(on)
		return strconv.FormatBool(on), nil
	case reflect.Slice:
		// Some clients send a list as the text of its JSON.
		var items []string
		for _, item := range strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,[]"`, r) }) {
			item, err := p.choice(item)
			if err != nil {
				return "", err
			}
			items = append(items, item)
		}
		slices.Sort(items)
		items = slices.Compact(items)
		v.Set(reflect.ValueOf(items))
		return strings.Join(items, ","), nil
	}
	text, err := p.normalise(v.Interface(), text)
	v.SetString(text)
	return strings.TrimSpace(text), err
}

func (p *param) number(c *Call, text string) (int64, error) {
	most := int64(math.MaxInt64)
	if p.most > 0 {
		most = p.most
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if errors.Is(err, strconv.ErrSyntax) && len(text) <= 40 && json.Valid([]byte(text)) {
		// A float would round 9007199254740993.0. It only bounds the exponent.
		if f, _ := strconv.ParseFloat(text, 64); f >= 1 && f < 1e40 {
			if exact, ok := new(big.Rat).SetString(text); ok && exact.IsInt() {
				n, err = strconv.ParseInt(exact.Num().String(), 10, 64)
			}
		}
	}
	switch {
	case p.max > 0 && n > p.max: // also out of range, which ParseInt gives as the largest
		c.Warn("%s was lowered to its maximum, %d", p.name, p.max)
		return p.max, nil
	case err == nil && n >= 1 && n <= most:
		return n, nil
	case p.max > 0:
		most = p.max
	}
	return 0, fmt.Errorf("must be a whole number from 1 to %d", most)
}

func (p *param) choice(text string) (string, error) {
	for _, value := range p.enum {
		if strings.EqualFold(value, strings.TrimSpace(text)) {
			return value, nil
		}
	}
	return "", errors.New("must be one of " + strings.Join(p.enum, ", "))
}

// normalise returns text as a value of kind's type.
func (p *param) normalise(kind any, text string) (string, error) {
	switch {
	case len(p.enum) > 0:
		return p.choice(text)
	case strings.ContainsRune(text, 0):
		return "", errors.New("must not hold a NUL character")
	case p.most > 0 && int64(utf8.RuneCountInString(text)) > p.most:
		return "", fmt.Errorf("must be at most %d characters", p.most)
	}
	switch kind.(type) {
	case Line:
		if strings.ContainsAny(text, "\n\r\v\f\u0085\u2028\u2029") {
			return "", errors.New("must be one line, with no line break")
		}
		return strings.TrimSpace(text), nil
	case Repo:
		name, err := parseRepo(text)
		return strings.ToLower(name), err
	case ArchiveName:
		return parseRepo(text)
	case Path:
		return openapi.CleanFilePath(text)
	case Prefix:
		if text == "." || text == "./" {
			return "", nil
		}
		clean, err := openapi.CleanFilePath(text)
		if err == nil && strings.HasSuffix(text, "/") {
			clean += "/"
		}
		return clean, err
	}
	return text, nil
}
