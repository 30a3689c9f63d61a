// Package upstream talks to the Backend, the Observatory and the sidecar.
//
// Every request takes one way:
//
//	cache, coalesce → breaker → retry → for each attempt: budget, sign
//
// Failures come back as [*Error]. Values that a read returns are shared with
// the cache and with other callers: copy one before changing it.
package upstream

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"
	"unicode"

	"github-backup-mcp/upstream/internal/assertion"
)

// Deadline is how long an ordinary call may take, retries included.
const Deadline = 15 * time.Second

// Config says where the services are and how to treat them.
type Config struct {
	BackendURL     string
	ObservatoryURL string // "" makes the Observatory's methods fail with NotConfigured
	SidecarURL     string // "" looks for the sidecar's routes on the Backend

	InternalSecret string
	SigningKey     string // "" derives a key from InternalSecret; with neither, nothing is signed

	ObservatoryUsername string
	ObservatoryPassword string // used to log in, unless JWTSecret is set
	JWTSecret           string

	RootCAs *x509.CertPool // nil trusts the system's

	CacheTTL time.Duration // 0 turns all caching off
	MaxStale time.Duration // the oldest answer served when a fresh one cannot be had

	RateLimit int     // requests a minute to the Backend; 0 obeys only the Backend's own headers
	Shared    Counter // nil counts those requests in this process alone

	Log *slog.Logger // gets the text of 5xx answers, so it must redact; nil logs nothing
}

// Clients holds a typed client for each service. It is safe for concurrent use.
type Clients struct {
	Backend     *Backend
	Observatory *Observatory
	Sidecar     *Sidecar

	services []*service
}

// New returns clients for cfg. It makes no request.
func New(cfg Config) (*Clients, error) {
	key, err := assertion.NewKey(cfg.SigningKey, cfg.InternalSecret)
	if err != nil {
		return nil, err
	}
	if strings.ContainsFunc(cfg.InternalSecret, unicode.IsControl) {
		return nil, errors.New("INTERNAL_SECRET holds a line break or another control character, which a header cannot carry")
	}
	log := cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	c := new(Clients)
	reads, writes := newTransports(cfg.RootCAs)
	answers := newCache(cfg.CacheTTL, cfg.MaxStale)
	add := func(name, audience, setting, base string) *service {
		s := &service{
			name: name, audience: audience, setting: setting, base: strings.TrimRight(base, "/"),
			key: key, reads: reads, writes: writes, cache: answers, log: log,
		}
		s.breaker = newBreaker(s)
		c.services = append(c.services, s)
		return s
	}

	backend := add("the Backend", "backend", "BACKEND_URL", cfg.BackendURL)
	backend.internalSecret = cfg.InternalSecret
	backend.budget = newBudget(cfg.RateLimit, cfg.Shared)
	c.Backend = &Backend{backend}

	c.Sidecar = &Sidecar{backend}
	if cfg.SidecarURL != "" && strings.TrimRight(cfg.SidecarURL, "/") != backend.base {
		c.Sidecar = &Sidecar{add("the sidecar", "sidecar", "SIDECAR_URL", cfg.SidecarURL)}
	}

	c.Observatory = &Observatory{}
	if cfg.ObservatoryURL != "" {
		c.Observatory = newObservatory(add("the Observatory", "observatory", "OBSERVATORY_URL", cfg.ObservatoryURL), cfg)
	}
	return c, nil
}

// newTransports returns a pool for reads and a transport for writes. A write
// gets a connection of its own: on a pooled one that the peer has just closed,
// nobody could say whether it had arrived.
func newTransports(roots *x509.CertPool) (reads, writes *http.Transport) {
	reads = &http.Transport{
		Proxy:                  proxyOncePerAttempt,
		DialContext:            (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
		TLSClientConfig:        &tls.Config{RootCAs: roots},
		TLSHandshakeTimeout:    5 * time.Second,
		MaxIdleConnsPerHost:    64,
		IdleConnTimeout:        time.Minute,
		MaxResponseHeaderBytes: 64 << 10,
	}
	writes = reads.Clone()
	writes.DisableKeepAlives = true
	return reads, writes
}

// Stats is the state of one service's client, with counts since the start.
type Stats struct {
	Service string // backend, observatory or sidecar
	Breaker string // closed, half-open or open

	Attempts, Retries                      uint64
	CacheHits, CacheMisses, Joined, Stales uint64
}

// Stats returns the state of each configured service.
func (c *Clients) Stats() []Stats {
	all := make([]Stats, len(c.services))
	for i, s := range c.services {
		all[i] = Stats{
			Service: s.audience, Breaker: s.breaker.State().String(),
			Attempts: s.attempts.Load(), Retries: s.retries.Load(),
			CacheHits: s.hits.Load(), CacheMisses: s.misses.Load(), Joined: s.joined.Load(), Stales: s.stales.Load(),
		}
	}
	return all
}
