package demo_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
)

// document is an OpenAPI document that requests and answers are held against.
type document struct {
	*openapi3.T
	paths *http.ServeMux
}

func loadDocument(t *testing.T, service string) document {
	t.Helper()
	spec, err := openapi3.NewLoader().LoadFromFile("../../openapi/" + service + ".yaml")
	if err == nil {
		err = spec.Validate(t.Context())
	}
	if err != nil {
		t.Fatalf("%s.yaml: %v", service, err)
	}
	d := document{spec, http.NewServeMux()}
	for path := range spec.Paths.Map() {
		d.paths.Handle(path, http.NotFoundHandler())
	}
	return d
}

// input finds the operation of r. Without one, only NoRoute and RateLimited may answer.
func (d document) input(r *http.Request) *openapi3filter.RequestValidationInput {
	_, path := d.paths.Handler(r)
	route := &routers.Route{Spec: d.T, Path: path, Method: r.Method, PathItem: d.Paths.Value(path)}
	if route.PathItem != nil {
		route.Operation = route.PathItem.GetOperation(r.Method)
	}
	if route.Operation == nil {
		route.PathItem = new(openapi3.PathItem)
		route.Operation = &openapi3.Operation{Responses: openapi3.NewResponses(
			openapi3.WithStatus(http.StatusMethodNotAllowed, d.Components.Responses["NoRoute"]),
			openapi3.WithStatus(http.StatusTooManyRequests, d.Components.Responses["RateLimited"]),
		)}
	}
	return &openapi3filter.RequestValidationInput{
		Request: r, Route: route, PathParams: map[string]string{"id": r.URL.Path[strings.LastIndex(r.URL.Path, "/")+1:]},
		Options: &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, SkipSettingDefaults: true},
	}
}

func (d document) checkAnswer(t *testing.T, r *http.Request, a answer) {
	t.Helper()
	if err := openapi3filter.ValidateResponse(t.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: d.input(r),
		Status:                 a.status, Header: a.header, Body: io.NopCloser(bytes.NewReader(a.body)),
		Options: &openapi3filter.Options{IncludeResponseStatus: true},
	}); err != nil {
		t.Errorf("%s %s: the %d is not as documented: %.400v", r.Method, r.URL, a.status, err)
	}
}

type answer struct {
	status int
	header http.Header
	body   []byte
}

// ask has h answer r, and holds the answer against the document.
func (d document) ask(t *testing.T, h http.Handler, r *http.Request) answer {
	t.Helper()
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	a := answer{w.Code, w.Header(), w.Body.Bytes()}
	d.checkAnswer(t, r, a)
	return a
}

// serve puts h on loopback, and holds both requests and answers against the document.
func (d document) serve(t *testing.T, h http.Handler) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := openapi3filter.ValidateRequest(r.Context(), d.input(r)); err != nil {
			t.Errorf("%s %s is not as documented: %v", r.Method, r.URL, err)
		}
		a := d.ask(t, h, r)
		w.WriteHeader(a.status)
		w.Write(a.body)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func get(path string) *http.Request { return httptest.NewRequest(http.MethodGet, path, nil) }

func parse[T any](t *testing.T, data []byte) (value T) {
	t.Helper()
	if err := json.Unmarshal(data, &value); err != nil {
		t.Fatalf("%v in %.200s", err, data)
	}
	return value
}

func inBothGenerations(t *testing.T, test func(t *testing.T, june bool)) {
	t.Run("June", func(t *testing.T) { test(t, true) })
	t.Run("later", func(t *testing.T) { test(t, false) })
}
