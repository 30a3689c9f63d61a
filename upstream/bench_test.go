package upstream

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/demo"
)

// BenchmarkPageOfRuns sets the whole way of a read beside net/http and encoding/json alone.
func BenchmarkPageOfRuns(b *testing.B) {
	const uri = "/api/backups?limit=25&page=1"
	page := httptest.NewRecorder()
	demo.New(demo.Sample(time.Now(), nil), demo.Options{}).Backend().ServeHTTP(page, httptest.NewRequest(http.MethodGet, uri, nil))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Write(page.Body.Bytes()) }))
	defer server.Close()

	b.Run("baseline", func(b *testing.B) {
		for b.Loop() {
			resp, err := server.Client().Get(server.URL + uri)
			if err == nil {
				err = json.NewDecoder(resp.Body).Decode(new(openapi.RunPage))
				resp.Body.Close()
			}
			if err != nil {
				b.Fatal(err)
			}
		}
	})
	for _, c := range []struct {
		name string
		ttl  time.Duration
	}{{"uncached", 0}, {"cached", time.Hour}} {
		clients, _ := New(Config{BackendURL: server.URL, InternalSecret: rand.Text(), CacheTTL: c.ttl})
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				if _, err := clients.Backend.Runs(25).Next(b.Context()); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
