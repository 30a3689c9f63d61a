package redact

import (
	"slices"
	"strings"
)

// A rule recognises one kind of secret.
type rule struct {
	kind    string
	anchors string // separated by |
	anyCase bool
	match   matcher
}

// A matcher adds the secret at or near an anchor, if there is one. To keep time
// linear it reads a bounded stretch, or one that no other hit will read, or
// moves scanner.scanned past what it read.
type matcher func(*scanner, hit)

// A hit is where one of a rule's anchors stands in the text.
type hit span

// The rows of builtinRules that other code refers to.
const (
	markerRule = iota
	configuredRule
	base64Rule
)

// Where secrets overlap, the earlier row names the marker.
var builtinRules = slices.Concat([]rule{
	markerRule:     {anchors: markerOpen, match: matchMarker},
	configuredRule: {kind: "configured-secret", match: matchAnchor}, // New adds the anchors
	base64Rule:     {match: matchBase64},                            // New adds the anchors
	{anchors: strings.Join(escapeForms[1:], "|"), match: matchColor},

	{"private-key", "PRIVATE KEY-----|PRIVATE KEY BLOCK-----", false, matchPEM},
	{"private-key", pemInBase64, false, token(base64Std, 40)},
	{"private-key", "AGE-SECRET-KEY-1|AGE-SECRET-KEY-PQ-1", false, token(alnum, 32)},
	{"private-key", "Private-Lines:", false, matchPuTTY},
	{"private-key", "kty", false, matchJWK},
}, vendorRules, []rule{
	{"jwt", ".eyJ", false, matchJWT},

	{"url-password", `://|:\/\/`, false, matchURL},
	{"url-password", "%3a%2f%2f|%3a//", true, matchEncodedURL},
	{"url-password", "@tcp(|@unix(", false, matchMySQL},
	{"url-password", "oracle:thin:|oracle:oci:", false, matchOracle},
	{"url-signature", "sig=|signature=|?code=|&code=", true, matchSignedURL},
	{"bearer-token", "bearer", true, matchBearer},
	{"authorization", "authorization", true, matchAuthorization},
	{"authorization", `"auth"|"auth\|_auth`, true, matchEncodedLogin},
	{"authorization", ".dockerconfigjson", false, assigned(generated)},
	{"password", "curl |curl.exe ", false, matchCurl},
	{"password", "machine |default login ", false, matchNetrc},
	{"password", ":543|:6432:|:*:", false, matchPgpass},

	// Any value, even a plain word, that is assigned directly to a name: see assignment.go.
	{"password", "password|passwd|passphrase|pwd|_pass", true, assigned(chosen)},
	{"secret", "secret", true, assigned(chosen)},
	{"secret", "token|_salt", true, assigned(generated)},
	{"secret", "key", true, matchKey},
	{"cookie", "cookie", true, matchCookie},

	// A value that looks like a secret, anywhere in a name's statement: see statement.go.
	{"password", "pass|pwd|_pw|pw=|pw:|pw\"|pw'|pw |pw(|psk|identified|login|connect(|connection(|wifi", true, matchStatement},
	{"secret", `secret|token|key|auth|cred|salt|_pat|"pat|pat=|jwt|hmac|crypt|community|add-mask`, true, matchStatement},
	{"password", "mysql|mariadb|mongo|redis-cli|sqlcmd|ldap|smbclient|zip ", false, matchCommand},
	{"password", "-stdin|chpasswd|--with-token|sudo -S", false, matchPipedPassword},
	{"secret", `kind: Secret|"Secret"|"Secret\"`, false, matchKubernetesSecret},
})

func matchMarker(sc *scanner, h hit) {
	sc.add(h.rule, h.from, h.from+sc.markerLen(sc.text[h.from:]))
}

func matchAnchor(sc *scanner, h hit) { sc.add(h.rule, h.from, h.to) }
