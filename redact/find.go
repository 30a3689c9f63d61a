package redact

import "strings"

// A Finding is where a secret stands in a text. It does not hold the secret.
type Finding struct {
	Start, End int    // byte offsets: the secret is text[Start:End]
	Kind       string // as in its marker, such as "github-token"
}

// Find returns the secrets of text, in order and without overlap: exactly
// those that [Redactor.String] replaces. Markers that the text already holds are not secrets.
func (r *Redactor) Find(text string) []Finding {
	sc := r.scanner()
	defer sc.release()
	var found []Finding
	secrets, _ := sc.settle(text)
	for _, secret := range secrets {
		kind := strings.TrimSuffix(strings.TrimPrefix(r.markers[secret.rule], markerOpen), "]")
		found = append(found, Finding{secret.from, secret.to, kind})
	}
	return found
}
