package sidecar

import (
	"net/http"
	"strings"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
	"github-backup-mcp/upstream/sidecar/internal/store"
)

const (
	defaultChangesPage = 5000
	largestChangesPage = 10_000
)

func (s *Server) readStore(r *http.Request, _ []byte) (openapi.Store, error) {
	remote := s.remote
	if r.URL.Query().Get("remote") == "false" {
		remote = nil
	}
	state, files, err := s.archives.CompareWithHead(remote)
	if err != nil {
		return openapi.Store{}, err
	}
	if state.RemoteErr != nil {
		s.log.Warn("the store's remote cannot be read", "error", state.RemoteErr.Error())
	}
	return openapi.Store{
		IsGit: state.IsGit, Head: state.Head, TotalCommits: state.Len(), PushedCommits: state.Pushed,
		IndexLockedAt: state.IndexLockedAt, Remote: state.Remote, Files: files,
	}, nil
}

func (s *Server) listStoreChanges(r *http.Request, _ []byte) (openapi.StoreChanges, error) {
	after := strings.ToLower(r.URL.Query().Get("after"))
	if after != "" && !store.IsID(after) {
		return openapi.StoreChanges{}, refusal.Invalid.New("after must be the full ID of a commit, such as the last of an earlier page")
	}
	limit, err := intParam(r, "limit", defaultChangesPage, 1, largestChangesPage)
	if err != nil {
		return openapi.StoreChanges{}, err
	}
	h, err := s.store.History(s.archives.Context())
	if err != nil {
		return openapi.StoreChanges{}, err
	}
	changes := h.After(h.Number(after))
	end := min(limit, len(changes))
	for end < len(changes) && changes[end].Number == changes[end-1].Number {
		end++
	}
	page := openapi.StoreChanges{
		Head: h.Head, Last: h.Head, More: end < len(changes), Restart: after != "" && h.Number(after) == 0,
		Changes: make([]openapi.StoreChange, end),
	}
	if page.More {
		page.Last = changes[end-1].Commit
	}
	for i, c := range changes[:end] {
		page.Changes[i] = openapi.StoreChange{Commit: c.Commit, Number: c.Number, CommittedAt: c.Time, Name: c.Name, Blob: c.Blob, SizeBytes: c.Size}
	}
	return page, nil
}
