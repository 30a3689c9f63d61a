package github_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github-backup-mcp/upstream"
	"github-backup-mcp/upstream/demo"
	"github-backup-mcp/upstream/errcode"
	"github-backup-mcp/upstream/github"
)

// A server counts the requests that reach it.
type server struct {
	github.Config
	requests atomic.Int64
}

func serve(t *testing.T, token string, h http.HandlerFunc) *server {
	s := new(server)
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		h(w, r)
	}))
	t.Cleanup(listener.Close)
	s.Config = github.Config{APIURL: listener.URL, Token: token, Owners: []string{"acme"}}
	return s
}

func (s *server) client() *github.Client { return github.New(s.Config, github.Options{}) }

// standIn serves n repositories of acme, named r0 and so on.
func standIn(t *testing.T, n int, o demo.GitHubOptions) (*server, *demo.Worker, *demo.GitHub) {
	worker, err := demo.NewWorker(t.TempDir(), demo.New(new(demo.History), demo.Options{}), demo.WorkerOptions{})
	check(t, err)
	for i := range n {
		check(t, worker.Do("create", fmt.Sprint("acme/r", i)))
	}
	o.Token = rand.Text()
	api := worker.GitHub(o)
	return serve(t, o.Token, api.ServeHTTP), worker, api
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, code errcode.Code, phrase string) {
	t.Helper()
	if upstream.CodeOf(err) != code || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got %v (%s), want %s with %q", err, upstream.CodeOf(err), code, phrase)
	}
}

func wantListed(t *testing.T, c *github.Client, want int) {
	t.Helper()
	listing, err := c.List(t.Context(), "acme", false)
	if check(t, err); len(listing.Repos) != want {
		t.Errorf("listed %d, want %d", len(listing.Repos), want)
	}
}

func TestOnlyTheTokenGoesToGitHub(t *testing.T) {
	token, secret := rand.Text(), rand.Text()
	s := serve(t, token, func(w http.ResponseWriter, r *http.Request) {
		all := fmt.Sprint(r.Header)
		if r.Method != http.MethodGet || r.Header.Get("Authorization") != "Bearer "+token || r.UserAgent() == "" ||
			strings.Contains(all, secret) || strings.Contains(all, "Assertion") || strings.Contains(all, "the-caller") {
			t.Errorf("got %s with %s", r.Method, all)
		}
		fmt.Fprint(w, "[]")
	})
	clients, err := upstream.New(upstream.Config{BackendURL: s.APIURL, InternalSecret: secret, GitHub: s.Config})
	check(t, err)
	_, err = clients.GitHub.List(upstream.WithCall(t.Context(), &upstream.Call{Caller: "the-caller"}), "acme", false)
	check(t, err)
}

func TestAPageAfterAFullOneIsNotMissed(t *testing.T) {
	s, worker, api := standIn(t, 200, demo.GitHubOptions{})
	c := s.client()
	wantListed(t, c, 200)
	used := api.Used()
	if wantListed(t, c, 200); api.Used() != used {
		t.Errorf("an unchanged listing used %d requests of the limit", api.Used()-used)
	}
	check(t, worker.Do("create", "acme/new"))
	wantListed(t, c, 201)
	check(t, worker.Do("delete", "acme/r0", "acme/r1"))
	wantListed(t, c, 199)
}

func TestTheCacheOutlivesAProcess(t *testing.T) {
	s, _, api := standIn(t, 3, demo.GitHubOptions{})
	first, second := s.client(), s.client()
	wantListed(t, first, 3)
	saved := first.SaveCache()
	second.LoadCache(saved)
	if wantListed(t, second, 3); api.Used() != 1 || strings.Contains(string(saved), s.Token) {
		t.Errorf("two listings used %d requests, with the cache %s", api.Used(), saved)
	}

	s.Token = rand.Text()
	other := github.New(s.Config, github.Options{CacheTTL: time.Hour})
	other.LoadCache(saved)
	other.LoadCache(saved[:len(saved)/2])
	_, err := other.List(t.Context(), "acme", false)
	wantError(t, err, errcode.Rejected, "wrong, revoked or expired")
}

