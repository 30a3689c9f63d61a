//go:build redis

package state

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github-backup-mcp/policy"
)

func init() {
	stores["redis"] = func(t testing.TB) Config { return startRedis(t).config() }
}

// A server is a redis-server of the test's own, set up as the manual advises.
type server struct {
	t                   testing.TB
	addr, dir, password string
	cmd                 *exec.Cmd
}

func startRedis(t testing.TB) *server {
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	free.Close()
	s := &server{t: t, addr: free.Addr().String(), dir: t.TempDir(), password: rand.Text()}
	s.start()
	t.Cleanup(s.kill)
	return s
}

func (s *server) config() Config { return Config{RedisURL: "redis://:" + s.password + "@" + s.addr} }

func (s *server) start() {
	host, port, _ := net.SplitHostPort(s.addr)
	s.cmd = exec.Command("redis-server", "--bind", host, "--port", port, "--dir", s.dir, "--requirepass", s.password,
		"--save", "", "--appendonly", "yes", "--appendfsync", "always")
	out := must(s.cmd.StdoutPipe())
	wantErr(s.t, "starting redis-server", s.cmd.Start(), nil)
	var log []byte
	for buf := make([]byte, 4096); !bytes.Contains(log, []byte("Ready to accept")); {
		n, err := out.Read(buf)
		log = append(log, buf[:n]...)
		wantErr(s.t, string(log), err, nil)
	}
}

func (s *server) kill() { _, _ = s.cmd.Process.Kill(), s.cmd.Wait() }

func TestRedisGoesDownAndComesBack(t *testing.T) {
	redis, ctx := startRedis(t), t.Context()
	w := newFixture(t, redis.config())
	secret, _ := w.mint("bot", policy.Agent, 0)
	used, unused := w.approved(askFor("a")), w.approved(askFor("b"))
	equal(t, "claim", w.claim(used.ID), true)

	redis.kill()
	w.Record(Entry{RequestID: "during"})
	for range 20 { // enough for the client's pool to give up dialling
		_, _, _, spendErr := w.Spend(ctx, 1)
		for _, err := range []error{
			spendErr, w.Check(ctx), w.RecordDurably(ctx, Entry{RequestID: "refused"}),
			errOf(w.Authenticate(ctx, secret)), errOf(w.Claim(ctx, unused.ID, w.now())),
			errOf(w.Lookup(ctx, used.Token, used.Caller, used.Tool, used.Digest)), errOf(w.Pending(ctx)),
		} {
			wantErr(t, "while down", err, ErrUnavailable)
			equal(t, "the error shows the password", strings.Contains(err.Error(), redis.password), false)
		}
	}
	equal(t, "warnings while down", len(w.Warnings(ctx)), 1)
	equal(t, "all that a process prints meanwhile", string(must(w.command("outage").CombinedOutput())), "true\n")

	redis.start()
	eventually(t, "recovery", func() bool { return w.Check(ctx) == nil })
	must(w.Authenticate(ctx, secret))
	equal(t, "claim of the used approval", w.claim(used.ID), false)
	equal(t, "claim of the unused one", w.claim(unused.ID), true)
	other := w.replica()
	eventually(t, "the buffered entry", func() bool { return sorted(other.trail("", 9)) == "during" })
}

func TestSilentRedisIsNotWaitedForEachTime(t *testing.T) {
	redis, ctx := startRedis(t), t.Context()
	w := newFixture(t, redis.config())
	secret, _ := w.mint("bot", policy.Agent, 0)

	wantErr(t, "SIGSTOP", redis.cmd.Process.Signal(syscall.SIGSTOP), nil)
	eventually(t, "a failure without a wait", func() bool {
		_, _, _, err := w.Spend(ctx, 9)
		return errors.Is(err, errBreakerOpen) && errors.Is(errOf(w.Authenticate(ctx, secret)), errBreakerOpen)
	})
	wantErr(t, "SIGCONT", redis.cmd.Process.Signal(syscall.SIGCONT), nil)
	eventually(t, "recovery", func() bool { return errOf(w.Authenticate(ctx, secret)) == nil })
}

func TestFullRedisRefusesWritesUntilRetentionMakesRoom(t *testing.T) {
	w, ctx := newFixture(t, stores["redis"](t)), t.Context()
	w.mint("bot", policy.Agent, 0)
	for range 8 {
		wantErr(t, "filling", w.RecordDurably(ctx, Entry{Context: strings.Repeat("x", 1<<20)}), nil)
	}
	must(w.store.(*redisStore).client.ConfigSet(ctx, "maxmemory", "7mb").Result())
	wantErr(t, "RecordDurably when full", w.RecordDurably(ctx, Entry{}), ErrUnavailable)
	w.advanceClock(defaultRetention + time.Hour)
	wantErr(t, "RevokeToken when full", errOf(w.RevokeToken(ctx, "bot")), nil)
	eventually(t, "room", func() bool { return w.RecordDurably(ctx, Entry{}) == nil })
}

