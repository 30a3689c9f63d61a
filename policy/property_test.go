package policy

import (
	"maps"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

func pick[T any](r *rand.Rand, items ...T) T { return items[r.IntN(len(items))] }

// onRandomRules calls check with many small files, each with many requests.
func onRandomRules(t *testing.T, check func(*Rules, Request) bool) {
	r := rand.New(rand.NewPCG(4, 6))
	for range 300 {
		var list []string
		for n := 1 + r.IntN(5); len(list) < n; {
			rule := pick(r, "", "", `callers: "token:*", `, `callers: [env, stdio], `, `roles: agent, `) +
				pick(r, "", "", `tools: "*_backup_*", `, `tools: trigger_backup_run, `) +
				pick(r, "", `args: {target_repo: "a/*"}, `, `args: {target_repo: [x, b/y]}, `, `args: {repo_name: "*"}, `, `args: {repo_name: a/x}, `,
					`args: {repo_name: "*/y", file_path: k/}, `, `args: {prefix: "?/k"}, `, `args: {prefix: k}, `, `args: {source_types: "*e*_log"}, `) +
				pick(r, "", "", "", "require_context: true, ") + "decision: " + pick(r, "allow", "confirm", "approve", "deny", "deny")
			if _, err := Parse("", fileOf(rule), catalogue); err == nil {
				list = append(list, rule)
			}
		}
		rules := parse(t, fileOf(list...))
		for range 60 {
			req := call(pick(r, bot, env, stdio, guest, alice), pick(r, catalogue...).Name)
			for _, arg := range req.Tool.Args {
				req.Args[arg.Name] = pick(r, values[arg.Kind]...)
			}
			if !check(rules, req) {
				t.Fatalf("fails when %v calls %s %q under\n%s", req.Caller, req.Tool.Name, req.Args, fileOf(list...))
			}
		}
	}
}

var values = map[ArgKind][]string{
	Text:   {"", "why"},
	Enum:   {"", "backup_fix", "execution_log", "backup_fix,execution_log"},
	Repo:   {"", "x", "y", "a/x", "a/y", "b/x", "b/y", "a__x"},
	Path:   {"k/1", "j"},
	Prefix: {"", "k", "k/", "k/k", "j", "j/", "j/k", "j/j"},
}

// reaches reports whether asking for wide may give what narrow names.
func reaches(kind ArgKind, wide, narrow string) bool {
	switch kind {
	case Repo:
		return wide == "" || strings.HasSuffix(narrow, "/"+wide) || strings.Replace(wide, "__", "/", 1) == narrow
	case Enum:
		return wide == "" || narrow != "" && strings.Contains(wide, narrow)
	case Prefix:
		return strings.HasPrefix(narrow, wide)
	}
	return false
}

func TestAskingForMoreIsNeverEasier(t *testing.T) {
	onRandomRules(t, func(rules *Rules, req Request) bool {
		wide := rules.Decide(req).Decision
		for _, arg := range req.Tool.Args {
			for _, value := range values[arg.Kind] {
				part := req
				part.Args = maps.Clone(req.Args)
				part.Args[arg.Name] = value
				if reaches(arg.Kind, req.Args[arg.Name], value) && rules.Decide(part).Decision.strictness() > wide.strictness() {
					return false
				}
			}
		}
		return true
	})
}

func TestMayCallHidesOnlyWhatIsAlwaysDenied(t *testing.T) {
	hidden := 0
	onRandomRules(t, func(rules *Rules, req Request) bool {
		if rules.MayCall(req.Caller, req.Tool) {
			return true
		}
		if req.Caller.Role == Agent {
			hidden++
		}
		return rules.Decide(req).Decision == Deny
	})
	if hidden < 100 {
		t.Errorf("rules hid a tool only %d times, which proves little", hidden)
	}
}

func TestNoRuleGrantsMoreThanRoleAndToolAdmit(t *testing.T) {
	onRandomRules(t, func(rules *Rules, req Request) bool {
		d := rules.Decide(req).Decision
		return d == Deny || (!req.Tool.Write || req.Caller.Role == Agent) && (d == Allow || req.Tool.Consent)
	})
}

func TestShadowedRuleIsNeverTheFirstSureMatch(t *testing.T) {
	onRandomRules(t, func(rules *Rules, req Request) bool {
		for i, described := range rules.Describe() {
			if rules.list[i].match(&req, repo{}) == yes {
				return !strings.Contains(described, "shadowed")
			}
		}
		return true
	})
}

func TestGlobAgreesWithRegexp(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	text := func(letters ...string) (s string) {
		for range r.IntN(7) {
			s += pick(r, letters...)
		}
		return s
	}
	for range 2000 {
		pattern, flags := text("a", "É", "/", "*", "?"), pick(r, "(?s)", "(?si)")
		oracle := regexp.MustCompile(flags + "^" + strings.NewReplacer("*", ".*", "?", ".").Replace(pattern) + "$")
		for range 10 {
			s := text("a", "é", "É", "/", "*", "\n")
			if got := glob(pattern, s, flags == "(?si)"); got != oracle.MatchString(s) {
				t.Fatalf("glob(%q, %q) with %s = %v", pattern, s, flags, got)
			}
		}
	}
}
