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
	{"url-password", "oracle:thin:|oracle:oci:|sqlplus |expdp |impdp ", false, matchOracle},
	{"url-signature", "sig=|signature=|?code=|&code=", true, matchSignedURL},
	{"bearer-token", "bearer", true, matchBearer},
	{"authorization", "authorization", true, matchAuthorization},
	{"authorization", `"auth"|"auth\|_auth`, true, matchEncodedLogin},
	{"authorization", ".dockerconfigjson", false, keyword(tokenName, generated)},
	{"password", "curl |curl.exe ", false, matchCurl},
	{"password", "machine |default login ", false, matchNetrc},
	{"password", ":543|:6432:|:*:", false, matchPgpass},
	{"cookie", "cookie", true, matchCookie},

	// Keywords, and what each says of the values near it: see name.go.
	{"password", "password|passwd|passphrase|pwd|_pass", true, keyword(passwordName, chosen)},
	{"secret", "secret", true, keyword(tokenName, chosen)},
	{"secret", "token|_salt", true, keyword(tokenName, generated)},
	{"secret", "key", true, matchKey},
	{"password", `pass|passcode|"pin"|passw|pswd|passin|passout|psk|identified|_pw|.pw|-pw| pw|"pw|rootpw|bindpw|dbpw`, true, keyword(passwordName, unknown)},
	// Other languages. Spanish's contrasena is cut short, since "cont" is common in clean text.
	{"password", "passwort|kennwort|wachtwoord|senha|trasena|de_passe|depasse", true, keyword(passwordName, unknown)},
	{"password", "PW=|contraseña|Contraseña|пароль|Пароль|密码|密碼|パスワード|비밀번호", false, matchBareKeyword},
	{"secret", `auth|authorization|bearer|_signing|credential|cred|salt|_pat|"pat|community|add-mask|securestring`, true, keyword(tokenName, unknown)},
	{"secret", "jwt|hmac|crypt|cipher|aes.|aes(|fernet|otp|secure|seed|pepper|license|recovery|webhook|_cookie", true, keyword(weakName, unknown)},
	{"password", "login|logon|signin|authenticate|connect(|connection(|wifi|keystore|http-basic", true, keyword(loginName, unknown)},
	{"password", "user|username", true, keyword(userName, unknown)},
	{"password", `admin|'root'|"root"|database|postgres|redis|smtp|imap|ftp|amqp|mqtt|openssl|jdbc|dsn|client(`, true, keyword(serviceName, unknown)},
	{"password", " -u ", true, command(userName)},
	{"password", "mysql|mariadb|mongo|redis-cli|sqlplus|ldap|smbclient|ssh-keygen|zip |sudo -S", false, command(loginName)},
	{"password", ` -p| /p:|"-p",`, true, matchPasswordFlag},
	{"secret", `kind: Secret|"Secret"|"Secret\"`, false, matchKubernetesSecret},
})

func matchMarker(sc *scanner, h hit) {
	sc.add(h.rule, h.from, h.from+sc.markerLen(sc.text[h.from:]))
}

func matchAnchor(sc *scanner, h hit) { sc.add(h.rule, h.from, h.to) }
