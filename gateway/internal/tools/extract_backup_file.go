package tools

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"github-backup-mcp/gateway/internal/history"
	"github-backup-mcp/gateway/internal/tool"
	"github-backup-mcp/upstream/errcode"
)

type extractInput struct {
	RepoName tool.ArchiveName `json:"repo_name" required:"true" desc:"owner/name, or a bare name for a legacy archive."`
	FilePath tool.Path        `json:"file_path" required:"true" desc:"From the repository's root, such as README.md."`

	Cursor tool.Cursor[archivePosition] `json:"-"`
}

type extractOutput struct {
	archiveOutput
	entry
	Binary     bool    `json:"binary"`
	Redactions int     `json:"redactions"`
	Content    *string `json:"content,omitempty"`
}

func (s *set) extractBackupFile() *tool.Tool {
	return tool.NewResolving(tool.ResolvingDef[extractInput, *located, extractOutput]{
		Info: tool.Info{
			Name:        "extract_backup_file",
			Title:       "Read a file from an archive",
			Description: "The text of one file (up to 10 MiB) in a repository's archive, with secrets replaced by markers. A long file comes in pages. A binary file, link or directory has no content.",
			Effect:      tool.Discloses,
			Untrusted:   true,
			Timeout:     history.ArchiveTimeout,
		},
		Resolve: func(ctx context.Context, _ *tool.Call, in *extractInput) (*located, []string, error) {
			return s.locate(ctx, in.RepoName)
		},
		Preview: func(_ context.Context, _ *tool.Call, in *extractInput, at *located) (string, error) {
			return preview("Show the agent a file from a backup, with known kinds of secret redacted.",
				field{"Repository", string(in.RepoName)}, field{"Archive", at.Name}, field{"File", string(in.FilePath)}), nil
		},
		Run: s.extract,
	})
}

// maxPageBytes is more than any result that a client would take.
const maxPageBytes = 1 << 20

func (s *set) extract(ctx context.Context, c *tool.Call, in *extractInput, at *located) (*extractOutput, error) {
	if err := in.Cursor.From.check(at); err != nil {
		return nil, err
	}
	offset := int(in.Cursor.From.Offset)
	key := fmt.Sprint(at.Name, "\x00", at.Version, "\x00", in.FilePath)
	file := s.texts.get(key)
	if file == nil || offset == 0 {
		var err error
		if file, err = s.readFile(ctx, c, in, at); err != nil {
			return nil, err
		}
	}
	at.compareWithHistory(c)

	out := new(*file)
	out.archiveOutput = at.shown
	switch {
	case out.Binary:
		c.Warn("%s is not UTF-8 text, so its content is not shown", out.Path)
		return out, nil
	case out.Content == nil:
		c.Warn("%s is a %s, and has no content", out.Path, out.Type)
		return out, nil
	case offset > len(*file.Content):
		return nil, tool.Errorf(errcode.ArchiveChanging, "the file is shorter than the cursor; start again without it")
	}
	rest := (*file.Content)[offset:]
	in.Cursor.SetPaging(c, min(len(rest), maxPageBytes), func(n int) *archivePosition {
		n = pageEnd(rest, n)
		if out.Content = new(rest[:n]); n == len(rest) {
			return nil
		}
		s.texts.put(key, file)
		return &archivePosition{Offset: tool.Offset(offset + n), Version: at.Version}
	})
	return out, nil
}

// readFile redacts the file as a whole, so that no secret hides across two pages.
func (s *set) readFile(ctx context.Context, c *tool.Call, in *extractInput, at *located) (*extractOutput, error) {
	defer whileWorking(c, "reading the archive")()
	file, err := s.Sidecar.File(ctx, at.Archive, string(in.FilePath))
	if err != nil {
		return nil, err
	}
	out := &extractOutput{entry: entryOf(&file.Entry)}
	switch {
	case out.Type != "file":
	case int64(len(file.Content)) != out.SizeBytes:
		return nil, tool.Errorf(errcode.Unavailable, "only %d of the file's %d bytes came back; try again", len(file.Content), out.SizeBytes)
	case bytes.IndexByte(file.Content, 0) >= 0 || !utf8.Valid(file.Content):
		out.Binary = true
	default:
		text, n := s.secrets.String(string(file.Content))
		out.Content, out.Redactions = &text, n
	}
	return out, nil
}

// pageEnd moves a cut at n back to the end of a line if one is near, and
// otherwise out of any character or marker.
func pageEnd(text string, n int) int {
	if n == len(text) {
		return n
	}
	if line := strings.LastIndexByte(text[:n], '\n') + 1; line > n/2 {
		return line
	}
	if marker := strings.LastIndexByte(text[:n], '['); marker > max(n-60, 0) && strings.HasPrefix(text[marker:], "[REDACTED:") {
		return marker
	}
	for n < len(text) && !utf8.RuneStart(text[n]) {
		n++
	}
	return n
}
