package search

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// contextBytes is about how much of a line is kept on each side of a match.
const contextBytes = 2 << 10

// excerpt returns the redacted line text[start:end] around a match of this size.
// It counts the bytes of markers, not of secrets, and never cuts a marker.
func (f redacted) excerpt(start, at, end, size int) string {
	parts := slices.Concat(f.partsBefore(start, at, contextBytes), f.partsAfter(at, end, size+contextBytes))
	return strings.Clone(strings.TrimSuffix(strings.Join(parts, ""), "\r"))
}

func (f redacted) partsBefore(start, at, room int) []string {
	var parts []string
	for i := f.nextSecret(at) - 1; at > start && room > 0; {
		var part string
		if i >= 0 && f.secrets[i].End == at {
			part, at = marker(f.secrets[i]), f.secrets[i].Start
			i--
		} else {
			from := max(start, at-room)
			for from > start && !utf8.RuneStart(f.text[from]) {
				from--
			}
			if i >= 0 {
				from = max(from, f.secrets[i].End)
			}
			part, at = f.text[from:at], from
		}
		parts, room = append(parts, part), room-len(part)
	}
	slices.Reverse(parts)
	return parts
}

func (f redacted) partsAfter(at, end, room int) []string {
	var parts []string
	for i := f.nextSecret(at); at < end && room > 0; {
		var part string
		if i < len(f.secrets) && f.secrets[i].Start == at {
			part, at = marker(f.secrets[i]), f.secrets[i].End
			i++
		} else {
			to := min(end, runeStart(f.text, at+room))
			if i < len(f.secrets) {
				to = min(to, f.secrets[i].Start)
			}
			part, at = f.text[at:to], to
		}
		parts, room = append(parts, part), room-len(part)
	}
	return parts
}
