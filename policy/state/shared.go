package state

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	budgetKey    = keyPrefix + "budget"
	spendTimeout = 500 * time.Millisecond // reads wait for it
)

// Shared reports whether state is kept in Redis, and so whether Spend works.
func (s *State) Shared() bool {
	_, shared := s.store.(*redisStore)
	return shared
}

// The one-minute window starts at its first request, and only Redis's clock times it.
const spendScript = `
local used, granted = redis.call('HINCRBY', KEYS[1], 'used', 0), 0
if redis.call('PTTL', KEYS[1]) < 0 then redis.call('PEXPIRE', KEYS[1], 60000) end
if used < tonumber(ARGV[1]) then used, granted = redis.call('HINCRBY', KEYS[1], 'used', 1), 1 end
return {granted, used, redis.call('PTTL', KEYS[1])}`

// Spend takes one request from the one-minute window that replicas share, if
// fewer than ceiling are taken. It returns the number used and the time left.
func (s *State) Spend(ctx context.Context, ceiling int) (granted bool, used int, resetIn time.Duration, err error) {
	r, shared := s.store.(*redisStore)
	if !shared {
		return false, 0, 0, errors.New("a shared request budget needs Redis")
	}
	ctx, cancel := context.WithTimeout(ctx, spendTimeout)
	defer cancel()
	reply, err := withBreaker(ctx, r, func() ([]int64, error) {
		return r.client.Eval(ctx, spendScript, []string{budgetKey}, ceiling).Int64Slice()
	})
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
		{"no-appendfsync-on-rewrite", "no", "a crash of its host during a rewrite can undo a claim or a revocation"},
		{"maxmemory-policy", "noeviction", "Redis may discard state when memory is short"},
	} {
		settings, err := r.client.ConfigGet(ctx, want.name).Result()
		_, refused := errors.AsType[redis.Error](err)
		switch got := settings[want.name]; {
		case err != nil && !refused:
			return append(warnings, fmt.Sprintf("the settings of Redis could not be read: %v", err))
		case got == "":
			warnings = append(warnings, fmt.Sprintf("Redis did not report its setting %s: make sure that it is %s", want.name, want.value))
		case got != want.value && !strings.HasPrefix(got, "volatile-"): // those evict only what has a time to live
			warnings = append(warnings, fmt.Sprintf("Redis has %s %s, so %s: set it to %s", want.name, got, want.risk, want.value))
		}
	}
	return warnings
}
