package policy

import (
	"fmt"
	"strings"
	"testing"
)

const (
	extract = "extract_backup_file"
	inspect = "inspect_archive_contents"
	logs    = "get_execution_logs"
	search  = "search_backup_knowledge"
	health  = "get_system_health"
	trigger = "trigger_backup_run"
	report  = "send_backup_report"
)

// catalogue has a tool of each shape that the gateway serves.
var catalogue = []Tool{
	{Name: health},
	{Name: logs, Args: []Arg{{Name: "repository", Kind: Repo}, {Name: "level", Kind: Enum, Values: []string{"INFO", "ERROR", "DEBUG"}}}},
	{Name: search, Args: []Arg{{Name: "query"}, {Name: "source_types", Kind: Enum, Values: []string{"backup_fix", "chat_message", "execution_log"}}}},
	{Name: inspect, Args: []Arg{{Name: "repo_name", Kind: Repo}, {Name: "prefix", Kind: Prefix}}},
	{Name: extract, Consent: true, Args: []Arg{{Name: "repo_name", Kind: Repo}, {Name: "file_path", Kind: Path}, {Name: "context"}}},
	{Name: trigger, Write: true, Consent: true, Args: []Arg{{Name: "target_repo", Kind: Repo}, {Name: "reason"}, {Name: "context"}}},
	{Name: report, Write: true, Consent: true, Args: []Arg{{Name: "subject"}, {Name: "context"}}},
}

var (
	bot   = Caller{"token:ci-bot", Agent}
	env   = Caller{"env", Agent}
	stdio = Caller{"stdio", Agent}
	guest = Caller{"token:guest", Reader}
	alice = Caller{"oidc:Alice", Approver}
)

// fileOf puts rule n on line n+2.
func fileOf(rules ...string) string {
	var text strings.Builder
	for _, r := range rules {
		text.WriteString("  - {" + r + "}\n")
	}
	return "version: 1\nrules:\n" + text.String()
}

func parse(t testing.TB, text string) *Rules {
	t.Helper()
	rules, err := Parse("policy.yaml", text, catalogue)
	if err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return rules
}

// call builds a request. Each argument is name=value, or alias=repository.
func call(c Caller, tool string, args ...string) Request {
	req := Request{Caller: c, Network: c != stdio, Args: map[string]string{}}
	for _, t := range catalogue {
		if t.Name == tool {
			req.Tool = t
		}
	}
	for _, arg := range args {
		if name, value, _ := strings.Cut(arg, "="); name == "alias" {
			req.Aliases = append(req.Aliases, value)
		} else {
			req.Args[name] = value
		}
	}
	return req
}

