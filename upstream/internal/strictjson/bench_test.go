package strictjson

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/demo"
)

// BenchmarkUnmarshal sets Unmarshal beside the library's, which does not look for missing fields.
func BenchmarkUnmarshal(b *testing.B) {
	page := httptest.NewRecorder()
	demo.New(demo.Sample(time.Now(), nil), demo.Options{}).Backend().ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/api/logs?limit=120", nil))
	for name, unmarshal := range map[string]func([]byte, any) error{
		"baseline": func(data []byte, into any) error { return json.Unmarshal(data, into, lenient) },
		"strict":   Unmarshal,
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(page.Body.Len()))
			for b.Loop() {
				if err := unmarshal(page.Body.Bytes(), new(openapi.LogPage)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
