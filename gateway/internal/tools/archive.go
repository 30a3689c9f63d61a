package tools

import (
	"context"
	"slices"
	"strings"
	"time"

	"github-backup-mcp/gateway/internal/history"
	"github-backup-mcp/gateway/internal/tool"
	"github-backup-mcp/openapi"
)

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
	past  recalled
}

// locate finds the archive and returns the repositories whose data it may hold.
func (s *set) locate(ctx context.Context, name tool.ArchiveName) (*located, []string, error) {
	match, err := s.Sidecar.Find(ctx, string(name))
	if err != nil {
		return nil, nil, err
	}
	file := match.Archive
	at := &located{file, archiveOutput{string(name), file.Name, file.Format, match.ResolvedBy}, s.recall(ctx)}

	// A legacy file's name has no owner. A bare name stands for any owner, so
	// it is the answer unless the whole history, freshly read, says whose the file is.
	stem := history.Stem(file.Name)
	var owners []string
	if at.past.View != nil {
		owners = history.Names(at.past.StoredAs(stem))
	}
	if at.past.doubt != "" || len(owners) == 0 || at.past.Unnamed() != "" {
		owners = append(owners, stem)
	}
	return at, owners, nil
}

// maxRepoPages bounds a read of the Backend's list of repositories.
const maxRepoPages = 10

// repositoriesIn returns the listed repositories that would be stored as file.
// It costs far less than the history, but may miss some, so policy cannot use it.
func (s *set) repositoriesIn(ctx context.Context, file string) (names []string, err error) {
	stem := history.Stem(file)
	for number, last := 1, 1; number <= min(last, maxRepoPages); number++ {
		page, err := s.Backend.Repos(ctx, number)
		if err != nil {
			return nil, err
		}
		for _, r := range page.Data {
			owner, name, _ := strings.Cut(r.FullName, "/")
			if strings.EqualFold(name, stem) || strings.EqualFold(owner+"__"+name, stem) {
				names = append(names, r.FullName)
			}
		}
		last = page.Pagination.TotalPages
	}
	slices.Sort(names)
	return names, nil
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
