package archive

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
	"github-backup-mcp/upstream/sidecar/internal/search"
)

// A file of up to smallFileBytes is read into a buffer that is used again.
// A larger one counts against the memory for content.
const smallFileBytes = 512 << 10

var smallFileBuffers = sync.Pool{New: func() any { return new([smallFileBytes]byte) }}

// An archiveSearch is the part of a page that lies in one archive.
type archiveSearch struct {
	*Search
	reader   *Reader
	number   int // in Archives
	deadline time.Time
	done     chan struct{} // closed once the fields below are final

	archiveMatches
	err error
}

// archiveMatches is the outcome of one walk.
type archiveMatches struct {
	matches []openapi.SearchMatch
	bytes   int
	skipped openapi.SearchSkipped
	next    *openapi.SearchPosition // nil if the archive was searched to its end
	began   bool                    // a file has been searched
}

func (a *archiveSearch) run(ctx context.Context) {
	defer func() {
		if a.err != nil && !errors.Is(a.err, errMayLackFiles) {
			a.archiveMatches = archiveMatches{}
		}
	}()
	defer refusal.Recover(&a.err)
	source := a.Archives[a.number]
	var s *summary
	work := func(ctx context.Context, f *file) (err error) {
		// The top folder is certain only at the end, but the first member nearly always shows it.
		guess := topFolderFinder{stem: stemOf(f.Name)}
		top := sync.OnceValue(guess.folder)
		s, err = a.reader.walkContent(ctx, f, func(m *member) error {
			guess.add(m)
			return a.visit(ctx, m, top())
		})
		if err == nil && s.topFolder != top() {
			a.archiveMatches = archiveMatches{}
			_, err = a.reader.walkContent(ctx, f, func(m *member) error { return a.visit(ctx, m, s.topFolder) })
		}
		return err
	}
	for {
		a.err = a.reader.job(ctx, Target{Name: source.Name, Commit: source.Commit, Version: source.Version}, work, func() {})
		if !errors.Is(a.err, errBusy) || time.Now().After(a.deadline) {
			break
		}
	}
	if a.err == nil && s.unfinished {
		a.err = errMayLackFiles
	}
}

var errMayLackFiles = refusal.Damaged.New("the files in the archive were searched, but %s", noEndMarker)

// visit searches a member. Once the page has ended it does nothing, but the walk
// goes on, since only an archive's end shows that what came before is sound.
func (a *archiveSearch) visit(ctx context.Context, m *member, topFolder string) error {
	if a.next != nil || m.kind != kindFile && m.kind != kindHardlink {
		return nil
	}
	path, inside := m.path, true
	if topFolder != "" {
		path, inside = strings.CutPrefix(m.path, topFolder+"/")
	}
	switch {
	case !inside || !a.Paths.Keeps(path):
		return nil
	case m.kind == kindHardlink:
		a.skipped.HardLinks++
		return nil
	case m.size > openapi.MaxFileBytes:
		a.skipped.TooLarge++
		return nil
	}
	return a.reader.withContent(ctx, m, func(data []byte) {
		switch text, ok := search.Decode(data); {
		case !ok:
			a.skipped.Binary++
		case m.mayBeLFSPointer() && lfsSize(data) != notLFS:
			a.skipped.LFSPointers++
		default:
			a.searchFile(openapi.SearchPosition{Archive: a.number, Member: int(m.position)}, path, text)
		}
	})
}

// searchFile adds the matches of the file that starts at a position.
func (a *archiveSearch) searchFile(at openapi.SearchPosition, path, text string) {
	firstLine := 1
	if at.Archive == a.After.Archive && at.Member <= a.After.Member {
		if at.Member < a.After.Member {
			return // it was read only so that the counts of skipped files are whole
		}
		firstLine = a.After.Line
	}
	now := time.Now()
	if !a.began {
		// However long it took to get here, the page makes headway.
		a.began = true
		if least := now.Add(a.reader.limits.searchTime / 4); least.After(a.deadline) {
			a.deadline = least
		}
	} else if now.After(a.deadline) {
		a.next = new(at)
		return
	}
	for m := range a.Query.Matches(text, firstLine) {
		at.Line, at.Index = m.Line, m.Index
		if comparePositions(at, a.After) <= 0 {
			continue
		}
		if len(a.matches) >= a.Limit || a.bytes >= maxPageBytes {
			a.next = new(a.matches[len(a.matches)-1].Position)
			return
		}
		match := openapi.SearchMatch{Position: at, Path: strings.Clone(path), Text: m.Text, Kind: m.Kind}
		a.matches = append(a.matches, match)
		a.bytes += matchBytes(match)
	}
}

func comparePositions(a, b openapi.SearchPosition) int {
	return cmp.Or(cmp.Compare(a.Archive, b.Archive), cmp.Compare(a.Member, b.Member), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Index, b.Index))
}

// withContent passes a file's bytes to use, which must not keep them.
func (r *Reader) withContent(ctx context.Context, m *member, use func([]byte)) error {
	var data []byte
	if m.size <= smallFileBytes {
		buffer := smallFileBuffers.Get().(*[smallFileBytes]byte)
		defer smallFileBuffers.Put(buffer)
		data = buffer[:m.size]
	} else {
		reserved := min(2*m.size, maxContentBytes) // decoding and redacting make copies
		if err := r.content.Acquire(ctx, reserved); err != nil {
			return err
		}
		defer r.content.Release(reserved)
		data = make([]byte, m.size)
	}
	if _, err := io.ReadFull(m.content, data); err != nil {
		return err
	}
	use(data)
	return nil
}
