package rig

import (
	"crypto/rand"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github-backup-mcp/upstream/demo"
	"github-backup-mcp/upstream/sidecar"
)

// Services are the stand-ins and the real sidecar, each on a loopback port.
type Services struct {
	*demo.System
	Backend, Observatory, Sidecar *Service

	ArchiveDir, SidecarStateDir                 string
	InternalSecret, SigningKey, User, JWTSecret string
}

// NewServices serves h beside an empty archive folder or, if h is nil, the
// demo's sample with its archives.
func NewServices(t testing.TB, h *demo.History, o demo.Options) *Services {
	t.Helper()
	s := &Services{
		ArchiveDir: t.TempDir(), SidecarStateDir: t.TempDir(),
		InternalSecret: rand.Text(), SigningKey: rand.Text() + rand.Text(), User: "operator", JWTSecret: rand.Text(),
	}
	if h == nil {
		h = demo.Sample(time.Now(), Must(demo.WriteArchives(s.ArchiveDir))(t))
	}
	o.InternalSecret, o.Username, o.JWTSecret = s.InternalSecret, s.User, s.JWTSecret
	s.System = demo.New(h, o)
	archives := Must(sidecar.New(sidecar.Config{ArchiveDir: s.ArchiveDir, StateDir: s.SidecarStateDir, SigningKey: s.SigningKey}))(t)
	t.Cleanup(func() { archives.Close() })
	s.Backend, s.Observatory, s.Sidecar = serve(t, s.System.Backend()), serve(t, s.System.Observatory()), serve(t, archives)
	return s
}

// Env returns the settings that point a gateway process at the services.
func (s *Services) Env() []string {
	return []string{
		"BACKEND_URL=" + s.Backend.URL, "OBSERVATORY_URL=" + s.Observatory.URL, "SIDECAR_URL=" + s.Sidecar.URL,
		"INTERNAL_SECRET=" + s.InternalSecret, "UPSTREAM_SIGNING_KEY=" + s.SigningKey,
		"OBSERVATORY_USERNAME=" + s.User, "JWT_SECRET=" + s.JWTSecret,
	}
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
