package tools

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/aymanbagabas/go-udiff"

	"github-backup-mcp/gateway/internal/history"
	"github-backup-mcp/gateway/internal/prose"
	"github-backup-mcp/gateway/internal/tool"
	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/errcode"
)

type compareInput struct {
	RepoName tool.ArchiveName `json:"repo_name" required:"true" desc:"owner/name"`
	From     tool.Token       `json:"from" desc:"A version, or an ISO date or time. By default the version before to."`
	To       tool.Token       `json:"to" desc:"The same. By default the newest."`
	FilePath tool.Path        `json:"file_path" policy:"named" desc:"Show this file's diff."`

	Cursor tool.Cursor[comparePosition] `json:"-"`
}

// comparePosition is a place in the changes or in the diff. It names the two
// versions, so that a new backup does not move the defaults between pages.
type comparePosition struct {
	From   string      `json:"f,omitempty"`
	To     string      `json:"t,omitempty"`
	After  string      `json:"k,omitempty"`
	Offset tool.Offset `json:"o,omitempty"`
}

type compareOutput struct {
	Repository   string               `json:"repository"`
	From         string               `json:"from"`
	FromStoredAt time.Time            `json:"from_stored_at"`
	To           string               `json:"to"`
	ToStoredAt   time.Time            `json:"to_stored_at"`
	TotalChanges *int                 `json:"total_changes,omitempty"` // absent if policy may hide some
	Changes      []openapi.PathChange `json:"changes"`
	Diff         *string              `json:"diff,omitempty"`
}

// versionPair is the two versions to compare.
type versionPair struct {
	from, to *history.Version
	access
	err error // held back until policy has judged the owners
}

func (s *set) compareBackupVersions() *tool.Tool {
	return tool.NewResolving(tool.ResolvingDef[compareInput, *versionPair, compareOutput]{
		Info: tool.Info{
			Name:        "compare_backup_versions",
			Title:       "Compare two versions",
			Description: "The paths that were added, removed or modified between two backups of a repository, by default the last two. With file_path, that file's unified diff, with secrets redacted.",
			Untrusted:   true,
			Timeout:     history.ArchiveTimeout,
		},
		Resolve: s.findPair,
		Run:     s.compare,
	})
}

func (s *set) findPair(ctx context.Context, c *tool.Call, in *compareInput) (*versionPair, []string, error) {
	from, err := parseEnd("from", in.From, in.Cursor.From.From)
	if err != nil {
		return nil, nil, err
	}
	to, err := parseEnd("to", in.To, in.Cursor.From.To)
	if err != nil {
		return nil, nil, err
	}
	e, b, err := s.lookUpVersions(ctx, in.RepoName, history.Query{})
	if err != nil {
		return nil, nil, err
	}
	pair := new(versionPair)
	if pair.to, pair.err = to.pick(e, b); pair.err == nil && from != (versionChoice{}) {
		pair.from, pair.err = from.pick(e, b)
	} else if pair.err == nil {
		pair.from, pair.err = versionBefore(b, pair.to)
	}
	if pair.err != nil {
		return pair, allOwners(e, b), nil
	}
	warnOfOwner(c, e, b, pair.from)
	warnOfOwner(c, e, b, pair.to)
	pair.access = access{c, b.Name, ownersOf(e, pair.from, pair.to)}
	return pair, pair.owners, nil
}

// parseEnd reads a version or a time. A version from the cursor comes first.
func parseEnd(name string, text tool.Token, fromCursor string) (versionChoice, error) {
	switch {
	case fromCursor != "":
		return versionChoice{commit: fromCursor}, nil
	case text == "" || isCommit(string(text)):
		return versionChoice{commit: strings.ToLower(string(text))}, nil
	}
	at, err := openapi.ParseTime(string(text))
	if err != nil {
		return versionChoice{}, tool.Invalid(tool.FieldError{Field: name, Message: "must be a version from list_archive_versions, or a date or time such as 2026-06-30"})
	}
	return versionChoice{at: at}, nil
}

func versionBefore(b *history.Backup, v *history.Version) (*history.Version, error) {
	for _, older := range b.Versions[slices.Index(b.Versions, v)+1:] {
		if older.Owner == v.Owner || len(b.File.Repos) <= 1 {
			return older, nil
		}
	}
	return nil, tool.Errorf(errcode.NotFound, "%s has no version before %s to compare it with; list_archive_versions shows its versions", b.Name, v.Commit)
}

func (s *set) compare(ctx context.Context, c *tool.Call, in *compareInput, pair *versionPair) (*compareOutput, error) {
	if pair.err != nil {
		return nil, pair.err
	}
	defer whileWorking(c, "comparing the archives")()
	out := &compareOutput{
		Repository: pair.repo, Changes: []openapi.PathChange{},
		From: pair.from.Commit, FromStoredAt: pair.from.CommittedAt.UTC(), To: pair.to.Commit, ToStoredAt: pair.to.CommittedAt.UTC(),
	}
	if in.FilePath != "" {
		return out, s.compareFile(ctx, c, in, pair, out)
	}
	return out, s.listChanges(ctx, c, in, pair, out)
}

