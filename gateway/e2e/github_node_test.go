//go:build node

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/upstream"
	"github-backup-mcp/upstream/demo"
	"github-backup-mcp/upstream/github"
)

const octokit = "testdata/node/node_modules/@octokit/"

// gitHubRoutes are all that the client uses, apart from where a redirect or a link leads.
var gitHubRoutes = []string{
	"/rate_limit", "/user", "/user/repos", "/users/{username}", "/users/{username}/repos", "/orgs/{org}/repos",
	"/repos/{owner}/{repo}", "/repos/{owner}/{repo}/commits", "/repos/{owner}/{repo}/activity",
	"/repos/{owner}/{repo}/branches", "/repos/{owner}/{repo}/tags", "/repos/{owner}/{repo}/git/trees/{tree_sha}",
}

func TestNodeGitHubStandInFitsTheDescription(t *testing.T) {
	description := rig.Must(openapi3.NewLoader().LoadFromFile(octokit + "openapi/generated/api.github.com.json"))(t)
	r := rig.New(t, rig.Options{
		Worker: new(demo.WorkerOptions), GitHub: &demo.GitHubOptions{Login: "globex", Users: []string{"initech"}},
		Upstream: func(c *upstream.Config) { c.GitHub.Owners = append(c.GitHub.Owners, "initech") },
	})
	var seen sync.Map
	described := http.NewServeMux()
	for _, path := range gitHubRoutes {
		item := description.Paths.Value(path)
		route := &routers.Route{Spec: description, Path: path, PathItem: item, Method: http.MethodGet, Operation: item.Get}
		described.HandleFunc("GET "+path, func(w http.ResponseWriter, req *http.Request) {
			answer := httptest.NewRecorder()
			r.GitHubAPI.ServeHTTP(answer, req.Clone(req.Context()))
			seen.Store(fmt.Sprint(path, " ", answer.Code), true)
			if err := validate(route, req, answer); err != nil {
				t.Errorf("%s: %.2000v", req.RequestURI, err)
			}
			maps.Copy(w.Header(), answer.Header())
			w.WriteHeader(answer.Code)
			w.Write(answer.Body.Bytes())
		})
	}
	described.Handle("GET /repositories/", r.GitHubAPI)
	r.GitHub.Inject(func(w http.ResponseWriter, req *http.Request, _ http.Handler) { described.ServeHTTP(w, req) })

	r.Steps("create acme/api acme/old acme/gone acme/shut globex/notes initech/tps", "create_empty acme/new", "add_submodule acme/api",
		"tag acme/api", "commit_on_branch acme/api", "run", "rename acme/old acme/renamed", "delete acme/gone", "block acme/shut", "run", "force_push globex/notes", "commit acme/api")
	r.Call("verify_archive_integrity", `{"repo_name":"acme/api"}`).Want("proof.status", "matches_github")
	r.Call("audit_backup_coverage", `{"verify_archives":true}`).Absent("error")
	r.Call("list_tracked_repositories", "").Want("complete", "true")
	r.Call("diagnose_backup_failure", "").Want("failures.0.on_github", "blocked")
	r.Call("get_system_health", "").Want("github.status", "up")

	wanted := []string{"/repos/{owner}/{repo} 301", "/repos/{owner}/{repo} 403", "/repos/{owner}/{repo} 404", "/repos/{owner}/{repo}/git/trees/{tree_sha} 404"}
	for _, path := range gitHubRoutes {
		wanted = append(wanted, path+" 200")
	}
	for _, answer := range wanted {
		if _, ok := seen.Load(answer); !ok {
			t.Errorf("nothing validated %s", answer)
		}
	}
}

func validate(route *routers.Route, req *http.Request, answer *httptest.ResponseRecorder) error {
	in := &openapi3filter.RequestValidationInput{Request: req, Route: route, PathParams: map[string]string{}, Options: &openapi3filter.Options{SkipSettingDefaults: true}}
	for _, p := range route.Operation.Parameters {
		in.PathParams[p.Value.Name] = req.PathValue(p.Value.Name)
	}
	for name := range req.URL.Query() {
		if route.Operation.Parameters.GetByInAndName("query", name) == nil {
			return fmt.Errorf("the route has no parameter %s", name)
		}
	}
	if err := openapi3filter.ValidateRequest(req.Context(), in); err != nil {
		return err
	}
	// GitHub's docs give 304 and 404 for every route, and its description only for some.
	if answer.Code == http.StatusNotModified {
		return nil
	}
	return openapi3filter.ValidateResponse(req.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: in, Status: answer.Code, Header: answer.Header(), Body: io.NopCloser(bytes.NewReader(answer.Body.Bytes())),
		Options: &openapi3filter.Options{IncludeResponseStatus: answer.Code != http.StatusNotFound},
	})
}

// A recording is one exchange with the real GitHub.
type recording struct {
	Method, Path string
	Status       int
	Headers      map[string]json.RawMessage // strings, and a few numbers
	Response     json.RawMessage
}

// replay serves a scenario's GET requests, each changed by edit, and returns a client of it.
func replay(t *testing.T, scenario string, edit func(*recording)) *github.Client {
	var recordings []recording
	text := rig.Must(os.ReadFile(octokit + "fixtures/scenarios/api.github.com/" + scenario + "/normalized-fixture.json"))(t)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		i := slices.IndexFunc(recordings, func(r recording) bool { return strings.EqualFold(r.Method, http.MethodGet) && r.Path == req.RequestURI })
		if i < 0 {
			t.Errorf("%s was not recorded", req.RequestURI)
			return
		}
		for name, raw := range recordings[i].Headers {
			value := string(raw)
			_ = json.Unmarshal(raw, &value) // a number stays as it is
			w.Header().Set(name, value)
		}
		w.Header().Del("Content-Length")
		w.WriteHeader(recordings[i].Status)
		w.Write(recordings[i].Response)
	}))
	address := "http://" + server.Listener.Addr().String()
	if err := json.Unmarshal(bytes.ReplaceAll(text, []byte(github.DefaultAPIURL), []byte(address)), &recordings); err != nil {
		t.Fatal(err)
	}
	for i := range recordings {
		edit(&recordings[i])
	}
	server.Start()
	t.Cleanup(server.Close)
	return github.New(github.Config{APIURL: address, Token: "t"}, github.Options{})
}

func TestNodeGitHubRecordings(t *testing.T) {
	const org = "octokit-fixture-org"
	for scenario, names := range map[string][2]string{
		"get-repository":    {"hello-world", "hello-world"},
		"rename-repository": {"rename-repository", "rename-repository-newname"},
	} {
		repo := rig.Must(replay(t, scenario, func(*recording) {}).Lookup(t.Context(), org+"/"+names[0], ""))(t)
		if repo.FullName != org+"/"+names[1] || repo.DefaultBranch == "" || repo.PushedAt.IsZero() || repo.CreatedAt.IsZero() || repo.Private {
			t.Errorf("%s: got %+v", scenario, repo)
		}
	}

	// No listing of repositories was recorded. This one of 13 issues has the real Link headers.
	paged := replay(t, "paginate-issues", func(r *recording) {
		if strings.HasPrefix(r.Path, "/repos/") {
			r.Path = "/orgs/" + org + "/repos?type=all&per_page=100&sort=created&direction=asc"
		}
		r.Response = bytes.ReplaceAll(r.Response, []byte(`"title":`), []byte(`"private":false,"full_name":`))
	})
	if listing := rig.Must(paged.List(t.Context(), org, false))(t); len(listing.Repos) != 13 {
		t.Errorf("got %d of 13: %+v", len(listing.Repos), listing.Repos)
	}
}
