package upstream

import (
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/demo"
)

func (r *rig) search(query string) error {
	return errOf(r.observatory.Search(r.as("agent"), openapi.SearchRequest{Query: query}))
}

func TestAMintedTokenNeedsNoLogin(t *testing.T) {
	inBothGenerations(t, func(t *testing.T, r *rig) {
		for range 2 {
			wantOK(t, r.createFix(t.Context()))
			time.Sleep(2 * time.Hour)
		}
		r.wantSeen("", 2)
	})
}

func TestOneLoginServesAllReadsUntilNearItsEnd(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.put(delayed(time.Second))
		var all sync.WaitGroup
		for i := range 20 {
			all.Go(func() { _ = r.search(strconv.Itoa(i)) })
		}
		all.Wait()
		time.Sleep(50 * time.Minute)
		wantOK(t, r.search("disk"))
		r.wantSeen("/auth/login", 1)
		time.Sleep(5 * time.Minute)
		wantOK(t, r.search("disk"))
		r.wantSeen("/auth/login", 2)
		r.wantSeen("/search", 22)
	}, byLogin)
}

func TestARevokedTokenIsReplaced(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		revoke := func() {
			time.Sleep(time.Second) // or the next token would be the same
			seen := r.seen("")
			old := seen[len(seen)-1].Header.Get("Authorization")
			r.put(when(func(req *http.Request) bool { return req.Header.Get("Authorization") == old }, answering(401, "")))
		}
		wantOK(t, r.search("disk"))
		revoke()
		wantOK(t, r.search("disk"))
		r.wantSeen("/search", 3)
		revoke()
		wantOK(t, r.createFix(t.Context()))
		r.wantSeen("/backup-fixes", 1)

		r.put(on("/search", answering(401, "")))
		wantCode(t, r.search("disk"), Rejected)
		r.wantSeen("/search", 5)
	}, byLogin)
}

func TestBadOrMissingCredentials(t *testing.T) {
	for name, c := range map[string]struct {
		change   func(*Config)
		want     Code
		requests int
		sent     bool
	}{
		"wrong secret":   {func(c *Config) { c.JWTSecret += "x" }, Rejected, 1, true},
		"wrong password": {func(c *Config) { c.JWTSecret, c.ObservatoryPassword = "", "x" }, Rejected, 1, false},
		"no login there": {func(c *Config) { c.JWTSecret, c.ObservatoryURL = "", c.BackendURL }, Rejected, 1, false},
		"no user":        {func(c *Config) { c.ObservatoryUsername = "" }, NotConfigured, 0, false},
		"no secret":      {func(c *Config) { c.JWTSecret, c.ObservatoryPassword = "", "" }, NotConfigured, 0, false},
		"no address":     {func(c *Config) { c.ObservatoryURL = "" }, NotConfigured, 0, false},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, r *rig) {
				wantCode(t, r.search("disk"), c.want)
				if e := wantCode(t, r.observatory.SendReport(t.Context(), "Weekly", "All well"), c.want); e.Sent != c.sent {
					t.Errorf("got Sent = %t, want %t", e.Sent, c.sent)
				}
				r.wantSeen("", 2*c.requests)
			}, func(cfg *Config, _ *demo.Options) { c.change(cfg) })
		})
	}
}

func TestWhatJuneLacksIsUnsupported(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		wantOK(t, r.observatory.Alive(t.Context()))
		wantOK(t, r.createFix(t.Context()))
		wantCode(t, r.backend.Ready(t.Context()), Unsupported)
		wantCode(t, r.search("disk"), Unsupported)
		wantCode(t, r.observatory.SendReport(t.Context(), "Weekly", "All well"), Unsupported)
	}, june, byLogin)
}

func TestASearchThatDidNotRunIsNotEmpty(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.SetDatabaseDown(true)
		if e := wantCode(t, r.search("disk"), Unavailable); strings.Contains(e.Message, "user=") {
			t.Errorf("got %q", e.Message)
		}
		r.put(answering(200, `{"success":true,"data":{"results":[],"message":"Database not configured"}}`))
		wantCode(t, r.search("disk"), Unavailable)
	})
}

func TestCheckTokenProvesTheCredentialsByARead(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Config)
		want   Code
	}{
		"secret":         {func(*Config) {}, ""},
		"password":       {func(c *Config) { c.JWTSecret = "" }, ""},
		"wrong secret":   {func(c *Config) { c.JWTSecret += "x" }, Rejected},
		"wrong user":     {func(c *Config) { c.ObservatoryUsername += "x" }, Rejected},
		"wrong password": {func(c *Config) { c.JWTSecret, c.ObservatoryPassword = "", "x" }, Rejected},
		"no address":     {func(c *Config) { c.ObservatoryURL = "" }, NotConfigured},
	} {
		t.Run(name, func(t *testing.T) {
			inBothGenerations(t, func(t *testing.T, r *rig) {
				if err := r.observatory.CheckToken(t.Context()); CodeOf(err) != c.want || (err == nil) != (c.want == "") {
					t.Errorf("got %v, want %q", err, c.want)
				}
				r.wantOnlyReads()
			}, cached, func(cfg *Config, _ *demo.Options) { c.change(cfg) })
		})
	}
}

func (r *rig) wantOnlyReads() {
	r.t.Helper()
	for _, a := range r.seen("") {
		if a.Method != http.MethodGet && a.URL.Path != "/auth/login" {
			r.t.Errorf("got %s %s, want only reads", a.Method, a.URL)
		}
	}
}

func TestCanMailSaysUnsupportedOnlyWhenThatIsKnown(t *testing.T) {
	for name, c := range map[string]struct {
		setup setup
		front front
		want  Code
	}{
		"June":                 {june, nil, Unsupported},
		"June, down":           {june, answering(502, ""), ""},
		"later":                {later, nil, ""},
		"later, not ready":     {later, on("/ready", answering(503, "")), ""},
		"later, /ready hidden": {later, on("/ready", answering(404, "")), ""},
		"no address":           {func(c *Config, _ *demo.Options) { c.ObservatoryURL = "" }, nil, NotConfigured},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, r *rig) {
				r.put(c.front)
				if err := r.observatory.CanMail(t.Context()); CodeOf(err) != c.want {
					t.Errorf("got %v, want %q", err, c.want)
				}
				r.wantOnlyReads()
			}, cached, c.setup)
		})
	}
}