// relay passes traffic to addr. Once armed, it hangs up in place of the reply
// to the next script.
func relay(t *testing.T, addr string, armed *atomic.Bool) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	pipe := func(to, from net.Conn, pass func([]byte) bool) {
		defer to.Close()
		for buf := make([]byte, 64<<10); ; {
			n, err := from.Read(buf)
			if err != nil || !pass(buf[:n]) {
				return
			}
			_, _ = io.Copy(to, bytes.NewReader(buf[:n]))
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			redis, doomed := must(net.Dial("tcp", addr)), new(atomic.Bool)
			go pipe(redis, client, func(request []byte) bool {
				doomed.Store(bytes.Contains(request, []byte("eval")) && armed.Swap(false))
				return true
			})
			go pipe(client, redis, func([]byte) bool { return !doomed.Load() })
		}
	}()
	return listener.Addr().String()
}

func TestLostReplyIsNeitherALossNorADouble(t *testing.T) {
	redis, ctx := startRedis(t), t.Context()
	var armed atomic.Bool
	redis.addr = relay(t, redis.addr, &armed)
	w := newFixture(t, redis.config())
	a := w.approved(askFor("a"))

	armed.Store(true)
	equal(t, "claim whose reply is lost", w.claim(a.ID), true)
	equal(t, "a reply was lost", armed.Load(), false)
	equal(t, "second claim", w.claim(a.ID), false)

	armed.Store(true)
	_, _, _, err := w.Spend(ctx, 9)
	wantErr(t, "Spend whose reply is lost", err, ErrUnavailable)
	_, used, _, err := w.Spend(ctx, 9)
	equal(t, "requests counted", must(used, err), 2)
}

func TestSpend(t *testing.T) {
	w, ctx := newFixture(t, stores["redis"](t)), t.Context()
	equal(t, "Shared", w.Shared(), true)
	grants := func(ceiling int) int {
		return w.race(func(w fixture, _ int) bool {
			granted, used, resetIn, err := w.Spend(ctx, ceiling)
			if used > 15 || resetIn <= 0 || resetIn > time.Minute {
				t.Errorf("got %d used and a reset in %v", used, resetIn)
			}
			return must(granted, err)
		})
	}
	equal(t, "with no room", grants(0), 0)
	equal(t, "up to the ceiling", grants(10), 10)
	equal(t, "up to a higher one", grants(15), 5)
	wantErr(t, "ending the window", w.store.(*redisStore).client.PExpireAt(ctx, budgetKey, time.Unix(1, 0)).Err(), nil)
	equal(t, "in the next window", grants(10), 10)
}

func TestWarnings(t *testing.T) {
	w, ctx := newFixture(t, stores["redis"](t)), t.Context()
	client := w.store.(*redisStore).client
	equal(t, "as advised", len(w.Warnings(ctx)), 0)
	must(client.ConfigSet(ctx, "maxmemory-policy", "allkeys-lru").Result())
	equal(t, "with allkeys-lru", len(w.Warnings(ctx)), 1)
	must(client.ConfigSet(ctx, "maxmemory-policy", "volatile-lru").Result())
	must(client.ConfigSet(ctx, "appendfsync", "everysec").Result())
	equal(t, "with everysec", sorted(w.Warnings(ctx)), "Redis has appendfsync everysec, so a crash of its host can undo a claim or a revocation: set it to always")
	must(client.Do(ctx, "ACL", "SETUSER", "default", "-config").Result())
	equal(t, "with CONFIG withheld", strings.Count(sorted(w.Warnings(ctx)), "did not report"), 4)
}

// The user here is the one that the manual gives.
func TestNarrowRedisUserIsEnough(t *testing.T) {
	redis, ctx := startRedis(t), t.Context()
	command := []any{"ACL", "SETUSER", "gateway", "on", ">" + redis.password}
	for rule := range strings.FieldsSeq("~gbmcp:* +@hash +@stream +@transaction +@connection +eval +pttl +pexpire") {
		command = append(command, rule)
	}
	must(newFixture(t, redis.config()).store.(*redisStore).client.Do(ctx, command...).Result())
	w := newFixture(t, Config{RedisURL: "valkey://gateway:" + redis.password + "@" + redis.addr + "/1"})
	w.Record(Entry{RequestID: w.approved(askFor("a")).Digest})
	equal(t, "trail", sorted(w.trail("", 9)), "a")
	_, _, _, err := w.Spend(ctx, 1)
	for _, err := range []error{err, w.Check(ctx), w.sweep(ctx)} {
		wantErr(t, "as the narrow user", err, nil)
	}
}
