package upstream

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/demo"
)

func TestSearchIsAnUncachedRead(t *testing.T) {
	ctx := t.Context()
	c, _ := withRealSidecar(t)
	match, err := c.Find(ctx, "acme/auth-service")
	wantOK(t, err)
	wantOK(t, errOf(c.Archives(ctx)))
	in := openapi.SearchInput{Archives: []openapi.ArchiveSource{{Name: match.Archive.Name}}, FindSecrets: true, Limit: 10}
	before := c.client.Stats()
	for range 2 {
		got, err := c.Search(ctx, in)
		wantOK(t, err)
		if !slices.ContainsFunc(got.Matches, func(m openapi.SearchMatch) bool { return m.Path == ".env" && m.Kind == "github-token" }) {
			t.Errorf("got %+v, want the token in .env", got)
		}
	}
	wantOK(t, errOf(c.Archives(ctx))) // a write would have emptied the cache
	if after := c.client.Stats(); after.Attempts != before.Attempts+2 {
		t.Errorf("got %d requests, want the 2 searches", after.Attempts-before.Attempts)
	}
	in.FindSecrets, in.Query = false, demo.SampleToken()
	if got, err := c.Search(ctx, in); err != nil || len(got.Matches) > 0 {
		t.Errorf("a search for the token: got %+v and %v", got, err)
	}
}

func TestCompareHoldsToTheVersions(t *testing.T) {
	c, _ := withRealSidecar(t)
	all, err := c.Archives(t.Context())
	wantOK(t, err)
	from, to := openapi.ArchiveSource{Name: all[0].Name, Version: all[0].Version}, openapi.ArchiveSource{Name: all[1].Name}
	whole, err := c.Compare(t.Context(), from, to, "", 0)
	if err != nil || len(whole.Changes) < 2 {
		t.Fatalf("got %+v and %v", whole, err)
	}
	if page, err := c.Compare(t.Context(), from, to, whole.Changes[0].Path, 1); err != nil || !slices.Equal(page.Changes, whole.Changes[1:2]) {
		t.Errorf("got %+v and %v, want %v", page, err, whole.Changes[1])
	}
	to.Version = "another"
	wantCode(t, errOf(c.Compare(t.Context(), from, to, "", 0)), ArchiveChanging)
}

func TestAnOlderSidecarCannotCompareOrSearch(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"error":{"code":"unknown_route","message":"the sidecar does not serve this method and path"}}`, http.StatusNotFound)
	}))
	defer server.Close()
	c, err := New(Config{SidecarURL: server.URL, InternalSecret: strings.Repeat("x", 32)})
	wantOK(t, err)
	source := openapi.ArchiveSource{Name: "api.tar.gz"}
	for _, err := range []error{errOf(c.Sidecar.Compare(t.Context(), source, source, "", 0)), errOf(c.Sidecar.Search(t.Context(), openapi.SearchInput{}))} {
		if CodeOf(err) != Unsupported || !strings.Contains(err.Error(), "update `github-backup-sidecar`") {
			t.Errorf("got %v, want advice to update", err)
		}
	}
}
