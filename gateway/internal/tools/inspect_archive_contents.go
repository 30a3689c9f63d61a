package tools

import (
	"context"

	"github-backup-mcp/gateway/internal/tool"
	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/errcode"
)

type inspectInput struct {
	RepoName tool.ArchiveName `json:"repo_name" required:"true" desc:"owner/name, or a bare name for a legacy archive."`
	Prefix   tool.Prefix      `json:"prefix,omitempty" desc:"Only paths that start with this, such as src/."`
	Limit    int              `json:"limit" default:"50" max:"200" desc:"Entries a page."`

	at located
}

type inspectOutput struct {
	archiveOutput
	Ref        string  `json:"ref,omitempty"`
	TotalFiles int     `json:"total_files"`
	Files      []entry `json:"files"`
}

type entry struct {
	Path       string `json:"path"`
	Type       string `json:"type"`
	SizeBytes  int64  `json:"size_bytes"`
	LinkTarget string `json:"link_target,omitempty"`
}

func entryOf(e *openapi.ArchiveEntry) entry { return entry{e.Path, e.Type, e.SizeBytes, e.LinkTarget} }

func (s *set) inspectArchiveContents() *tool.Tool {
	return tool.New(tool.Def[inspectInput, inspectOutput]{
		Info: tool.Info{
			Name:        "inspect_archive_contents",
			Title:       "List an archive's files",
			Description: "Lists what a repository's archive holds, with paths from the repository's root. Use it to find a path for extract_backup_file. total_files counts the entries under the prefix.",
			Paged:       true,
			Untrusted:   true,
			Timeout:     archiveTimeout,
		},
		Resolve: func(ctx context.Context, _ *tool.Call, in *inspectInput) ([]string, error) {
			return s.locate(ctx, in.RepoName, &in.at)
		},
		Run: s.inspect,
	})
}

func (s *set) inspect(ctx context.Context, c *tool.Call, in *inspectInput) (*inspectOutput, error) {
	if err := sameVersion(c, &in.at); err != nil {
		return nil, err
	}
	stop := whileWorking(c, "reading the archive")
	listing, err := s.Sidecar.Files(ctx, in.at.Archive, string(in.Prefix), c.From.Offset, in.Limit)
	stop()
	if err != nil {
		return nil, err
	}
	for _, f := range listing.Files {
		if f.PathEscaped {
			c.Warn("some paths are not UTF-8, and are shown with escapes")
		}
	}
	in.at.compareWithHistory(c)

	files := each(listing.Files, entryOf)
	out := &inspectOutput{archiveOutput: in.at.shown, Ref: listing.Ref, TotalFiles: listing.TotalFiles}
	c.Cuttable(len(files), func(n int) *tool.Position {
		if out.Files = files[:n]; n == 0 || c.From.Offset+n >= listing.TotalFiles {
			return nil
		}
		return &tool.Position{Offset: c.From.Offset + n, Key: in.at.Version}
	})
	return out, nil
}

// sameVersion refuses a cursor into an archive that has been replaced since.
func sameVersion(c *tool.Call, at *located) error {
	if c.From.Key != "" && c.From.Key != at.Version {
		return tool.Errorf(errcode.ArchiveChanging, "%s was replaced after the last page was read; start again without the cursor", at.Name)
	}
	return nil
}
