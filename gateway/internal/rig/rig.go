// Package rig is for tests. It runs a real gateway against the stand-ins and
// the real sidecar, all over loopback, and stops them when the test ends.
//
//	r := rig.New(t, rig.Options{History: rig.Dataset(t)})
//	r.Call("list_backup_runs", `{"limit":1}`).Want("runs.#", "1", "runs.0.status", "failed")
package rig

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"testing"
	"time"

	"github-backup-mcp/gateway"
	"github-backup-mcp/policy"
	"github-backup-mcp/policy/state"
	"github-backup-mcp/redact"
	"github-backup-mcp/upstream"
	"github-backup-mcp/upstream/demo"
	"github-backup-mcp/upstream/github"
	"github-backup-mcp/upstream/sidecar"
)

// Options configure a Rig. The zero value serves the demo's sample with its
// archives, with no cache, no rate limit and the default policy.
type Options struct {
	History  *demo.History       // rows beside an empty folder, in place of the sample
	Worker   *demo.WorkerOptions // a worker with no repositories, in place of the sample
	Steps    []string            // that the worker takes before the gateway starts
	Demo     demo.Options
	GitHub   *demo.GitHubOptions    // sets GitHub up, for the owners acme and globex; its Token is always set
	Policy   string                 // the text of a policy file
	HTTP     gateway.HTTP           // its Token is always set
	Sidecar  func(*sidecar.Config)  // may change the sidecar's settings
	Upstream func(*upstream.Config) // may change the clients' settings
	Gateway  func(*gateway.Config)  // may change the gateway's
}

// A Rig is a running gateway and all that it talks to.
type Rig struct {
	*Services
	Gateway *gateway.Gateway
	State   *state.State
	URL     string // of the gateway, without a path
	Token   string // MCP_AUTH_TOKEN
	Log     *Buffer

	t        testing.TB
	maxBytes int
}

// Agent is the caller that [Rig.Call] acts as: the holder of MCP_AUTH_TOKEN.
var Agent = policy.Caller{ID: "env", Role: policy.Agent}

// New starts a Rig.
func New(t testing.TB, o Options) *Rig {
	t.Helper()
	s := newServices(t, o)
	s.Steps(o.Steps...)
	r := &Rig{Services: s, Token: rand.Text(), Log: new(Buffer), t: t}
	secrets := redact.New([]string{s.InternalSecret, s.SigningKey, s.JWTSecret, s.GitHubToken, r.Token})
	log := slog.New(slog.NewJSONHandler(secrets.Writer(r.Log), nil))
	r.State = Must(state.Open(state.Config{Dir: t.TempDir(), Log: log}))(t)
	t.Cleanup(func() { r.State.Close() })

	clients := upstream.Config{
		BackendURL: s.Backend.URL, ObservatoryURL: s.Observatory.URL, SidecarURL: s.Sidecar.URL,
		InternalSecret: s.InternalSecret, SigningKey: s.SigningKey, ObservatoryUsername: s.User, JWTSecret: s.JWTSecret, Log: log,
	}
	if s.GitHub != nil {
		clients.GitHub = github.Config{APIURL: s.GitHub.URL, Token: s.GitHubToken, Owners: []string{"acme", "globex"}}
	}
	if o.Upstream != nil {
		o.Upstream(&clients)
	}
	cfg := gateway.Config{
		Version: "test", Upstream: Must(upstream.New(clients))(t), State: r.State, Secrets: secrets, Log: log,
		MaxResultBytes: 40000, ApprovalTTL: 10 * time.Minute,
	}
	if o.Gateway != nil {
		o.Gateway(&cfg)
	}
	r.Gateway, r.maxBytes = gateway.New(cfg), cfg.MaxResultBytes
	if o.Policy != "" {
		Must(r.Gateway.LoadPolicy("policy.yaml", o.Policy))(t)
	}
	o.HTTP.Token = r.Token
	r.serve(o.HTTP)
	return r
}

func (r *Rig) serve(cfg gateway.HTTP) {
	l := Must(net.Listen("tcp", "127.0.0.1:0"))(r.t)
	r.URL = gateway.LocalURL(l)
	served := make(chan error, 1)
	ctx, stop := context.WithCancel(context.Background())
	go func() { served <- r.Gateway.Serve(ctx, l, cfg) }()
	r.t.Cleanup(func() {
		http.DefaultClient.CloseIdleConnections() // a server waits 5 s for one that was never used
		stop()
		if err := <-served; err != nil {
			r.t.Errorf("Serve: %v", err)
		}
	})
	Must(http.Get(r.URL + "/health"))(r.t).Body.Close() //nolint:bodyclose // it is closed
}

// Mint returns the secret of a new token, and whose it is.
func (r *Rig) Mint(label string, role policy.Role) (string, policy.Caller) {
	r.t.Helper()
	secret, token, err := r.State.MintToken(r.t.Context(), label, role, 0)
	if err != nil {
		r.t.Fatal(err)
	}
	return secret, token.Caller()
}

// Call calls a tool as Agent. The arguments are a JSON object, or empty.
func (r *Rig) Call(name, arguments string) Doc {
	r.t.Helper()
	return r.CallAs(Agent, name, arguments)
}

// CallAs calls a tool, and fails the test if the answer breaks a rule that
// holds for every call: its size, its schema, no secret.
func (r *Rig) CallAs(caller policy.Caller, name, arguments string) Doc {
	r.t.Helper()
	raw, failed := r.Gateway.Call(r.t.Context(), caller, name, json.RawMessage(arguments))
	doc := Parse(r.t, raw)
	if len(raw) > r.maxBytes {
		r.t.Errorf("%s answered %d bytes, want at most %d", name, len(raw), r.maxBytes)
	}
	doc.Lacks(demo.SampleToken(), r.InternalSecret, r.SigningKey, r.JWTSecret, r.GitHubToken, r.Token)
	if !failed {
		doc.Says("request", "{").Says("as_of", "Z")
	}
	doc.conforms(name) // Gemini CLI holds an error's text against the schema too
	return doc.AnswerOf(name)
}

// Must fails the test if err is not nil: Must(os.Open(name))(t).
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// Eventually fails the test unless done comes true within half a minute.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for giveUp := time.Now().Add(30 * time.Second); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// A Buffer is a writer that can be read while it is written.
type Buffer struct {
	mu sync.Mutex
	b  bytes.Buffer
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.b.Write(p)
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.b.String()
}
