package tools

import (
	"context"
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github-backup-mcp/gateway/internal/history"
	"github-backup-mcp/gateway/internal/prose"
	"github-backup-mcp/gateway/internal/tool"
	"github-backup-mcp/upstream/errcode"
)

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

// These bound each side of a diff, which needs several times their size in memory.
const (
	maxDiffBytes = 4 << 20
	maxDiffLines = 200_000
)

// diff returns a file's change as a text, or else the side of it that is not text.
// kind is empty if the file did not change.
func (s *set) diff(ctx context.Context, pair *versionPair, path, kind string) (*fileText, error) {
	type side struct {
		version     *history.Version
		label, text string
	}
	before, after := &side{version: pair.from, label: "a/" + path}, &side{version: pair.to, label: "b/" + path}
	present := []*side{before, after}
	switch kind {
	case "added":
		before.label, present = "/dev/null", present[1:]
	case "removed":
		after.label, present = "/dev/null", present[:1]
	}

	var total int64
	for _, side := range present {
		size, err := s.sizeOf(ctx, archiveOf(side.version), "", path)
		if err != nil {
			return nil, err
		}
		if total += size; size > maxDiffBytes {
			return nil, errTooLargeToDiff(prose.Bytes(size))
		}
	}
	release, err := s.waitForMemory(ctx, total)
	if err != nil {
		return nil, err
	}
	defer release()

	var result fileText
	for _, side := range present {
		file, err := s.readText(ctx, archiveOf(side.version), "", path)
		if err != nil || !file.isText() {
			return file, err
		}
		if lines := strings.Count(file.text, "\n"); lines > maxDiffLines {
			return nil, errTooLargeToDiff(prose.Count(lines, "line"))
		}
		side.text = file.text
		result.entry, result.replaced = file.entry, result.replaced+file.replaced
	}
	result.text = udiff.Unified(before.label, after.label, before.text, after.text)
	return &result, nil
}

func errTooLargeToDiff(size string) error {
	return tool.Errorf(errcode.TooLarge, "the file has %s, and a diff is made of at most 4 MiB and 200,000 lines; read each version with %s", size, extractTool)
}
