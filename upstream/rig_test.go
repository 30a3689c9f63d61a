package upstream

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github-backup-mcp/upstream/demo"
)

// The limits that docs/upstreams.md promises.
const (
	tripAfter      = 5
	openFor        = 10 * time.Second
	probeTimeout   = 3 * time.Second
	refreshTimeout = 5 * time.Second
	maxAnswerBytes = 16 << 20
)

// rig joins the clients to the stand-ins by real HTTP over in-memory
// connections, so that a synctest bubble can run the clock.
type rig struct {
	*Clients
	*demo.System
	backend     *Backend
	observatory *Observatory

	t       *testing.T
	cfg     Config
	network pipes
	refuse  atomic.Bool // no connection can be made
	dials   atomic.Int32

	mu       sync.Mutex
	front    front
	arrivals []arrival
	log      bytes.Buffer
}

// front is middleware that a test puts in front of the stand-ins.
type front func(w http.ResponseWriter, r *http.Request, next http.Handler)

type arrival struct {
	*http.Request
	at     time.Time
	body   []byte
	status int
}

// setup alters the settings of the clients and the stand-ins.
type setup func(*Config, *demo.Options)

func cached(c *Config, _ *demo.Options)  { c.CacheTTL, c.MaxStale = 5*time.Second, 10*time.Minute }
func limited(c *Config, o *demo.Options) { c.RateLimit, o.RateLimit = 90, 100 }
func byLogin(c *Config, _ *demo.Options) { c.JWTSecret = "" }
func june(_ *Config, o *demo.Options)    { o.June = true }
func later(*Config, *demo.Options)       {}

const observatoryHost, sidecarHost = "localhost:2", "localhost:3"

// simulate runs test in a bubble, on the sample history.
func simulate(t *testing.T, test func(t *testing.T, r *rig), setups ...setup) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, network: make(pipes)}
		options := demo.Options{Username: "ops", Password: "a b&c=" + rand.Text(), JWTSecret: rand.Text(), InternalSecret: rand.Text()}
		r.cfg = Config{
			BackendURL: "http://localhost:1", ObservatoryURL: "http://" + observatoryHost, InternalSecret: options.InternalSecret,
			ObservatoryUsername: options.Username, ObservatoryPassword: options.Password, JWTSecret: options.JWTSecret,
			Log: slog.New(slog.NewTextHandler(r, nil)),
		}
		for _, change := range setups {
			change(&r.cfg, &options)
		}
		r.System = demo.New(demo.Sample(time.Now(), nil), options)
		r.Clients = r.replica()
		r.backend, r.observatory = r.Clients.Backend, r.Clients.Observatory

		server := &http.Server{Handler: r.handler()}
		go server.Serve(r.network) //nolint:errcheck // it ends by being closed
		t.Cleanup(func() {
			r.refuse.Store(true)
			synctest.Wait()
			server.Close()
			time.Sleep(time.Hour) // for the requests that nobody waits for
		})
		test(t, r)
	})
}

func inBothGenerations(t *testing.T, test func(t *testing.T, r *rig), setups ...setup) {
	t.Helper()
	t.Run("June", func(t *testing.T) { simulate(t, test, append(setups, june)...) })
	t.Run("later", func(t *testing.T) { simulate(t, test, append(setups, later)...) })
}

// replica returns another set of clients of the same services.
func (r *rig) replica() *Clients {
	dial := func(context.Context, string, string) (net.Conn, error) {
		if r.dials.Add(1); r.refuse.Load() {
			return nil, errors.New("connection refused")
		}
		near, far := net.Pipe()
		r.network <- far
		return near, nil
	}
	c, err := newClients(r.cfg, dial)
	if err != nil {
		r.t.Fatal(err)
	}
	return c
}

func (r *rig) handler() http.HandlerFunc {
	backend, observatory := r.System.Backend(), r.System.Observatory()
	return func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		r.mu.Lock()
		i, front := len(r.arrivals), r.front
		r.arrivals = append(r.arrivals, arrival{Request: req.Clone(req.Context()), at: time.Now(), body: body})
		r.mu.Unlock()

		req.Body = io.NopCloser(bytes.NewReader(body))
		w = statusSpy{w, func(status int) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.arrivals[i].status = status
		}}
		next := backend
		if req.Host == observatoryHost {
			next = observatory
		}
		if front == nil {
			next.ServeHTTP(w, req)
		} else {
			front(w, req, next)
		}
	}
}

type statusSpy struct {
	http.ResponseWriter
	tell func(int)
}

func (s statusSpy) WriteHeader(status int) {
	s.tell(status)
	s.ResponseWriter.WriteHeader(status)
}

// pipes is a listener of in-memory connections.
type pipes chan net.Conn

func (p pipes) Addr() net.Addr { return new(net.TCPAddr) }
func (p pipes) Close() error   { close(p); return nil }
func (p pipes) Accept() (net.Conn, error) {
	if conn, open := <-p; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

func (r *rig) logged() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.String()
}

// put sets the front. Nil takes it away.
func (r *rig) put(f front) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.front = f
}

// seen returns the requests so far whose path has the prefix.
func (r *rig) seen(prefix string) []arrival {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.arrivals), func(a arrival) bool { return !strings.HasPrefix(a.URL.Path, prefix) })
}

func (r *rig) wantSeen(prefix string, want int) {
	r.t.Helper()
	if got := len(r.seen(prefix)); got != want {
		r.t.Fatalf("got %d requests to %s, want %d", got, cmp.Or(prefix, "any route"), want)
	}
}

// as returns the context of one tool call.
func (r *rig) as(caller string) context.Context {
	ctx, cancel := context.WithTimeout(WithCall(r.t.Context(), &Call{Caller: caller}), Deadline)
	r.t.Cleanup(cancel)
	return ctx
}

// stats makes a typical read.
func (r *rig) stats() error { return errOf(r.backend.Stats(r.as("agent"))) }

// answering is a front that answers everything alike. The headers come in pairs.
func answering(status int, body string, headers ...string) front {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		w.Write([]byte(body))
	}
}

func hangUp(http.ResponseWriter, *http.Request, http.Handler)     { panic(http.ErrAbortHandler) }
func hang(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() }

func delayed(by time.Duration) front {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		time.Sleep(by)
		next.ServeHTTP(w, r)
	}
}

// when lets f take only the requests that match.
func when(match func(*http.Request) bool, f front) front {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if match(r) {
			f(w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	}
}

func first(n int32, f front) front {
	var count atomic.Int32
	return when(func(*http.Request) bool { return count.Add(1) <= n }, f)
}

func on(path string, f front) front {
	return when(func(r *http.Request) bool { return r.URL.Path == path }, f)
}

func errOf(_ any, err error) error { return err }

func wantOK(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("got %s: %v", CodeOf(err), err)
	}
}

func wantCode(t *testing.T, err error, want Code) Error {
	t.Helper()
	e, ok := errors.AsType[*Error](err)
	if !ok || e.Code != want {
		t.Fatalf("got %q (%v), want %s", CodeOf(err), err, want)
	}
	return *e
}