const changesPerPage = 200

func (s *set) listChanges(ctx context.Context, c *tool.Call, in *compareInput, pair *versionPair, out *compareOutput) error {
	if pair.listsNothing() {
		return tool.Errorf(errcode.Forbidden, "policy does not let you list this repository's files with %s, so its changes are not shown", inspectTool)
	}
	total := new(int)
	if pair.mayList("") {
		out.TotalChanges = total
	} else {
		c.Incomplete("policy keeps some paths from %s, so any changes to those are left out", inspectTool)
	}
	var changes []openapi.PathChange
	for change, err := range s.changes(ctx, c, pair, in.Cursor.From.After, total) {
		if err != nil {
			return err
		}
		if pair.mayList(change.Path) {
			if changes = append(changes, change); len(changes) > changesPerPage {
				break
			}
		}
	}
	in.Cursor.SetPaging(c, min(len(changes), changesPerPage), func(n int) *comparePosition {
		if out.Changes = append(out.Changes[:0], changes[:n]...); n == len(changes) {
			return nil
		}
		return &comparePosition{From: out.From, To: out.To, After: changes[n-1].Path}
	})
	return nil
}

// changes yields the changes whose paths sort after the given one, and sets total to the number of all.
func (s *set) changes(ctx context.Context, c *tool.Call, pair *versionPair, after string, total *int) iter.Seq2[openapi.PathChange, error] {
	return func(yield func(openapi.PathChange, error) bool) {
		for {
			page, err := s.Sidecar.Compare(ctx, sourceOf(pair.from), sourceOf(pair.to), after, changesPerPage+1)
			if err != nil {
				yield(openapi.PathChange{}, err)
				return
			}
			*total = page.TotalChanges
			for _, doubt := range page.Warnings {
				c.Incomplete("%s", doubt)
			}
			for _, change := range page.Changes {
				if after = change.Path; !yield(change, nil) {
					return
				}
			}
			if !page.More || len(page.Changes) == 0 {
				return
			}
		}
	}
}

func (s *set) compareFile(ctx context.Context, c *tool.Call, in *compareInput, pair *versionPair, out *compareOutput) error {
	path := string(in.FilePath)
	if !pair.mayRead(path) {
		return tool.Errorf(errcode.Forbidden, "policy does not let you read this file without consent, so its diff is not shown; %s takes a version, and asks for consent where that is possible", extractTool)
	}
	var kind string
	for change, err := range s.changes(ctx, c, pair, strings.ToValidUTF8(path[:len(path)-1], ""), new(int)) {
		if err != nil {
			return err
		}
		if change.Path == path {
			kind, out.Changes = change.Change, append(out.Changes, change)
		}
		if change.Path >= path {
			break
		}
	}

	key := fmt.Sprint("diff\x00", pair.from.Blob, pair.to.Blob, out.From, out.To, path)
	diff := s.texts.get(key)
	if diff == nil {
		var err error
		if diff, err = s.diff(ctx, pair, path, kind); err != nil {
			return err
		}
	}
	diff.warn(c)
	if !diff.isText() {
		return nil
	}
	if kind == "modified" && diff.text == "" {
		c.Warn("the two texts are the same once redacted, so what changed is a secret, the encoding or the executable bit")
	}
	offset := min(int(in.Cursor.From.Offset), len(diff.text))
	rest := diff.text[offset:]
	in.Cursor.SetPaging(c, min(len(rest), maxPageBytes), func(n int) *comparePosition {
		n = pageEnd(rest, n)
		if out.Diff = new(rest[:n]); n == len(rest) {
			return nil
		}
		s.texts.put(key, diff)
		return &comparePosition{From: out.From, To: out.To, Offset: tool.Offset(offset + n)}
	})
	return nil
}

// maxDiffBytes bounds each side of a diff, which needs several times their size in memory.
const maxDiffBytes = 4 << 20

// diff returns a file's change as a text, or else the side of it that is not text.
// kind is empty if the file did not change.
func (s *set) diff(ctx context.Context, pair *versionPair, path, kind string) (*fileText, error) {
	var texts [2]string
	labels := [2]string{"a/" + path, "b/" + path}
	var result fileText
	for i, v := range []*history.Version{pair.from, pair.to} {
		if kind == [2]string{"added", "removed"}[i] {
			labels[i] = "/dev/null"
			continue
		}
		side, err := s.readText(ctx, archiveOf(v), "", path)
		switch {
		case err != nil:
			return nil, err
		case !side.isText():
			return side, nil
		case len(side.text) > maxDiffBytes:
			return nil, tool.Errorf(errcode.TooLarge, "the file has %s, and a diff is made of at most 4 MiB; read each version with %s", prose.Bytes(side.entry.SizeBytes), extractTool)
		}
		texts[i] = side.text
		result.entry, result.replaced = side.entry, result.replaced+side.replaced
	}
	result.text = udiff.Unified(labels[0], labels[1], texts[0], texts[1])
	return &result, nil
}
