//go:build redis

package e2e

import (
	"net"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/upstream/demo"
)

// redisServer is a Redis on a socket of its own, which keeps its data over a restart.
type redisServer struct {
	t         *testing.T
	dir, port string
	cmd       *exec.Cmd
}

func newRedis(t *testing.T) *redisServer {
	l := rig.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	r := &redisServer{t: t, dir: t.TempDir()}
	_, r.port, _ = net.SplitHostPort(l.Addr().String())
	l.Close()
	r.start()
	t.Cleanup(r.kill)
	return r
}

func (r *redisServer) start() {
	var log rig.Buffer
	r.cmd = exec.Command("redis-server", "--bind", "127.0.0.1", "--port", r.port, "--dir", r.dir, "--appendonly", "yes", "--appendfsync", "always")
	r.cmd.Stdout = &log
	if err := r.cmd.Start(); err != nil {
		r.t.Fatal(err)
	}
	rig.Eventually(r.t, "Redis is up", func() bool { return strings.Contains(log.String(), "Ready to accept") })
}

func (r *redisServer) kill() {
	_ = r.cmd.Process.Kill() // it may have been killed before
	_ = r.cmd.Wait()
}

func (r *redisServer) host(services *rig.Services) *host {
	return newHost(r.t, services.Env()...).with("MCP_TRANSPORT=http", "MCP_REDIS_URL=redis://127.0.0.1:"+r.port)
}

func TestReplicasWriteOnce(t *testing.T) {
	services, redis := rig.NewServices(t, nil, demo.Options{}), newRedis(t)
	a, b := redis.host(services), redis.host(services)
	token, _ := a.run(0, "token", "mint", "--label", "bot", "--role", "agent")
	a.token, b.token = strings.TrimSpace(token), strings.TrimSpace(token)
	clients := []rig.Client{a.client(a.serve()), b.client(b.serve())}

	arguments := b.approved(clients[0], "record_backup_fix", aFix)
	var uses sync.WaitGroup
	for i := range 32 {
		uses.Go(func() { clients[i%2].Call("record_backup_fix", arguments).Want("executed", "true") })
	}
	uses.Wait()
	wantFixes(t, services, 1)
	rig.Eventually(t, "one replica sees all calls of both", func() bool {
		return strings.Count(clients[1].Call("get_recent_activity", `{"limit":200}`).Get("activity.*.outcome"), "replayed") == 31
	})
}

func TestReplicasShareTheBudget(t *testing.T) {
	services, redis := rig.NewServices(t, nil, demo.Options{}), newRedis(t)
	h := redis.host(services).with("BACKEND_RATE_LIMIT=20", "MCP_CACHE_TTL=0")
	clients := []rig.Client{h.client(h.serve()), h.client(h.serve())}
	for i := range 40 {
		clients[i%2].Call("list_backup_runs", "")
	}
	if got := len(services.Backend.Requests()); got > 20 || got < 10 {
		t.Errorf("the Backend got %d requests, want most of the 20 allowed and no more", got)
	}
}

func TestRedisDownAndBack(t *testing.T) {
	services, redis := rig.NewServices(t, nil, demo.Options{}), newRedis(t)
	h := redis.host(services)
	token, _ := h.run(0, "token", "mint", "--label", "bot", "--role", "agent")
	c := h.client(h.serve())
	minted := rig.Client{T: t, URL: c.URL, Token: strings.TrimSpace(token)}
	arguments := h.approved(c, "record_backup_fix", aFix)

	redis.kill()
	c.Call("list_backup_runs", "").Want("runs.0.id", "45")
	c.Call("record_backup_fix", arguments).Fails("internal", "did nothing")
	if got := minted.Post(rig.Message(1, "ping", "{}")).Status; got != http.StatusServiceUnavailable {
		t.Errorf("a token that cannot be checked got %d, want 503", got)
	}
	wantFixes(t, services, 0)

	redis.start()
	rig.Eventually(t, "tokens work again", func() bool { return minted.Post(rig.Message(1, "ping", "{}")).Status == http.StatusOK })
	c.Call("record_backup_fix", arguments).Want("executed", "true")
	wantFixes(t, services, 1)
}
