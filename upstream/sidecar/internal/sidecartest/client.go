// Package sidecartest helps to test the sidecar: it makes archives with the real
// programs, and has a client that holds every answer to openapi/sidecar.yaml.
package sidecartest

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/internal/assertion"
)

// NewKey returns a value for UPSTREAM_SIGNING_KEY.
func NewKey() string { return rand.Text() + rand.Text() }

// A Client calls the sidecar at URL as the gateway would.
type Client struct{ URL, Key string }

// An Answer is a response that has been read to its end.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
}

// Request returns a signed request.
func (c Client) Request(t testing.TB, method, uri, body string) *http.Request {
	t.Helper()
	token, err := assertion.Key(c.Key).Sign("token:test", assertion.Request{Audience: "sidecar", Method: method, URI: uri, Body: []byte(body)})
	Check(t, err)
	req, err := http.NewRequestWithContext(t.Context(), method, c.URL+uri, strings.NewReader(body))
	Check(t, err)
	req.Header.Set(assertion.Header, token)
	return req
}

// Get sends a signed GET.
func (c Client) Get(t testing.TB, uri string) Answer {
	t.Helper()
	return Send(t, c.Request(t, http.MethodGet, uri, ""))
}

// Queue sends a run request.
func (c Client) Queue(t testing.TB, body string) Answer {
	t.Helper()
	return Send(t, c.Request(t, http.MethodPost, "/api/run-requests", body))
}

// Send sends req, and fails the test unless the answer keeps to the contract.
func Send(t testing.TB, req *http.Request) Answer {
	t.Helper()
	a, err := Try(req)
	Check(t, err)
	Check(t, a.validate(req))
	return a
}

// Try sends req and judges nothing.
func Try(req *http.Request) (Answer, error) {
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return Answer{}, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return Answer{resp.StatusCode, resp.Header, body}, err
}

// OK returns the body of an answer that must be a success.
func OK[T any](t testing.TB, a Answer) (v T) {
	t.Helper()
	if a.Status != http.StatusOK {
		t.Fatalf("got status %d, want 200: %s", a.Status, a.Body)
	}
	Check(t, json.Unmarshal(a.Body, &v))
	return v
}

// Refused wants a refusal with this code, whose message holds phrase.
func (a Answer) Refused(t testing.TB, code, phrase string) {
	t.Helper()
	if got := a.refusal(); got.Code != code || !strings.Contains(got.Message, phrase) {
		t.Errorf("got %d %.400s\nwant %s saying %q", a.Status, a.Body, code, phrase)
	}
}

func (a Answer) refusal() openapi.SidecarErrorDetail {
	var body openapi.SidecarError
	_ = json.Unmarshal(a.Body, &body) // any other body has no code
	return body.Error
}

func (a Answer) validate(req *http.Request) error {
	c, err := loadContract()
	if err != nil {
		return err
	}
	route, _, err := c.router.FindRoute(req)
	if err != nil {
		// A route outside the contract refuses as those inside it do.
		route = &routers.Route{Spec: c.doc, Operation: c.doc.Paths.Value("/api/disk").Get}
	}
	if a.Status != http.StatusOK {
		refused := a.refusal()
		if pair := strconv.Itoa(a.Status) + " `" + refused.Code + "`"; !strings.Contains(*c.doc.Components.Responses["SidecarRefusal"].Value.Description, pair) {
			return fmt.Errorf("the contract has no %s: %s", pair, a.Body)
		}
		if strings.Contains(refused.Message, os.TempDir()) {
			return fmt.Errorf("the message holds a path of the host: %s", a.Body)
		}
	}
	in := &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{Request: req, Route: route},
		Status:                 a.Status,
		Header:                 a.Header,
	}
	return openapi3filter.ValidateResponse(context.Background(), in.SetBodyBytes(a.Body))
}

type contract struct {
	doc    *openapi3.T
	router routers.Router
}

var loadContract = sync.OnceValues(func() (c contract, err error) {
	if c.doc, err = openapi3.NewLoader().LoadFromFile(ProjectFile("openapi/sidecar.yaml")); err != nil {
		return c, err
	}
	c.doc.Servers = nil // any host will do
	for _, schema := range c.doc.Components.Schemas {
		schema.Value.WithoutAdditionalProperties() // no field goes undocumented
	}
	c.router, err = legacy.NewRouter(c.doc)
	return c, err
})

// ProjectFile returns the path of a file named from the module's root.
func ProjectFile(name string) string {
	dir, _ := os.Getwd() // a wrong path fails when it is opened
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return filepath.Join(dir, name)
}

// Check ends the test if err is not nil.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Await waits up to a minute for a condition.
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}