func TestDecide(t *testing.T) {
	type check struct {
		req  Request
		want Decision
		rule int // counted from 1; 0 is the role or a default
	}
	for name, c := range map[string]struct {
		rules  []string
		checks []check
	}{
		"defaults": {nil, []check{
			{call(bot, health), Allow, 0},
			{call(guest, extract), Allow, 0},
			{call(alice, extract), Allow, 0},
			{call(bot, trigger), Approve, 0},
			{call(env, report), Approve, 0},
			{call(stdio, trigger), Confirm, 0},
		}},
		"the role is a ceiling": {[]string{`decision: allow`}, []check{
			{call(bot, trigger), Allow, 1},
			{call(guest, trigger), Deny, 0},
			{call(alice, trigger), Deny, 0},
			{call(Caller{ID: "env"}, health), Deny, 0},
			{call(Caller{"env", "admin"}, health), Deny, 0},
		}},
		"the first match wins": {[]string{`callers: token:ci-bot, tools: trigger_*, decision: allow`, `tools: trigger_backup_run, decision: deny`, `roles: agent, decision: confirm`}, []check{
			{call(bot, trigger), Allow, 1},
			{call(env, trigger), Deny, 2},
			{call(bot, report), Confirm, 3},
			{call(bot, extract), Confirm, 3},
			{call(bot, health), Allow, 0}, // it cannot wait for consent
			{call(guest, extract), Allow, 0},
		}},
		"callers": {[]string{`callers: ["token:CI-*", stdio, "oidc:Alice"], decision: deny`, `callers: "token:*", roles: reader, decision: deny`}, []check{
			{call(bot, health), Deny, 1},
			{call(stdio, health), Deny, 1},
			{call(alice, health), Deny, 1},
			{call(Caller{"oidc:alice", Agent}, health), Allow, 0},
			{call(Caller{"oidc:token:ci-bot", Agent}, health), Allow, 0},
			{call(Caller{"token:stdio", Agent}, health), Allow, 0},
			{call(guest, health), Deny, 2},
			{call(Caller{"oidc:guest", Reader}, health), Allow, 0},
		}},
		"no target matches a rule that restricts some": {[]string{`args: {target_repo: acme/prod}, decision: deny`, `decision: allow`}, []check{
			{call(bot, trigger), Deny, 1},
			{call(bot, trigger, "target_repo=acme/prod"), Deny, 1},
			{call(bot, trigger, "target_repo=acme/api"), Allow, 2},
		}},
		"no target matches no rule that allows only some": {[]string{`args: {target_repo: "acme/*"}, decision: allow`, `args: {target_repo: "beta/*"}, decision: confirm`}, []check{
			{call(bot, trigger), Approve, 0},
			{call(bot, trigger, "target_repo=acme/api"), Allow, 1},
			{call(bot, trigger, "target_repo=api"), Approve, 0},
			{call(bot, trigger, "target_repo=acme-evil/api"), Approve, 0},
		}},
		"no target takes the strictest": {[]string{`args: {target_repo: a/b}, decision: confirm`, `args: {target_repo: c/d}, decision: approve`, `args: {target_repo: "*/*"}, decision: allow`}, []check{
			{call(stdio, trigger), Approve, 2},
			{call(stdio, trigger, "target_repo=e/f"), Allow, 3},
		}},
		"require_context": {[]string{`tools: trigger_backup_run, decision: allow, require_context: true`, `decision: allow`}, []check{
			{call(bot, trigger, "context=nightly"), Allow, 1},
			{call(bot, trigger), Deny, 1},
			{call(bot, trigger, "context= \t\u00a0"), Deny, 1},
			{call(bot, report), Allow, 2},
		}},
		"every argument must match": {[]string{`args: {repo_name: acme/api, file_path: ["**/.env", keys/]}, decision: approve`}, []check{
			{call(bot, extract, "repo_name=acme/api", "file_path=.env"), Approve, 1},
			{call(bot, extract, "repo_name=acme/api", "file_path=a/b/.env"), Approve, 1},
			{call(bot, extract, "repo_name=acme/api", "file_path=keys/a/b"), Approve, 1},
			{call(bot, extract, "repo_name=acme/api", "file_path=a.env"), Allow, 0},
			{call(bot, extract, "repo_name=acme/web", "file_path=.env"), Allow, 0},
		}},
		"no spelling of a repository gets round": {[]string{`args: {repo_name: "acme/secret-*"}, decision: deny`}, []check{
			{call(bot, extract, "repo_name=acme/secret-plans"), Deny, 1},
			{call(bot, extract, "repo_name=ACME/Secret-Plans"), Deny, 1},
			{call(bot, extract, "repo_name=secret-plans"), Deny, 1},
			{call(bot, inspect, "repo_name=acme__secret-plans"), Deny, 1},
			{call(bot, extract, "repo_name=other/secret-plans", "alias=acme/secret-plans"), Deny, 1},
			{call(bot, extract, "repo_name=other/secret-plans", "alias=secret-plans"), Deny, 1},
			{call(bot, extract, "repo_name=other/acme__secret-plans", "alias=acme__secret-plans"), Deny, 1},
			{call(bot, extract, "repo_name=other/secret-plans", "alias=other/secret-plans"), Allow, 0},
			{call(bot, extract, "repo_name=other__secret-plans"), Allow, 0},
			{call(bot, extract, "repo_name=acme/api"), Allow, 0},
		}},
		"an alias never loosens": {[]string{`args: {repo_name: "acme/*"}, decision: allow`, `decision: deny`}, []check{
			{call(bot, extract, "repo_name=acme/api", "alias=acme/api"), Allow, 1},
			{call(bot, extract, "repo_name=acme/api", "alias=acme/api", "alias=beta/api"), Deny, 2},
			{call(bot, extract, "repo_name=beta/api", "alias=acme/api"), Deny, 2},
		}},
		"a list cannot hide an item": {[]string{`args: {source_types: CHAT_message}, decision: deny`}, []check{
			{call(bot, search, "source_types=chat_message"), Deny, 1},
			{call(bot, search, "source_types=backup_fix,chat_message"), Deny, 1},
			{call(bot, search), Deny, 1},
			{call(bot, search, "source_types=backup_fix,execution_log"), Allow, 0},
		}},
		"a list cannot smuggle an item": {[]string{`args: {source_types: ["backup_*", execution_log]}, decision: allow`, `decision: deny`}, []check{
			{call(bot, search, "source_types=backup_fix,execution_log"), Allow, 1},
			{call(bot, search, "source_types=backup_fix,chat_message"), Deny, 2},
			{call(bot, search), Deny, 2},
		}},
		"a shorter prefix does not get round": {[]string{`args: {prefix: src/keys/}, decision: deny`, `args: {prefix: src}, decision: allow`, `decision: deny`}, []check{
			{call(bot, inspect, "prefix=src/keys/a"), Deny, 1},
			{call(bot, inspect, "prefix=src/k"), Deny, 1},
			{call(bot, inspect, "prefix=src/lib/"), Allow, 2},
			{call(bot, inspect, "prefix=docs/"), Deny, 3},
			{call(bot, inspect), Deny, 3},
		}},
		"text is matched as it is": {[]string{`args: {reason: "drill ?: *"}, decision: allow`}, []check{
			{call(bot, trigger, "reason=drill é: a/b\nc"), Allow, 1},
			{call(bot, trigger, "reason=Drill 1: a"), Approve, 0},
			{call(bot, trigger), Approve, 0},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			var rules *Rules
			if c.rules != nil {
				rules = parse(t, fileOf(c.rules...))
			}
			for _, c := range c.checks {
				got := rules.Decide(c.req)
				if got.Decision != c.want || max(got.Line-2, 0) != c.rule || got.Reason == "" || strings.Contains(got.Reason, "acme") {
					t.Errorf("%v calls %s %v %v: got %+v, want %s by rule %d", c.req.Caller, c.req.Tool.Name, c.req.Args, c.req.Aliases, got, c.want, c.rule)
				}
			}
		})
	}
}

