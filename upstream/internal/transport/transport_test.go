package transport

// The tests of package upstream cover the layers through the real services'
// clients. These cover what those clients do not use.

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github-backup-mcp/upstream/errcode"
)

func newClient(t *testing.T, cfg Config, h http.HandlerFunc) *Client {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	cfg.Name, cfg.BaseURL = "the tracker", server.URL
	cfg.Cache = CacheConfig{TTL: time.Hour, MaxBytes: 1 << 20}
	return New(cfg)
}

func TestAnyMethodIsSentWithOnlyTheGivenCredential(t *testing.T) {
	authorize := func(req *http.Request, _ []byte) error {
		req.Header.Set("Authorization", "made-up")
		return nil
	}
	c := newClient(t, Config{Authorize: authorize}, func(w http.ResponseWriter, r *http.Request) {
		for name := range r.Header {
			if strings.HasPrefix(name, "X-") {
				t.Errorf("got the header %s", name)
			}
		}
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Echo", strings.Join([]string{r.Method, r.Header.Get("Authorization"), r.Header.Get("If-Match"), string(body)}, "|"))
		w.WriteHeader(http.StatusAccepted)
	})
	for method, body := range map[string]string{"GET": "", "HEAD": "", "DELETE": "", "POST": "", "PUT": "{}", "PATCH": "[]"} {
		r := Request{Method: method, URI: "/issues/1", Header: http.Header{"if-match": {"v1"}}, Body: []byte(body)}
		resp, err := c.Write(t.Context(), r, nil, "")
		if want := method + "|made-up|v1|" + body; err != nil || resp.Status != http.StatusAccepted || resp.Header.Get("Echo") != want {
			t.Errorf("got %+v and %v, want 202 and %q", resp, err, want)
		}
	}
}

func TestParseErrorDecidesWhatAnAnswerMeans(t *testing.T) {
	answer := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Reason", "no such issue")
		w.WriteHeader(http.StatusNotFound)
		w.Write([]byte("gone"))
	}
	parse := func(resp *Response) (errcode.Code, string) { return errcode.NotFound, resp.Header.Get("Reason") }
	if _, err := newClient(t, Config{ParseError: parse}, answer).Do(t.Context(), Request{}, nil); CodeOf(err) != errcode.NotFound || err.Error() != "no such issue" {
		t.Errorf("with ParseError: got %q, %v", CodeOf(err), err)
	}
	if _, err := newClient(t, Config{}, answer).Do(t.Context(), Request{}, nil); CodeOf(err) != errcode.Rejected || err.Error() != "the tracker answered 404: gone" {
		t.Errorf("without ParseError: got %q, %v", CodeOf(err), err)
	}
}

func TestReadsShareAnAnswerOnlyIfTheyAreTheSame(t *testing.T) {
	var requests atomic.Int32
	c := newClient(t, Config{}, func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.Write([]byte("1"))
	})
	for range 2 {
		for _, r := range []Request{{}, {URI: "/a"}, {Method: "POST"}, {Method: "POST", Body: []byte("1")}, {Header: http.Header{"Accept": {"a/b"}}}} {
			_, asInt := Read(t.Context(), c, Query[int]{Request: r})
			_, asFloat := Read(t.Context(), c, Query[float64]{Request: r})
			if err := errors.Join(asInt, asFloat); err != nil {
				t.Fatal(err)
			}
		}
	}
	if got := requests.Load(); got != 10 {
		t.Errorf("got %d requests, want 10", got)
	}
}

func TestAPanicIsNotCached(t *testing.T) {
	c := newClient(t, Config{}, func(w http.ResponseWriter, _ *http.Request) { w.Write([]byte("1")) })
	for name, q := range map[string]Query[int]{
		"KeepFor": {KeepFor: func(*int) time.Duration { panic("a bug") }},
		"Fetch":   {Fetch: func(context.Context, Request, *int) (*Response, error) { panic("a bug") }},
	} {
		q.URI = "/" + name
		if _, err := Read(t.Context(), c, q); CodeOf(err) != errcode.Internal {
			t.Errorf("%s: got %v, want an internal error", name, err)
		}
		if n, err := Read(t.Context(), c, Query[int]{Request: q.Request}); err != nil || *n != 1 {
			t.Errorf("%s: the next read got %v", name, err)
		}
	}
}

func TestBrokenItemsAreBounded(t *testing.T) {
	broken, now := brokenItems{byURI: map[string]brokenItem{}}, time.Now()
	for i := range maxBrokenItems + 10 {
		broken.put(strconv.Itoa(i), brokenItem{retryAt: now.Add(time.Duration(i))})
	}
	_, hasOld := broken.get("9")
	_, hasNew := broken.get("10")
	if len(broken.byURI) != maxBrokenItems || hasOld || !hasNew {
		t.Errorf("got %d items, want the %d whose backoff ends last", len(broken.byURI), maxBrokenItems)
	}
}
