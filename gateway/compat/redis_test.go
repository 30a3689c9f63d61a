//go:build redis

package compat

import (
	"net"
	"os/exec"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/policy/state"
)

// In the archive, a hash's field is named KEY/FIELD, and a stream's KEY/ID/FIELD.
func TestStateInRedis(t *testing.T) {
	m, files := loadStore(t, "state-redis.txtar")
	url, client := startRedis(t)
	for _, file := range files {
		if name := strings.Split(file.Name, "/"); len(name) == 2 {
			check(t, client.HSet(t.Context(), name[0], name[1], file.Data).Err())
		} else {
			// Redis picks the ID, which is a time and would be past the retention.
			check(t, client.XAdd(t.Context(), &redis.XAddArgs{Stream: name[0], Values: []any{name[2], file.Data}}).Err())
		}
	}
	testStore(t, state.Config{RedisURL: url}, m, files)
}

func startRedis(t *testing.T) (url string, client *redis.Client) {
	free := rig.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	free.Close()
	address := free.Addr().String()
	host, port, _ := net.SplitHostPort(address)
	var log rig.Buffer
	server := exec.CommandContext(t.Context(), "redis-server", "--bind", host, "--port", port, "--dir", t.TempDir(), "--save", "")
	server.Stdout = &log
	check(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // the test's context has killed it
	rig.Eventually(t, "Redis is up", func() bool { return strings.Contains(log.String(), "Ready to accept") })
	client = redis.NewClient(&redis.Options{Addr: address})
	t.Cleanup(func() { client.Close() })
	return "redis://" + address, client
}
