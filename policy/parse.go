package policy

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	fileVersion = 1
	maxFileSize = 1 << 20
)

// Parse reads the text of a rules file and checks it against the tools that
// exist. Anything that it cannot be sure of is an error, which starts with
// file and the line.
func Parse(file, text string, tools []Tool) (*Rules, error) {
	if len(text) > maxFileSize {
		return nil, fmt.Errorf("%s: a policy file may hold at most 1 MiB", file)
	}
	p := parser{file, tools}
	root, err := p.document(text)
	if err != nil {
		return nil, err
	}
	top, err := p.mapping(root, "version", "rules")
	if err != nil {
		return nil, err
	}
	if top["version"] == nil {
		return nil, p.errorf(root, "the version is missing: start the file with `version: %d`", fileVersion)
	}
	if v, _ := strconv.ParseFloat(top["version"].Value, 64); v != fileVersion {
		return nil, p.errorf(top["version"], "version %q is not known to this release, which reads version %d", top["version"].Value, fileVersion)
	}
	rules := new(Rules)
	list := top["rules"]
	if list == nil || isNull(list) {
		return rules, nil
	}
	if list.Kind != yaml.SequenceNode {
		return nil, p.errorf(list, "rules must be a list: start each rule with a dash")
	}
	for _, node := range list.Content {
		r, err := p.rule(resolve(node))
		if err != nil {
			return nil, err
		}
		rules.list = append(rules.list, r)
	}
	return rules, nil
}

type parser struct {
	file  string
	tools []Tool
}

func (p parser) errorf(at *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s", p.file, at.Line, fmt.Sprintf(format, args...))
}

// document returns the root of the only document in text.
func (p parser) document(text string) (*yaml.Node, error) {
	var root *yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var doc yaml.Node
		switch err := decoder.Decode(&doc); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, fmt.Errorf("%s:1: the file is empty: start it with `version: %d`", p.file, fileVersion)
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, p.syntaxError(err)
		case isNull(doc.Content[0]): // a stray ---
		case root != nil:
			return nil, p.errorf(&doc, "a second YAML document starts here: put all rules in one list")
		default:
			root = doc.Content[0]
		}
	}
}

func (p parser) syntaxError(err error) error {
	where, problem := p.file, strings.TrimPrefix(err.Error(), "yaml: ")
	if rest, ok := strings.CutPrefix(problem, "line "); ok {
		var line string
		line, problem, _ = strings.Cut(rest, ": ")
		where += ":" + line
	}
	return fmt.Errorf("%s: not valid YAML: %s (indent with spaces, and put globs in straight quotes)", where, problem)
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.ShortTag() == "!!null" }

func word(n *yaml.Node) string { return strings.ToLower(strings.TrimSpace(n.Value)) }

// mapping returns the values of n by key, each of which must be known.
func (p parser) mapping(n *yaml.Node, known ...string) (map[string]*yaml.Node, error) {
	if n.Kind != yaml.MappingNode || len(n.Content) == 0 {
		return nil, p.errorf(n, "expected `key: value` here, with keys among %s", strings.Join(known, ", "))
	}
	values := map[string]*yaml.Node{}
	for pair := range slices.Chunk(n.Content, 2) {
		key := word(resolve(pair[0]))
		if !slices.Contains(known, key) {
			return nil, p.errorf(pair[0], "unknown key %q: use %s", pair[0].Value, strings.Join(known, ", "))
		}
		if values[key] != nil {
			return nil, p.errorf(pair[0], "%s is given twice: is a dash missing before a new rule?", key)
		}
		values[key] = resolve(pair[1])
	}
	return values, nil
}

// each calls use with every item of a list, or with a lone value, and gives
// its error a place in the file. An absent key has no items.
func (p parser) each(n *yaml.Node, key string, use func(item string) error) error {
	if n == nil {
		return nil
	}
	items := []*yaml.Node{n}
	if n.Kind == yaml.SequenceNode && len(n.Content) > 0 {
		items = n.Content
	}
	for _, item := range items {
		item = resolve(item)
		text := strings.TrimSpace(item.Value)
		switch {
		case item.Kind != yaml.ScalarNode && len(item.Content) > 0:
			return p.errorf(item, "%s takes plain values: quote one that holds a colon or brackets", key)
		case text == "" || isNull(item):
			return p.errorf(item, "%s is empty: give it a value, or leave it out to match all", key)
		case strings.ContainsAny(text, "“”") || strings.HasPrefix(text, "‘"):
			return p.errorf(item, "%s has typographic quotes: use straight ones, or ? to match one", key)
		case item.ShortTag() == "!!bool":
			text = word(item)
		}
		if err := use(text); err != nil {
			return p.errorf(item, "%s: %v", key, err)
		}
	}
	return nil
}
