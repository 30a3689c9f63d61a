package redact

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// minSecret is the length under which a secret would match ordinary text.
const minSecret = 8

// encodings returns the ways in which a secret is commonly written.
func encodings(secret string) []string {
	if utf8.RuneCountInString(secret) < minSecret {
		return nil
	}
	// encoding/json replaces bad UTF-8 as the conversion to runes does.
	all := slices.Concat([]string{secret, string([]rune(secret))}, inJSON(secret), inURL(secret), inBase64(secret))
	slices.Sort(all)
	return slices.Compact(all)
}

func inJSON(secret string) []string {
	plain := string(appendEscaped(nil, secret))
	html, _ := json.Marshal(secret) // a string cannot fail
	var ascii []byte                // as Python writes it
	for _, unit := range utf16.Encode([]rune(plain)) {
		if unit < utf8.RuneSelf {
			ascii = append(ascii, byte(unit))
		} else {
			ascii = fmt.Appendf(ascii, `\u%04x`, unit)
		}
	}
	return []string{plain, string(html[1 : len(html)-1]), string(ascii), strings.ReplaceAll(plain, "/", `\/`)}
}

func inURL(secret string) []string {
	query := url.QueryEscape(secret)
	strict := strings.ReplaceAll(query, "+", "%20")
	javascript := strict
	for _, c := range []string{"!", "'", "(", ")", "*"} {
		javascript = strings.ReplaceAll(javascript, url.QueryEscape(c), c)
	}
	all := []string{
		query, strict, javascript, strings.ReplaceAll(strict, "%2F", "/"), // the last is Python's
		url.PathEscape(secret), (&url.URL{Path: secret}).EscapedPath(), url.User(secret).String(),
	}
	for _, s := range all {
		b := []byte(s)
		for i, c := range b {
			if c == '%' {
				b[i+1] |= 0x20
				b[i+2] |= 0x20
			}
		}
		all = append(all, string(b))
	}
	return all
}

// inBase64 returns the secret encoded alone, and as a part of longer text.
func inBase64(secret string) []string {
	var all []string
	for _, enc := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		alone := enc.EncodeToString([]byte(secret))
		all = append(all, alone, strings.TrimRight(alone, "="))
		all = appendInBase64(all, enc, secret)
	}
	return all
}
