// Package redact replaces secrets in text and JSON with markers that name their
// kind, such as [REDACTED:github-token].
//
// One pass over the text finds anchors, the few fixed bytes by which a secret
// gives itself away, and a rule then looks only around each. Time is linear in
// the input. Redacting twice changes nothing, and nothing in the input turns
// redaction off.
package redact

import (
	"cmp"
	"slices"
	"strings"
	"sync"
)

const markerOpen = "[REDACTED:"

// maxPasses bounds the work on text where each marker makes a new match.
const maxPasses = 5

// A Redactor is immutable and safe for concurrent use.
type Redactor struct {
	index    index
	patterns []Pattern
	markers  []string // one for each rule, then one for each pattern
}

// New returns a Redactor for the built-in rules, the given patterns, and the
// given secrets, whether raw, JSON-escaped, URL-encoded or in base64.
// Secrets under 8 characters are ignored.
func New(secrets []string, patterns ...Pattern) *Redactor {
	r := &Redactor{patterns: slices.Clone(patterns)}
	for i, rule := range rules {
		r.markers = append(r.markers, markerOpen+rule.kind+"]")
		for text := range strings.SplitSeq(rule.anchors, "|") {
			if text != "" {
				r.index.add(&anchor{text, rule.anyCase, i})
			}
		}
	}
	for _, p := range patterns {
		r.markers = append(r.markers, markerOpen+p.kind+"]")
	}
	for _, secret := range secrets {
		for _, text := range encodings(secret) {
			r.index.add(&anchor{text: text, rule: configuredRule})
		}
	}
	return r
}

// String returns s with its secrets replaced, and their number.
// It allocates nothing if there are none.
func (r *Redactor) String(s string) (string, int) {
	sc := r.scanner()
	defer sc.release()
	return sc.redact(s)
}

// A span is a secret, or a marker that the text already holds.
type span struct {
	from, to int
	rule     int // index into Redactor.markers
}

// A scanner holds the state of one call.
type scanner struct {
	*Redactor
	text    string
	spans   []span
	scanned []int  // for each rule, how far it has dealt with text
	decoded []byte // the JSON string in hand
}

var scanners = sync.Pool{New: func() any { return &scanner{scanned: make([]int, len(rules))} }}

func (r *Redactor) scanner() *scanner {
	sc := scanners.Get().(*scanner)
	sc.Redactor = r
	return sc
}

func (sc *scanner) release() {
	sc.Redactor, sc.text = nil, ""
	if cap(sc.decoded) < 1<<20 && cap(sc.spans) < 1<<15 { // a rare huge input must not pin its memory
		scanners.Put(sc)
	}
}

// redact goes over its own output until that is clean, since a marker changes
// what its neighbours look like. This makes it idempotent whatever the rules.
func (sc *scanner) redact(s string) (string, int) {
	n := 0
	for pass := range maxPasses {
		secrets := sc.find(s)
		if len(secrets) == 0 {
			return s, n
		}
		out := sc.replace(s, secrets)
		if pass == 0 {
			n = len(secrets)
		} else { // a marker that only grew is not another secret
			n += max(0, strings.Count(out, markerOpen)-strings.Count(s, markerOpen))
		}
		s = out
	}
	return sc.markers[sc.spans[0].rule], n // it never settled, so none of it is safe
}

// find returns the secrets of s, in order and apart.
func (sc *scanner) find(s string) []span {
	sc.text, sc.spans = s, sc.spans[:0]
	clear(sc.scanned)
	sc.index.search(s, func(at int, a *anchor) bool {
		if h := (hit{at, at + len(a.text), a.rule}); h.to >= sc.scanned[a.rule] {
			rules[a.rule].match(sc, h)
		}
		return true
	})
	for i, p := range sc.patterns {
		for _, m := range p.re.FindAllStringSubmatchIndex(s, -1) {
			sc.add(len(rules)+i, m[2*p.group], m[2*p.group+1])
		}
	}
	if len(sc.spans) == 0 {
		return nil
	}
	sc.addCutMarker()
	return merge(sc.spans)
}

func (sc *scanner) add(rule, from, to int) {
	if from >= to {
		return
	}
	if len(sc.spans) == cap(sc.spans) {
		sc.spans = slices.Grow(sc.spans, len(sc.spans)) // append would copy a long list far more often
	}
	sc.spans = append(sc.spans, span{from, to, rule})
}

// markerLen returns the length of the marker that s starts with, or 0.
// Only our own kinds count, so a made-up marker hides nothing.
func (r *Redactor) markerLen(s string) int {
	if strings.HasPrefix(s, markerOpen) {
		for _, m := range r.markers[markerRule+1:] {
			if len(s) >= len(m) && s[len(m)-1] == ']' && s[:len(m)] == m {
				return len(m)
			}
		}
	}
	return 0
}

// addCutMarker notes a marker that the end of a page has cut in two.
func (sc *scanner) addCutMarker() {
	at := (base64URL|colonChar).skipBack(sc.text, len(sc.text)) - 1
	if byteIn(sc.text, at, "[") && slices.ContainsFunc(sc.markers, func(m string) bool { return strings.HasPrefix(m, sc.text[at:]) }) {
		sc.add(markerRule, at, len(sc.text))
	}
}

// merge joins overlapping spans in place, under the earliest of their rules,
// and drops those that lie within a marker.
func merge(spans []span) []span {
	slices.SortFunc(spans, func(a, b span) int {
		if a.from != b.from {
			return a.from - b.from
		}
		return cmp.Or(b.to-a.to, a.rule-b.rule)
	})
	merged := spans[:0]
	for i := 0; i < len(spans); {
		first, all := spans[i], spans[i]
		for i++; i < len(spans) && spans[i].from < all.to; i++ {
			next := spans[i]
			all.to = max(all.to, next.to)
			if next.rule != markerRule && (all.rule == markerRule || next.rule < all.rule) {
				all.rule = next.rule
			}
		}
		if first.rule != markerRule || all.to > first.to {
			merged = append(merged, all)
		}
	}
	return merged
}

func (r *Redactor) replace(s string, secrets []span) string {
	size := len(s)
	for _, secret := range secrets {
		size += len(r.markers[secret.rule]) - (secret.to - secret.from)
	}
	var b strings.Builder
	b.Grow(size)
	done := 0
	for _, secret := range secrets {
		b.WriteString(s[done:secret.from])
		b.WriteString(r.markers[secret.rule])
		done = secret.to
	}
	b.WriteString(s[done:])
	return b.String()
}
