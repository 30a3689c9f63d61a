// Package redact replaces secrets in text and JSON with markers.
package redact

import (
	"encoding/json"
	"io"
	"regexp"
	"strings"
)

// A Redactor is immutable and safe for concurrent use.
type Redactor struct {
	secrets  []string
	patterns []Pattern
	literal  *regexp.Regexp
}

// New returns a Redactor that also hides the given secrets and patterns.
func New(secrets []string, patterns ...Pattern) *Redactor {
	return &Redactor{secrets, append([]Pattern{
		{"github-token", regexp.MustCompile(`(?:gh[pousr]|github_pat)_[\w.-]{36,}`), 0},
		{"openrouter-key", regexp.MustCompile(`sk-or-v1-\w{20,}`), 0},
		{"gateway-token", regexp.MustCompile(`gbmcp_\w{26,}`), 0},
		{"url-password", regexp.MustCompile(`://[^\s:/]*:([^\s\[]+)@`), 1},
		{"bearer-token", regexp.MustCompile(`Bearer ([\w.-]{16,})`), 1},
	}, patterns...), regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)}
}

// String returns s with its secrets replaced, and their number.
func (r *Redactor) String(s string) (string, int) {
	n := 0
	for _, secret := range r.secrets {
		if len(secret) >= 8 {
			n += strings.Count(s, secret)
			s = strings.ReplaceAll(s, secret, "[REDACTED:configured-secret]")
		}
	}
	for _, p := range r.patterns {
		all := p.re.FindAllStringSubmatchIndex(s, -1)
		for i := len(all) - 1; i >= 0; i-- {
			if from, to := all[i][2*p.group], all[i][2*p.group+1]; from < to {
				s, n = s[:from]+"[REDACTED:"+p.kind+"]"+s[to:], n+1
			}
		}
	}
	return s, n
}

// JSON redacts the decoded strings of a valid JSON document.
func (r *Redactor) JSON(doc []byte) ([]byte, int) {
	total := 0
	return r.literal.ReplaceAllFunc(doc, func(lit []byte) []byte {
		var s string
		_ = json.Unmarshal(lit, &s)
		if s, n := r.String(s); n > 0 {
			total += n
			lit, _ = json.Marshal(s)
		}
		return lit
	}), total
}

// Writer returns a writer that passes each Write, one JSON line, through JSON.
func (r *Redactor) Writer(w io.Writer) io.Writer { return writer{r, w} }

type writer struct {
	r *Redactor
	w io.Writer
}

func (w writer) Write(line []byte) (int, error) {
	out, _ := w.r.JSON(line)
	if _, err := w.w.Write(out); err != nil {
		return 0, err
	}
	return len(line), nil
}
