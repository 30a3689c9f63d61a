package search

import (
	"cmp"
	"slices"
	"strings"

	"github-backup-mcp/redact"
)

// maxPasses bounds the work on text where each marker makes a new secret.
const maxPasses = 5

func marker(secret redact.Finding) string { return "[REDACTED:" + secret.Kind + "]" }

// findSecrets returns the parts of text that Redactor.String would hide. A marker
// can make its neighbour look like a secret, so String goes over its own output
// until that is clean, while Find makes one pass.
func findSecrets(r *redact.Redactor, text string) []redact.Finding {
	secrets := r.Find(text)
	if len(secrets) == 0 {
		return nil
	}
	for range maxPasses - 1 {
		more := r.Find(replace(text, secrets))
		if len(more) == 0 {
			return secrets
		}
		secrets = merge(secrets, more)
	}
	return []redact.Finding{{End: len(text), Kind: secrets[0].Kind}} // none of it is safe
}

func replace(text string, secrets []redact.Finding) string {
	size := len(text)
	for _, secret := range secrets {
		size += len(marker(secret)) - (secret.End - secret.Start)
	}
	var b strings.Builder
	b.Grow(size)
	done := 0
	for _, secret := range secrets {
		b.WriteString(text[done:secret.Start])
		b.WriteString(marker(secret))
		done = secret.End
	}
	b.WriteString(text[done:])
	return b.String()
}

// merge adds more to secrets. The offsets of more are in the text where secrets
// have been replaced; those of the result are in the original text.
func merge(secrets, more []redact.Finding) []redact.Finding {
	var merged []redact.Finding
	shift := 0 // turns an offset before the marker of secrets[0] into an original one
	markerEnd := func() int { return secrets[0].Start - shift + len(marker(secrets[0])) }
	drop := func() {
		shift, secrets = secrets[0].End-markerEnd(), secrets[1:]
	}
	for _, next := range more {
		for len(secrets) > 0 && markerEnd() <= next.Start {
			merged = append(merged, secrets[0])
			drop()
		}
		found := redact.Finding{Start: next.Start + shift, Kind: next.Kind}
		for len(secrets) > 0 && secrets[0].Start-shift < next.End {
			found.Start, found.End = min(found.Start, secrets[0].Start), secrets[0].End
			drop()
		}
		found.End = max(found.End, next.End+shift)
		if len(merged) > 0 { // both may lie partly in one marker
			found.Start = max(found.Start, merged[len(merged)-1].End)
		}
		if found.Start < found.End {
			merged = append(merged, found)
		}
	}
	return append(merged, secrets...)
}

// A redacted is a file's text with the places of its secrets. Offsets stay those
// of the text, so line numbers hold after a secret of many lines.
type redacted struct {
	text    string
	secrets []redact.Finding
}

// nextSecret returns the index of the first secret that ends after an offset.
func (f redacted) nextSecret(at int) int {
	i, _ := slices.BinarySearchFunc(f.secrets, at+1, func(s redact.Finding, end int) int { return cmp.Compare(s.End, end) })
	return i
}

// index returns where text[from:to] first holds query clear of any secret, or -1.
func (f redacted) index(query *literal, from, to int) int {
	for i := f.nextSecret(from); from < to; i++ {
		end, next := to, to
		if i < len(f.secrets) {
			end, next = min(f.secrets[i].Start, to), f.secrets[i].End
		}
		if at := query.index(f.text[from:max(from, end)]); at >= 0 {
			return from + at
		}
		from = next
	}
	return -1
}
