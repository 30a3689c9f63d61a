package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Describe says what each rule does, and where an earlier one shadows it.
func (r *Rules) Describe() []string {
	var sentences []string
	rules := r.all()
	for i, rule := range rules {
		sentence := rule.summary
		if j := slices.IndexFunc(rules[:i], rule.shadowedBy); j >= 0 {
			sentence += fmt.Sprintf(" It is shadowed: the rule at line %d matches all that it names first.", rules[j].line)
		}
		sentences = append(sentences, sentence)
	}
	return sentences
}

// phrase writes the rule's sentences.
func (r *rule) phrase(everyTool bool) {
	var effect string
	switch r.decision {
	case Allow:
		effect = "allows"
	case Confirm:
		effect = "asks the caller to confirm"
	case Approve:
		effect = "asks an approver to agree to"
	case Deny:
		effect = "denies"
	}
	subject := fmt.Sprintf("The rule at line %d", r.line)
	r.whenSure = fmt.Sprintf("%s %s this call.", subject, effect)
	r.whenMaybe = fmt.Sprintf("%s %s some of what this call may reach, as an argument or a repository's owner is left open.", subject, effect)
	r.whenNoContext = subject + " requires the context argument: say which job or chat asks."

	tools := slices.Sorted(maps.Keys(r.tools))
	what := strings.Join(tools, ", ")
	if everyTool {
		what = "every tool"
	}
	who := "every caller"
	if len(r.callers) > 0 {
		who = "the caller " + either(r.callers)
	}
	if len(r.roles) > 0 {
		who += " with the role " + either(r.roles)
	}
	r.summary = fmt.Sprintf("%s %s %s for %s", subject, effect, what, who)
	joint := " when"
	for _, c := range r.tools[tools[0]] {
		r.summary += fmt.Sprintf("%s %s matches %s", joint, c.arg.Name, either(c.globs))
		joint = " and"
	}
	if r.requireContext {
		r.summary += ", and refuses such a call without a context"
	}
	r.summary += "."
}

func either[S ~string](items []S) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = fmt.Sprintf("%q", item)
	}
	return strings.Join(quoted, " or ")
}

// shadowedBy reports whether earlier matches every call that r does. It finds
// the plain cases, and never a false one.
func (r *rule) shadowedBy(earlier rule) bool {
	if !within(r.roles, earlier.roles, func(a, b Role) bool { return a == b }) ||
		!within(r.callers, earlier.callers, globWithin) {
		return false
	}
	for tool, conditions := range r.tools {
		outers, covered := earlier.tools[tool]
		if !covered {
			return false
		}
		for _, outer := range outers {
			implies := func(c condition) bool {
				return c.arg.Name == outer.arg.Name && within(c.globs, outer.globs, globWithin)
			}
			if outer.narrows() && !slices.ContainsFunc(conditions, implies) {
				return false
			}
		}
	}
	return true
}

// within reports whether each of inner lies in one of outer. An empty list
// stands for everything.
func within[T any](inner, outer []T, in func(a, b T) bool) bool {
	for _, a := range inner {
		if len(outer) > 0 && !slices.ContainsFunc(outer, func(b T) bool { return in(a, b) }) {
			return false
		}
	}
	return len(inner) > 0 || len(outer) == 0
}

// globWithin reports whether outer matches all that g does. Read as text, a
// wildcard of g can only be taken by a * of outer, provided that it has no ?.
func globWithin(g, outer string) bool {
	return g == outer || !strings.Contains(outer, "?") && glob(outer, g, false)
}
