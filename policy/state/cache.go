package state

import "context"

// cacheTable holds bytes that can be read again from their source. It has no
// format of its own, so a value is replaced whatever release wrote it.
const cacheTable = "cache"

// Cached returns what SetCached last stored under the name, or nil.
func (s *State) Cached(ctx context.Context, name string) ([]byte, error) {
	data, err := s.store.get(ctx, cacheTable, keyOf(name))
	return data, unavailable(err)
}

// SetCached stores data under the name. If another process does so at the same moment, one of them wins.
func (s *State) SetCached(ctx context.Context, name string, data []byte) error {
	old, err := s.store.get(ctx, cacheTable, keyOf(name))
	if err == nil {
		_, err = s.store.compareAndSwap(ctx, cacheTable, keyOf(name), old, data)
	}
	return unavailable(err)
}
