package tools

import (
	"context"
	"slices"
	"strings"
	"time"

	"github-backup-mcp/gateway/internal/tool"
	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream"
)

// archiveTimeout leaves room for the three minutes that the sidecar gives git.
const archiveTimeout = 4 * time.Minute

// maxRepoPages bounds a read of the Backend's list of repositories.
const maxRepoPages = 10

// archiveOutput begins the result of each archive tool.
type archiveOutput struct {
	Repository string `json:"repository"`
	Archive    string `json:"archive"`
	Format     string `json:"format"`
	ResolvedBy string `json:"resolved_by"`
}

// located is the file that a call's repository leads to. The call reads that
// very file, so policy has judged what is read.
type located struct {
	openapi.Archive
	shown archiveOutput
}

// locate finds the archive and returns the repositories whose data it may hold.
func (s *set) locate(ctx context.Context, name tool.ArchiveName, at *located) ([]string, error) {
	match, err := s.Sidecar.Find(ctx, string(name))
	if err != nil {
		return nil, err
	}
	file := match.Archive
	*at = located{file, archiveOutput{string(name), file.Name, file.Format, match.ResolvedBy}}

	// A legacy file's name has no owner. A bare name stands for any owner, so
	// it is the answer unless the Backend says afresh whose the file is. That
	// is no part of the result, and so has no say in its as_of.
	aside := asideOf(ctx)
	owners, whole, err := s.repositoriesIn(upstream.WithCall(ctx, aside), file.Name)
	if _, stale := aside.Freshness(); err != nil || stale != nil || !whole || len(owners) == 0 {
		owners = append(owners, stemOf(file.Name))
	}
	return owners, nil
}

// asideOf returns a call for the same caller whose reads do not date the result.
func asideOf(ctx context.Context) *upstream.Call {
	c := upstream.CallOf(ctx)
	return &upstream.Call{Caller: c.Caller, RequestID: c.RequestID, Traceparent: c.Traceparent}
}

func stemOf(file string) string {
	if stem, ok := strings.CutSuffix(file, ".bundle"); ok {
		return stem
	}
	return strings.TrimSuffix(file, ".tar.gz")
}

// repositoriesIn returns the known repositories that would be stored as file,
// and whether the Backend's list of them was whole.
func (s *set) repositoriesIn(ctx context.Context, file string) (names []string, whole bool, err error) {
	stem, rows := stemOf(file), 0
	for number := 1; number <= maxRepoPages; number++ {
		page, err := s.Backend.Repos(ctx, number)
		if err != nil {
			return names, false, err
		}
		for _, r := range page.Data {
			owner, name, _ := strings.Cut(r.FullName, "/")
			if strings.EqualFold(name, stem) || strings.EqualFold(owner+"__"+name, stem) {
				names = append(names, r.FullName)
			}
		}
		rows += len(page.Data)
		if whole = rows >= page.Pagination.TotalItems; number >= page.Pagination.TotalPages {
			break
		}
	}
	slices.Sort(names)
	return names, whole, nil
}

// whileWorking reports progress each second until stop is called. The sidecar
// cannot say how far it is, so this counts time.
func whileWorking(c *tool.Call, message string) (stop func()) {
	done, stopped := make(chan struct{}), make(chan struct{})
	c.Progress(0, 0, message)
	go func() {
		defer close(stopped)
		tick := time.NewTicker(time.Second)
		defer tick.Stop()
		for seconds := 1; ; seconds++ {
			select {
			case <-tick.C:
				c.Progress(seconds, 0, message)
			case <-done:
				return
			}
		}
	}()
	return func() { close(done); <-stopped }
}
