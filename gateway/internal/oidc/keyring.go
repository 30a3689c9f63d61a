package oidc

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
)

const (
	freshFor = 5 * time.Minute // older keys are read again, in the background
	trustFor = time.Hour       // older keys verify nothing: one may have been withdrawn

	// Anyone can send a token with an unknown key id, so reads are rationed.
	readEvery = 5 * time.Second
	readBurst = 3
)

// keyring holds the provider's keys, and follows their rotation.
type keyring struct {
	provider *provider
	log      *slog.Logger
	ration   *rate.Limiter
	flight   singleflight.Group
	held     atomic.Pointer[keySet]
}

type keySet struct {
	keys   []key
	readAt time.Time
	err    error // of the last attempt to read them again
}

func newKeyring(p *provider, log *slog.Logger) *keyring {
	k := &keyring{provider: p, log: log, ration: rate.NewLimiter(rate.Every(readEvery), readBurst)}
	k.held.Store(new(keySet))
	return k
}

// find returns the keys that may have signed a token with this header. None
// and no error means that the provider has no such key.
func (k *keyring) find(ctx context.Context, id, algorithm string) ([]jwt.VerificationKey, error) {
	held := k.held.Load()
	if found := held.find(id, algorithm); len(found) > 0 {
		if time.Since(held.readAt) > freshFor {
			k.refresh()
		}
		return found, nil
	}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-k.refresh():
		held = k.held.Load()
		return held.find(id, algorithm), held.err
	}
}

func (s *keySet) find(id, algorithm string) (found []jwt.VerificationKey) {
	if time.Since(s.readAt) > trustFor {
		return nil
	}
	for _, k := range s.keys {
		if (id == "" || id == k.id) && (k.algorithm == "" || k.algorithm == algorithm) {
			found = append(found, k.public)
		}
	}
	return found
}

// refresh reads the keys again if the ration allows. All who wait share the
// one read, so it runs under no caller's context.
func (k *keyring) refresh() <-chan singleflight.Result {
	return k.flight.DoChan("", func() (any, error) {
		if !k.ration.Allow() {
			return nil, nil
		}
		keys, err := k.provider.keys(context.Background())
		next := keySet{keys, time.Now(), err}
		if old := k.held.Load(); err != nil {
			k.log.Warn("the identity provider's keys could not be read", "error", err)
			next.keys, next.readAt = old.keys, old.readAt
		}
		k.held.Store(&next)
		return nil, nil
	})
}
