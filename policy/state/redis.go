package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"
)

const (
	keyPrefix    = "gbmcp:"
	auditKey     = keyPrefix + "audit"
	budgetKey    = keyPrefix + "budget"
	redisTimeout = 2 * time.Second
	spendTimeout = 500 * time.Millisecond // reads wait for it
	scanBatch    = 256
)

// A redisStore keeps a hash for each table and a stream for the log. None of
// them has a time to live, so no volatile-* eviction policy can take them.
type redisStore struct {
	client *redis.Client
}

func newRedisStore(url string) (*redisStore, error) {
	opt, err := redis.ParseURL(url)
	if err != nil || strings.Contains(url, "#") {
		// The parser's own message may quote the password, and a bare # in one
		// would make its start pass for the address.
		return nil, errors.New("the Redis URL must read redis://[USER:PASSWORD@]HOST[:PORT][/DB], or rediss:// for TLS, with the password percent-encoded")
	}
	logging.Disable() // it would print to stderr what we get as errors anyway
	opt.DialTimeout = cmp.Or(opt.DialTimeout, redisTimeout)
	opt.ReadTimeout = cmp.Or(opt.ReadTimeout, redisTimeout)
	opt.PoolTimeout = cmp.Or(opt.PoolTimeout, redisTimeout)
	opt.ContextTimeoutEnabled = true
	opt.MaxRetries, opt.DialerRetries = -1, 1 // only swap knows how to try again safely
	opt.DisableIdentity = true
	opt.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return &redisStore{redis.NewClient(opt)}, nil
}

func (r *redisStore) get(ctx context.Context, table string, k key) ([]byte, error) {
	value, err := r.client.HGet(ctx, keyPrefix+table, string(k)).Bytes()
	if errors.Is(err, redis.Nil) {
		return nil, nil
	}
	return value, err
}

func (r *redisStore) keys(ctx context.Context, table string) ([]key, error) {
	fields, err := r.client.HKeys(ctx, keyPrefix+table).Result()
	keys := make([]key, len(fields))
	for i, field := range fields {
		keys[i] = key(field)
	}
	return keys, err
}

// Every value is unique, so finding next in place means that an earlier try of
// this very swap went through.
const swapScript = `
local field, prev, next = ARGV[1], ARGV[2], ARGV[3]
local current = redis.call('HGET', KEYS[1], field) or ''
if current == next then return 1 end
if current ~= prev then return 0 end
if next == '' then redis.call('HDEL', KEYS[1], field) else redis.call('HSET', KEYS[1], field, next) end
return 1`

func (r *redisStore) swap(ctx context.Context, table string, k key, prev, next []byte) (bool, error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	// Once it is sent we want the answer, even if the caller has left or the
	// first reply is lost: a claim that nobody knows of wastes an approval.
	try := func() (bool, error) {
		return r.client.Eval(context.WithoutCancel(ctx), swapScript, []string{keyPrefix + table}, string(k), prev, next).Bool()
	}
	if swapped, err := try(); err == nil {
		return swapped, nil
	}
	return try()
}

func (r *redisStore) appendLog(ctx context.Context, _ time.Time, lines [][]byte, _ bool) error {
	_, err := r.client.TxPipelined(ctx, func(tx redis.Pipeliner) error {
		for _, line := range lines {
			tx.XAdd(ctx, &redis.XAddArgs{Stream: auditKey, Values: []any{"entry", line}})
		}
		return nil
	})
	return err
}

func (r *redisStore) scanLog(ctx context.Context, before string, visit func(string, []byte) bool) error {
	end := "+"
	if before != "" {
		left, right, _ := strings.Cut(before, "-")
		millis, _ := strconv.ParseUint(left, 10, 63)
		if _, err := strconv.ParseUint(right, 10, 63); err != nil || millis == 0 {
			return ErrBadPosition
		}
		end = "(" + before
	}
	for {
		batch, err := r.client.XRevRangeN(ctx, auditKey, end, "-", scanBatch).Result()
		for _, message := range batch {
			line, _ := message.Values["entry"].(string)
			if !visit(message.ID, []byte(line)) {
				return nil
			}
			end = "(" + message.ID
		}
		if len(batch) < scanBatch {
			return err
		}
	}
}

func (r *redisStore) trimLog(ctx context.Context, olderThan time.Time) error {
	return r.client.XTrimMinID(ctx, auditKey, strconv.FormatInt(max(olderThan.UnixMilli(), 0), 10)).Err()
}

// check deletes what never exists: unlike PING, that fails on a read-only replica.
func (r *redisStore) check(ctx context.Context) error {
	return r.client.HDel(ctx, keyPrefix+"check", "check").Err()
}

func (r *redisStore) close() error { return r.client.Close() }

// Shared reports whether state is kept in Redis, and so whether Spend works.
func (s *State) Shared() bool {
	_, shared := s.store.(*redisStore)
	return shared
}

// The window opens with its first request and runs on Redis's clock alone.
const spendScript = `
local used, granted = redis.call('HINCRBY', KEYS[1], 'used', 0), 0
if redis.call('PTTL', KEYS[1]) < 0 then redis.call('PEXPIRE', KEYS[1], 60000) end
if used < tonumber(ARGV[1]) then used, granted = redis.call('HINCRBY', KEYS[1], 'used', 1), 1 end
return {granted, used, redis.call('PTTL', KEYS[1])}`

// Spend takes one request from the one-minute window that replicas share, if
// fewer than ceiling are taken. It returns how many are, and the time left.
func (s *State) Spend(ctx context.Context, ceiling int) (granted bool, used int, resetIn time.Duration, err error) {
	r, shared := s.store.(*redisStore)
	if !shared {
		return false, 0, 0, errors.New("a shared request budget needs Redis")
	}
	ctx, cancel := context.WithTimeout(ctx, spendTimeout)
	defer cancel()
	reply, err := r.client.Eval(ctx, spendScript, []string{budgetKey}, ceiling).Int64Slice()
	if err != nil {
		return false, 0, 0, unavailable(err)
	}
	return reply[0] == 1, int(reply[1]), time.Duration(reply[2]) * time.Millisecond, nil
}

// Warnings names the settings of Redis under which an approved write could run
// twice, or state could vanish. A directory has none.
func (s *State) Warnings(ctx context.Context) []string {
	r, shared := s.store.(*redisStore)
	if !shared {
		return nil
	}
	var warnings []string
	for _, want := range []struct{ name, value, risk string }{
		{"appendonly", "yes", "a crash of Redis can undo a claim or a revocation"},
		{"appendfsync", "always", "a crash of its host can undo a claim or a revocation"},
		{"maxmemory-policy", "noeviction", "Redis may discard state when memory is short"},
	} {
		settings, err := r.client.ConfigGet(ctx, want.name).Result()
		if got := settings[want.name]; err != nil || got == "" {
			warnings = append(warnings, fmt.Sprintf("Redis does not tell its %s: make sure that it is %s", want.name, want.value))
		} else if got != want.value {
			warnings = append(warnings, fmt.Sprintf("Redis has %s %s, so %s: set it to %s", want.name, got, want.risk, want.value))
		}
	}
	return warnings
}
