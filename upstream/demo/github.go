package demo

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// GitHubOptions configures a [GitHub].
type GitHubOptions struct {
	Token     string    // the only one that it accepts
	Login     string    // the token's user; "" means "watcher"
	Users     []string  // the other owners that are users; the rest are organisations
	ExpiresAt time.Time // of the token; zero is never
	RateLimit int       // requests in an hour; zero means 5,000
	TreeLimit int       // entries after which a tree is truncated; zero means 100,000
}

// GitHub stands in for GitHub's REST API, over a worker's repositories. It has the
// routes that the gateway uses. Its token also sees what is hidden from the worker,
// or locked. It forgets a commit as soon as no branch or tag leads to it.
type GitHub struct {
	worker   *Worker // whose lock also guards used
	opts     GitHubOptions
	mux      *http.ServeMux
	resetsAt time.Time
	used     int
}

// GitHub returns a handler for the API, to be served at the root of a host.
func (w *Worker) GitHub(o GitHubOptions) *GitHub {
	o.Login, o.RateLimit, o.TreeLimit = cmp.Or(o.Login, "watcher"), cmp.Or(o.RateLimit, 5000), cmp.Or(o.TreeLimit, 100_000)
	g := &GitHub{worker: w, opts: o, mux: http.NewServeMux()}
	g.handle("/", func(http.Header, *http.Request) reply { return notOnGitHub })
	g.handle("/rate_limit", g.rateLimit)
	g.handle("/user", g.ownAccount)
	g.handle("/user/repos", g.ownRepos)
	g.handle("/users/{owner}", g.account)
	g.handle("/users/{owner}/repos", g.publicRepos)
	g.handle("/orgs/{owner}/repos", g.orgRepos)
	for route, answer := range map[string]repoRoute{
		"": g.repo, "/commits": g.commits, "/activity": g.activity,
		"/branches": g.branches, "/tags": g.tags, "/git/trees/{commit}": g.tree,
	} {
		g.handle("/repos/{owner}/{name}"+route, g.withRepo(answer))
		g.handle("/repositories/{id}"+route, g.withRepo(answer))
	}
	return g
}

func (g *GitHub) ServeHTTP(w http.ResponseWriter, r *http.Request) { g.mux.ServeHTTP(w, r) }

// Used returns how many requests have counted against the rate limit in this hour.
func (g *GitHub) Used() int {
	g.worker.mu.Lock()
	defer g.worker.mu.Unlock()
	return g.used
}

// A gitHubRoute answers a request, and may set headers.
type gitHubRoute func(h http.Header, r *http.Request) reply

type gitHubMessage struct {
	Message string `json:"message"`
}

var notOnGitHub = reply{http.StatusNotFound, gitHubMessage{"Not Found"}}

func (g *GitHub) handle(pattern string, route gitHubRoute) {
	g.mux.HandleFunc("GET "+pattern, func(w http.ResponseWriter, r *http.Request) {
		status, body := g.respond(w.Header(), r, route)
		w.Header().Set("Content-Type", "application/json; charset=utf-8")
		w.WriteHeader(status)
		w.Write(body)
	})
}

// respond puts the token, the rate limit and conditional requests round a route.
func (g *GitHub) respond(h http.Header, r *http.Request, route gitHubRoute) (status int, body []byte) {
	if r.Header.Get("Authorization") != "Bearer "+g.opts.Token {
		return http.StatusUnauthorized, []byte(`{"message":"Bad credentials"}`)
	}
	g.worker.mu.Lock()
	defer g.worker.mu.Unlock()
	if now := time.Now(); now.After(g.resetsAt) {
		g.used, g.resetsAt = 0, now.Add(time.Hour)
	}
	defer g.describeToken(h)
	counts := r.URL.Path != "/rate_limit"
	if counts && g.used >= g.opts.RateLimit {
		return http.StatusForbidden, []byte(`{"message":"API rate limit exceeded for user ID 1."}`)
	}

	answer := route(h, r)
	body, err := json.Marshal(answer.body)
	if err != nil {
		return http.StatusInternalServerError, []byte(err.Error())
	}
	if answer.status == http.StatusOK {
		h.Set("ETag", fmt.Sprintf(`W/"%x"`, sha256.Sum256(body)))
		if r.Header.Get("If-None-Match") == h.Get("ETag") {
			h.Del("Link")
			return http.StatusNotModified, nil
		}
	}
	if counts {
		g.used++
	}
	return answer.status, body
}

func (g *GitHub) describeToken(h http.Header) {
	h.Set("X-RateLimit-Limit", strconv.Itoa(g.opts.RateLimit))
	h.Set("X-RateLimit-Remaining", strconv.Itoa(g.opts.RateLimit-g.used))
	h.Set("X-RateLimit-Reset", strconv.FormatInt(g.resetsAt.Unix(), 10))
	if !g.opts.ExpiresAt.IsZero() {
		h.Set("GitHub-Authentication-Token-Expiration", g.opts.ExpiresAt.UTC().Format("2006-01-02 15:04:05 MST"))
	}
}

func (g *GitHub) rateLimit(http.Header, *http.Request) reply {
	rate := gitHubRate{g.opts.RateLimit, g.opts.RateLimit - g.used, g.used, g.resetsAt.Unix()}
	return ok(gitHubRates{rate, map[string]gitHubRate{"core": rate, "search": rate}})
}

// paged returns the page of items that a request asks for, and links to the next and the last.
func paged[T any](h http.Header, r *http.Request, items []T) []T {
	query := r.URL.Query()
	number := func(name string, fallback int) int {
		n, _ := strconv.Atoi(query.Get(name))
		return cmp.Or(max(n, 0), fallback)
	}
	size := min(number("per_page", 30), 100)
	last := (len(items) + size - 1) / size
	page := min(number("page", 1), last+1)
	if page < last {
		link := func(page int, rel string) string {
			query.Set("page", strconv.Itoa(page))
			return fmt.Sprintf(`<http://%s%s?%s>; rel=%q`, r.Host, r.URL.EscapedPath(), query.Encode(), rel)
		}
		h.Set("Link", link(page+1, "next")+", "+link(last, "last"))
	}
	return items[min((page-1)*size, len(items)):min(page*size, len(items))]
}

func sameName(name string) func(string) bool {
	return func(other string) bool { return strings.EqualFold(name, other) }
}
