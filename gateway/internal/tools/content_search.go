package tools

import (
	"context"
	"math"
	"regexp"
	"strings"
	"sync"
	"time"

	"github-backup-mcp/gateway/internal/tool"
	"github-backup-mcp/openapi"
)

const (
	// searchPageTime is how long a page goes on looking for more matches.
	searchPageTime = 30 * time.Second
	// archivesPerRequest is the most that the sidecar takes.
	archivesPerRequest = 500
	// excerptBytes is how much of a long line is shown on each side of a match.
	excerptBytes = 100
)

// contentSearch finds one page of matches.
type contentSearch struct {
	*set
	in      *contentSearchInput
	targets []*searchTarget

	matches []contentMatch
	next    openapi.SearchPosition // its Archive is an index into targets
}

// run searches until the page is full, its time is up, or nothing is left.
func (s *contentSearch) run(ctx context.Context, c *tool.Call) error {
	query := regexp.MustCompile("(?i)" + regexp.QuoteMeta(strings.ToValidUTF8(s.in.Query, "")))
	began, first := time.Now(), s.next.Archive
	for s.next.Archive < len(s.targets) && len(s.matches) < s.in.Limit {
		// Within a restricted archive, where the search stands could tell of a hidden match.
		if time.Since(began) > searchPageTime && (!s.targets[s.next.Archive].restricted || s.next.Member == 0) {
			break
		}
		c.Progress(s.next.Archive-first, len(s.targets)-first, "searching "+s.targets[s.next.Archive].repo)
		if err := s.request(ctx, query); err != nil {
			return err
		}
	}
	return nil
}

// request asks the sidecar once, and moves s.next on.
func (s *contentSearch) request(ctx context.Context, query *regexp.Regexp) error {
	in := openapi.SearchInput{Query: s.in.Query, FindSecrets: s.in.FindSecrets, Path: string(s.in.Path), Patterns: s.secrets.Patterns(), Limit: s.in.Limit - len(s.matches)}
	var indexes []int // into s.targets, of the archives in the request
	end := s.next.Archive
	for ; end < len(s.targets) && len(indexes) < archivesPerRequest; end++ {
		if t := s.targets[end]; !t.hidden {
			indexes, in.Archives = append(indexes, end), append(in.Archives, t.source)
			if t.restricted {
				in.Limit = 1000 // since any number of them may be dropped
			}
		}
	}
	if len(indexes) == 0 {
		s.next = openapi.SearchPosition{Archive: end}
		return nil
	}
	if indexes[0] == s.next.Archive {
		in.After = &openapi.SearchPosition{Member: s.next.Member, Line: s.next.Line, Index: s.next.Index}
	}
	result, err := s.Sidecar.Search(ctx, in)
	if err != nil {
		return err
	}

	for _, skipped := range result.Skipped {
		s.targets[indexes[skipped.Archive]].skipped = skipped
	}
	for _, failure := range result.Failures {
		s.targets[indexes[failure.Archive]].failure = failure.Message
	}
	s.next = openapi.SearchPosition{Archive: end}
	if result.Next != nil && result.Next.Archive < len(indexes) {
		s.next = *result.Next
		s.next.Archive = indexes[s.next.Archive]
	}
	for _, found := range result.Matches {
		found.Position.Archive = indexes[found.Position.Archive]
		t := s.targets[found.Position.Archive]
		if t.restricted && !t.mayRead(found.Path) {
			if found.Position.Archive == s.next.Archive && found.Position.Member == s.next.Member {
				s.next.Line = math.MaxInt32 // pass over the rest of the file
			}
			continue
		}
		if text, ok := s.excerpt(found.Text, query); ok {
			s.matches = append(s.matches, contentMatch{t.repo, found.Path, found.Position.Line, text, found.Kind, t.removed, found.Position})
		}
		// A full page always has a cursor, or its absence would tell that no hidden match follows.
		if len(s.matches) == s.in.Limit {
			s.next = found.Position
			break
		}
	}
	return nil
}

// excerpt returns the part of a line around its match. The gateway knows secrets
// that the sidecar does not, so it redacts again, and drops a match inside one.
func (s *contentSearch) excerpt(line string, query *regexp.Regexp) (string, bool) {
	if s.in.Query == "" {
		return "", true
	}
	// The sidecar's markers never match, and neither may ours.
	line, _ = s.secrets.String(line)
	at := query.FindStringIndex(redactionMarker().ReplaceAllStringFunc(line, func(marker string) string { return strings.Repeat("\n", len(marker)) }))
	if at == nil || s.in.FindSecrets {
		return "", at != nil
	}
	start, end := max(at[0]-excerptBytes, 0), min(at[1]+excerptBytes, len(line))
	text := strings.TrimSpace(strings.ToValidUTF8(line[start:end], ""))
	if start > 0 {
		text = "…" + text
	}
	if end < len(line) {
		text += "…"
	}
	return text, true
}

var redactionMarker = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\[REDACTED:[a-z0-9-]+\]`)
})
