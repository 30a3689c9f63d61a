package redact

import "strings"

// A rule recognises one kind of secret.
type rule struct {
	kind    string
	anchors string // separated by |
	anyCase bool
	// match adds the secret at or near an anchor, if there is one. To keep time
	// linear it reads a bounded stretch, or one that no other hit will read, or
	// moves scanner.seen past what it read.
	match func(*scanner, hit)
}

// A hit is where one of a rule's anchors stands in the text.
type hit span

// The rows of rules that other code refers to.
const (
	markerRule = iota
	configuredRule
)

// Where secrets overlap, the earlier row names the marker.
var rules = []rule{
	markerRule:     {anchors: markerOpen, match: matchMarker},
	configuredRule: {kind: "configured-secret", match: matchAnchor}, // New supplies the anchors

	{"private-key", "PRIVATE KEY-----|PRIVATE KEY BLOCK-----", false, matchPEM},
	{"private-key", pemInBase64, false, token(base64Std, 40)},
	{"gateway-token", "gbmcp_", false, token(alnum, 26)},
	{"github-token", "ghp_|gho_|ghu_|ghr_", false, token(alnum, 20)},
	{"github-token", "ghs_", false, tokenNotInWord(dotted, 36)},
	{"github-token", "github_pat_", false, token(word, 36)},
	{"gitlab-token", "glpat-|gloas-|gldt-|glrt-|glrtr-|glcbt-|glptt-|glft-|glimt-|glagent-|glwt-|glsoat-|glffct-", false, token(dotted, 20)},
	{"aws-key", "AKIA|ASIA", false, tokenNotInWord(upper|digit, 16)},
	{"google-key", "AIza", false, token(base64URL, 35)},
	{"google-key", "GOCSPX-|ya29.", false, token(dotted, 24)},
	{"slack-token", "xoxa-|xoxb-|xoxc-|xoxe-|xoxp-|xoxr-|xoxs-|xoxe.|xapp-1-|xwfp-", false, token(dotted, 20)},
	{"slack-webhook", "hooks.slack.com/services/|hooks.slack.com/workflows/|hooks.slack.com/triggers/", false, token(alnum|plusSlash, 30)},
	{"stripe-key", "sk_live_|sk_test_|rk_live_|rk_test_|whsec_", false, tokenNotInWord(alnum, 20)},
	{"npm-token", "npm_", false, token(alnum, 36)},
	{"pypi-token", "pypi-", false, token(base64URL, 85)},
	{"openrouter-key", "sk-or-v1-", false, token(alnum, 16)},
	{"anthropic-key", "sk-ant-", false, tokenNotInWord(base64URL, 32)},
	{"openai-key", "sk-proj-|sk-svcacct-|sk-admin-|sk-None-", false, tokenNotInWord(base64URL, 32)},
	{"openai-key", "sk-", false, tokenNotInWord(alnum, 48)},
	{"jwt", ".eyJ", false, matchJWT},

	{"url-password", `://|:\/\/`, false, matchURL},
	{"url-password", "%3a%2f%2f|%3a//", true, matchEncodedURL},
	{"url-password", "@tcp(|@unix(", false, matchMySQL},
	{"bearer-token", "bearer", true, matchBearer},
	{"authorization", "authorization", true, matchAuthorization},
	{"authorization", `"auth"|"auth\|_auth`, true, matchEncodedLogin},
	{"authorization", ".dockerconfigjson", false, assigned(generated)},
	{"password", "curl |curl.exe ", false, matchCurl},
	{"password", "machine |default login ", false, matchNetrc},
	{"password", "password|passwd|passphrase|pwd|_pass", true, assigned(chosen)},
	{"secret", "secret", true, assigned(chosen)},
	{"secret", "token|_salt", true, assigned(generated)},
	{"secret", "key", true, matchKey},
	{"cookie", "cookie", true, matchCookie},
}

// pemInBase64 is how private keys start in Kubernetes secrets and kubeconfigs.
const pemInBase64 = "LS0tLS1CRUdJTiBQUklWQVRF|LS0tLS1CRUdJTiBSU0EgUFJJ|LS0tLS1CRUdJTiBFQyBQUklW|LS0tLS1CRUdJTiBPUEVOU1NI"

func matchMarker(sc *scanner, h hit) {
	sc.add(h.rule, h.from, h.from+sc.markerLen(sc.text[h.from:]))
}

func matchAnchor(sc *scanner, h hit) { sc.add(h.rule, h.from, h.to) }

// token matches a prefix and then at least n bytes of body, whatever stands
// before it. Vendors lengthen their tokens, so there is no most.
func token(body byteClass, n int) func(*scanner, hit) {
	return func(sc *scanner, h hit) {
		if end := sc.tokenEnd(h, body); end-h.to >= n {
			sc.add(h.rule, h.from, end)
		}
	}
}

// tokenNotInWord is token for a prefix that also ends words, as sk- ends task-.
// Inside a word, it wants a body of both cases or of exactly n bytes.
func tokenNotInWord(body byteClass, n int) func(*scanner, hit) {
	return func(sc *scanner, h hit) {
		s, end := sc.text, sc.tokenEnd(h, body)
		if end-h.to < n {
			return
		}
		inWord := letter.at(s, h.from-1) && !isEscapeAt(s, h.from-2) && !byteIn(s, h.from-3, "%")
		if !inWord || end-h.to == n || isMixedCase(s[h.to:end]) {
			sc.add(h.rule, h.from, end)
		} else {
			sc.scanned[h.rule] = end - n
		}
	}
}

func (sc *scanner) tokenEnd(h hit, body byteClass) int {
	end := body.skip(sc.text, h.to)
	sc.scanned[h.rule] = end
	return max(h.to, dot.skipBack(sc.text, end)) // a full stop is the sentence's
}

// matchJWT starts from the payload, whose anchor is rarer than the header's.
func matchJWT(sc *scanner, h hit) {
	s := sc.text
	from := base64URL.skipBack(s, h.from)
	header := strings.Index(s[from:h.from], "eyJ")
	if header < 0 || h.from-(from+header) < 10 {
		return
	}
	end := base64URL.skip(s, h.to)
	if dot.at(s, end) && base64URL.at(s, end+1) {
		end = base64URL.skip(s, end+1)
	}
	sc.add(h.rule, from+header, end)
}