func TestATenthOfTheLimitIsLeft(t *testing.T) {
	s, _, api := standIn(t, 1, demo.GitHubOptions{RateLimit: 100})
	c := s.client()
	var err error
	for i := 0; i < 200 && upstream.CodeOf(err) != errcode.RateLimited; i++ {
		_, err = c.Lookup(t.Context(), "acme/absent", "")
	}
	if wantError(t, err, errcode.RateLimited, "leaves a tenth"); api.Used() > 90 || api.Used() < 85 {
		t.Errorf("used %d of 100", api.Used())
	}
}

func TestRateLimitsPauseAllRequests(t *testing.T) {
	reset := fmt.Sprint(time.Now().Add(10 * time.Minute).Unix())
	for name, c := range map[string]struct {
		status  int
		headers []string
		message string
		wait    time.Duration
	}{
		"primary":                   {403, []string{"X-RateLimit-Limit", "60", "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", reset}, "", 10 * time.Minute},
		"secondary, with a time":    {403, []string{"Retry-After", "120"}, "", 2 * time.Minute},
		"secondary, without one":    {403, nil, "You have exceeded a secondary rate limit.", time.Minute},
		"secondary, as a plain 429": {429, nil, "", time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, "t", func(w http.ResponseWriter, _ *http.Request) {
				for i := 0; i < len(c.headers); i += 2 {
					w.Header().Set(c.headers[i], c.headers[i+1])
				}
				w.WriteHeader(c.status)
				fmt.Fprintf(w, `{"message":%q}`, c.message)
			})
			client := s.client()
			_, err := client.List(t.Context(), "acme", false)
			if e, ok := errors.AsType[*upstream.Error](err); !ok || (e.RetryAfter-c.wait).Abs() > 30*time.Second {
				t.Errorf("got %#v, want a wait of %s", err, c.wait)
			}
			_, err = client.Status(t.Context())
			if wantError(t, err, errcode.RateLimited, "try again after"); s.requests.Load() != 1 {
				t.Errorf("sent %d requests, want 1", s.requests.Load())
			}
		})
	}
}

func TestNoOtherAddressIsFollowed(t *testing.T) {
	elsewhere := serve(t, "", func(http.ResponseWriter, *http.Request) {})
	for _, address := range []string{elsewhere.APIURL + "/api/v3/x", strings.TrimPrefix(elsewhere.APIURL, "http:") + "/api/v3/x", "/login", "/api/v3/../../login"} {
		s := serve(t, "t", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Link", "<"+address+`>; rel="next"`)
			if w.Header().Set("Location", address); strings.HasPrefix(r.URL.Path, "/api/v3/repos/") {
				w.WriteHeader(http.StatusMovedPermanently)
			}
			fmt.Fprint(w, "[]")
		})
		s.APIURL += "/api/v3"
		_, err := s.client().List(t.Context(), "acme", false)
		wantError(t, err, errcode.Rejected, "outside GITHUB_API_URL")
		_, err = s.client().Lookup(t.Context(), "acme/api", "")
		if wantError(t, err, errcode.Rejected, "outside GITHUB_API_URL"); s.requests.Load() != 2 || elsewhere.requests.Load() > 0 {
			t.Errorf("%s was followed", address)
		}
	}
}

func TestNamesCannotChangeTheRoute(t *testing.T) {
	s := serve(t, "t", func(_ http.ResponseWriter, r *http.Request) { t.Errorf("asked for %s", r.RequestURI) })
	for _, name := range []string{"acme/..", "../user", "acme/a?x=1", "acme/a/b", "acme/a#", "bare"} {
		_, err := s.client().Lookup(t.Context(), name, "")
		wantError(t, err, errcode.NotFound, "no name")
	}
}

func TestAnswersThatAreNotWholeAreErrors(t *testing.T) {
	for _, body := range []string{"<html>", "{}", "null", `[{"private":true}]`} {
		s := serve(t, "t", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) })
		if listing, err := s.client().List(t.Context(), "acme", false); err == nil {
			t.Errorf("%s gave %+v", body, listing)
		}
		if tree, err := s.client().Tree(t.Context(), "acme/api", "c"); err == nil {
			t.Errorf("%s gave %+v", body, tree)
		}
	}
	s, _, _ := standIn(t, 1, demo.GitHubOptions{})
	_, err := s.client().List(t.Context(), "amce", false)
	wantError(t, err, errcode.NotFound, "check GITHUB_OWNERS")
}
