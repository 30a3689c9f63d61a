package rig

import (
	"crypto/rand"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github-backup-mcp/upstream/demo"
	"github-backup-mcp/upstream/sidecar"
)

// Services are the stand-ins and the real sidecar, each on a loopback port.
type Services struct {
	*demo.System
	Worker                        *demo.Worker // nil if the rows were given as a History
	Backend, Observatory, Sidecar *Service
	GitHub                        *Service     // nil unless it was asked for
	GitHubAPI                     *demo.GitHub // what GitHub serves

	ArchiveDir, SidecarStateDir, RestoreDir                  string
	InternalSecret, SigningKey, User, JWTSecret, GitHubToken string

	t testing.TB
}

// NewServices serves h beside an empty archive folder that is no git
// repository or, if h is nil, the demo's sample with its store.
func NewServices(t testing.TB, h *demo.History, o demo.Options) *Services {
	t.Helper()
	return newServices(t, Options{History: h, Demo: o})
}

func newServices(t testing.TB, o Options) *Services {
	t.Helper()
	s := &Services{
		t: t, ArchiveDir: t.TempDir(), SidecarStateDir: t.TempDir(), RestoreDir: t.TempDir(),
		InternalSecret: rand.Text(), SigningKey: rand.Text() + rand.Text(), User: "operator", JWTSecret: rand.Text(), GitHubToken: rand.Text(),
	}
	o.Demo.InternalSecret, o.Demo.Username, o.Demo.JWTSecret = s.InternalSecret, s.User, s.JWTSecret
	var err error
	switch {
	case o.History != nil:
		s.System = demo.New(o.History, o.Demo)
	case o.Worker != nil:
		s.System = demo.New(new(demo.History), o.Demo)
		s.Worker, err = demo.NewWorker(t.TempDir(), s.System, *o.Worker)
	default:
		s.Worker, s.System, err = demo.NewSampleWorker(t.TempDir(), time.Now(), o.Demo)
	}
	if err != nil {
		t.Fatal(err)
	}
	cfg := sidecar.Config{StateDir: s.SidecarStateDir, RestoreDir: s.RestoreDir, SigningKey: s.SigningKey}
	if s.Worker != nil {
		s.ArchiveDir, cfg.StoreRemote = s.Worker.StoreDir(), s.Worker.RemoteDir()
	}
	cfg.ArchiveDir = s.ArchiveDir
	if o.Sidecar != nil {
		o.Sidecar(&cfg)
	}
	archives := Must(sidecar.New(cfg))(t)
	t.Cleanup(func() { archives.Close() })
	s.Backend, s.Observatory, s.Sidecar = serve(t, s.System.Backend()), serve(t, s.System.Observatory()), serve(t, archives)
	if o.GitHub != nil {
		options := *o.GitHub
		options.Token = s.GitHubToken
		s.GitHubAPI = s.Worker.GitHub(options)
		s.GitHub = serve(t, s.GitHubAPI)
	}
	return s
}

// Steps has the worker take steps, such as "create acme/api" and "run": see [demo.Worker.Do].
func (s *Services) Steps(steps ...string) {
	s.t.Helper()
	for _, step := range steps {
		if err := s.Worker.Do(strings.Fields(step)...); err != nil {
			s.t.Fatalf("%s: %v", step, err)
		}
	}
}

// Env returns the settings that point a gateway process at the services.
func (s *Services) Env() []string {
	env := []string{
		"BACKEND_URL=" + s.Backend.URL, "OBSERVATORY_URL=" + s.Observatory.URL, "SIDECAR_URL=" + s.Sidecar.URL,
		"INTERNAL_SECRET=" + s.InternalSecret, "UPSTREAM_SIGNING_KEY=" + s.SigningKey,
		"OBSERVATORY_USERNAME=" + s.User, "JWT_SECRET=" + s.JWTSecret,
	}
	if s.GitHub != nil {
		env = append(env, "GITHUB_OWNERS=acme,globex", "GITHUB_API_URL="+s.GitHub.URL, "GITHUB_TOKEN="+s.GitHubToken)
	}
	return env
}

// Dataset returns the rows behind the recordings, as if recorded just now.
func Dataset(t testing.TB) *demo.History {
	t.Helper()
	_, file, _, _ := runtime.Caller(0)
	h := Must(demo.Load(filepath.Join(filepath.Dir(file), "../../../upstream/demo/testdata/dataset.json")))(t)
	h.Shift(time.Now())
	return h
}

// A Service is an upstream whose requests a test can see and tamper with.
type Service struct {
	*httptest.Server

	mu       sync.Mutex
	requests []string
	fault    Fault
}

// A Fault answers in place of a service, to which it may pass the request on.
type Fault func(w http.ResponseWriter, r *http.Request, service http.Handler)

// keptRequests bounds the memory of a service under a benchmark.
const keptRequests = 10000

func serve(t testing.TB, h http.Handler) *Service {
	s := new(Service)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		if len(s.requests) < keptRequests {
			s.requests = append(s.requests, r.Method+" "+r.RequestURI)
		}
		fault := s.fault
		s.mu.Unlock()
		if fault != nil {
			fault(w, r, h)
		} else {
			h.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	return s
}

// Requests returns the requests since it was last called, like "GET /api/logs?page=1".
func (s *Service) Requests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	requests := slices.Clone(s.requests)
	s.requests = nil
	return requests
}

// Restart drops every connection, and refuses new ones for a while.
func (s *Service) Restart(down time.Duration) error {
	s.Listener.Close()
	s.CloseClientConnections()
	time.Sleep(down)
	l, err := net.Listen("tcp", s.Listener.Addr().String())
	if err == nil {
		s.Listener = l
		go s.Config.Serve(l) //nolint:errcheck // it ends only when closed
	}
	return err
}

// Inject puts f in front of the service. Nil takes it away again.
func (s *Service) Inject(f Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = f
}
