package tools

import (
	"context"

	"github-backup-mcp/gateway/internal/history"
	"github-backup-mcp/gateway/internal/tool"
	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/errcode"
)

type inspectInput struct {
	RepoName tool.ArchiveName `json:"repo_name" required:"true" desc:"owner/name, or a bare name for a legacy archive."`
	Prefix   tool.Prefix      `json:"prefix" desc:"Only paths that start with this, such as src/."`
	Limit    int              `json:"limit" min:"1" default:"50" clamp:"200" desc:"Entries a page."`

	Cursor tool.Cursor[archivePosition] `json:"-"`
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
	return tool.NewResolving(tool.ResolvingDef[inspectInput, *located, inspectOutput]{
		Info: tool.Info{
			Name:        "inspect_archive_contents",
			Title:       "List an archive's files",
			Description: "Lists what a repository's archive holds, with paths from the repository's root. Use it to find a path for extract_backup_file. total_files counts the entries under the prefix.",
			Untrusted:   true,
			Timeout:     history.ArchiveTimeout,
		},
		Resolve: func(ctx context.Context, _ *tool.Call, in *inspectInput) (*located, []string, error) {
			return s.locate(ctx, in.RepoName)
		},
		Run: s.inspect,
	})
}

func (s *set) inspect(ctx context.Context, c *tool.Call, in *inspectInput, at *located) (*inspectOutput, error) {
	if err := in.Cursor.From.check(at); err != nil {
		return nil, err
	}
	offset := int(in.Cursor.From.Offset)
	stop := whileWorking(c, "reading the archive")
	listing, err := s.Sidecar.Files(ctx, at.Archive, string(in.Prefix), offset, in.Limit)
	stop()
	if err != nil {
		return nil, err
	}
	for _, f := range listing.Files {
		if f.PathEscaped {
			c.Warn("some paths are not UTF-8, and are shown with escapes")
		}
	}
	at.compareWithHistory(c)

	files := each(listing.Files, entryOf)
	out := &inspectOutput{archiveOutput: at.shown, Ref: listing.Ref, TotalFiles: listing.TotalFiles}
	in.Cursor.SetPaging(c, len(files), func(n int) *archivePosition {
		if out.Files = files[:n]; n == 0 || offset+n >= listing.TotalFiles {
			return nil
		}
		return &archivePosition{Offset: tool.Offset(offset + n), Version: at.Version}
	})
	return out, nil
}

// archivePosition is a place in a listing or a file of one version of an archive.
type archivePosition struct {
	Offset  tool.Offset `json:"o,omitempty"`
	Version string      `json:"k,omitempty"`
}

// check refuses a cursor into an archive that has been replaced since.
func (p archivePosition) check(at *located) error {
	if p.Version != "" && p.Version != at.Version {
		return tool.Errorf(errcode.ArchiveChanging, "%s was replaced after the last page was read; start again without the cursor", at.Name)
	}
	return nil
}