func TestMayCall(t *testing.T) {
	rules := parse(t, fileOf(
		`callers: env, tools: extract_backup_file, args: {file_path: README.md}, decision: allow`,
		`tools: extract_backup_file, decision: deny`,
		`args: {repo_name: "acme/*"}, decision: deny`,
		`args: {repository: "*"}, decision: deny`,
	))
	for _, c := range []struct {
		req  Request
		want bool
	}{
		{call(env, extract), true},
		{call(bot, extract), false},
		{call(bot, inspect), true},
		{call(bot, logs), false},
		{call(bot, trigger), true},
		{call(guest, trigger), false},
		{call(alice, trigger), false},
	} {
		if got := rules.MayCall(c.req.Caller, c.req.Tool); got != c.want {
			t.Errorf("MayCall(%v, %s) = %v, want %v", c.req.Caller, c.req.Tool.Name, got, c.want)
		}
	}
}

func TestDescribe(t *testing.T) {
	got := strings.Join(parse(t, fileOf(
		`tools: extract_backup_file, args: {repo_name: "acme/*"}, decision: deny`,
		`callers: [env, stdio], roles: agent, args: {repo_name: acme/api, file_path: a}, decision: confirm, require_context: true`,
		`decision: allow`,
	)).Describe(), "\n")
	const want = `The rule at line 3 denies extract_backup_file for every caller when repo_name matches "acme/*".
The rule at line 4 asks the caller to confirm extract_backup_file for the caller "env" or "stdio" with the role "agent" when file_path matches "a" and repo_name matches "acme/api", and refuses such a call without a context. It is shadowed: the rule at line 3 matches all that it names first.
The rule at line 5 allows every tool for every caller.`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func BenchmarkDecide(b *testing.B) {
	for _, n := range []int{0, 10, 100} {
		var list []string
		for i := range n {
			list = append(list, fmt.Sprintf(`args: {repo_name: "acme/secret-%d-*"}, decision: deny`, i))
		}
		rules, req := parse(b, fileOf(list...)), call(bot, extract, "repo_name=acme/api", "file_path=README.md")
		b.Run(fmt.Sprint(n, " rules"), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				rules.Decide(req)
			}
		})
	}
}
