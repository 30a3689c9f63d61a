package tools

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"github-backup-mcp/gateway/internal/tool"
	"github-backup-mcp/upstream/errcode"
)

type extractInput struct {
	RepoName tool.ArchiveName `json:"repo_name" required:"true" desc:"owner/name, or a bare name for a legacy archive."`
	FilePath tool.Path        `json:"file_path" required:"true" desc:"From the repository's root, such as README.md."`

	at located
}

type extractOutput struct {
	archiveOutput
	entry
	Binary     bool    `json:"binary"`
	Redactions int     `json:"redactions"`
	Content    *string `json:"content,omitempty"`
}

func (s *set) extractBackupFile() *tool.Tool {
	return tool.New(tool.Def[extractInput, extractOutput]{
		Info: tool.Info{
			Name:        "extract_backup_file",
			Title:       "Read a file from an archive",
			Description: "The text of one file (up to 10 MiB) in a repository's archive, with secrets replaced by markers. A long file comes in pages. A binary file, link or directory has no content.",
			Effect:      tool.Discloses,
			Paged:       true,
			Untrusted:   true,
			Timeout:     archiveTimeout,
		},
		Resolve: func(ctx context.Context, _ *tool.Call, in *extractInput) ([]string, error) {
			return s.locate(ctx, in.RepoName, &in.at)
		},
		Preview: func(_ context.Context, _ *tool.Call, in *extractInput) (string, error) {
			return preview("Show the agent a file from a backup, with known kinds of secret redacted.",
				field{"Repository", string(in.RepoName)}, field{"Archive", in.at.Name}, field{"File", string(in.FilePath)}), nil
		},
		Run: s.extract,
	})
}

// maxPageBytes is more than any result that a client would take.
const maxPageBytes = 1 << 20

func (s *set) extract(ctx context.Context, c *tool.Call, in *extractInput) (*extractOutput, error) {
	if err := sameVersion(c, &in.at); err != nil {
		return nil, err
	}
	key := fmt.Sprint(in.at.Name, "\x00", in.at.Version, "\x00", in.FilePath)
	file := s.texts.get(key)
	if file == nil || c.From.Offset == 0 {
		var err error
		if file, err = s.readFile(ctx, c, in); err != nil {
			return nil, err
		}
	}
	in.at.compareWithHistory(c)

	out := new(*file)
	out.archiveOutput = in.at.shown
	switch {
	case out.Binary:
		c.Warn("%s is not UTF-8 text, so its content is not shown", out.Path)
		return out, nil
	case out.Content == nil:
		c.Warn("%s is a %s, and has no content", out.Path, out.Type)
		return out, nil
	case c.From.Offset > len(*file.Content):
		return nil, tool.Errorf(errcode.ArchiveChanging, "the file is shorter than the cursor; start again without it")
	}
	rest := (*file.Content)[c.From.Offset:]
	c.Cuttable(min(len(rest), maxPageBytes), func(n int) *tool.Position {
		n = pageEnd(rest, n)
		if out.Content = new(rest[:n]); n == len(rest) {
			return nil
		}
		s.texts.put(key, file)
		return &tool.Position{Offset: c.From.Offset + n, Key: in.at.Version}
	})
	return out, nil
}

// readFile redacts the file as a whole, so that no secret hides across two pages.
func (s *set) readFile(ctx context.Context, c *tool.Call, in *extractInput) (*extractOutput, error) {
	defer whileWorking(c, "reading the archive")()
	file, err := s.Sidecar.File(ctx, in.at.Archive, string(in.FilePath))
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
