package tools

import (
	"slices"
	"sync"
	"time"
)

const (
	textCacheBytes = 12 << 20
	textCacheFor   = 2 * time.Minute
)

// textCache keeps redacted files while they are being paged through. Without
// it, each page of a large file would fetch and redact all of it again.
type textCache struct {
	mu    sync.Mutex
	texts []cachedText // the least recently paged first
	sweep *time.Timer
}

type cachedText struct {
	key  string
	file *fileText
}

func (t *textCache) get(key string) *fileText {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, text := range t.texts {
		if text.key == key {
			return text.file
		}
	}
	return nil
}

func (t *textCache) put(key string, file *fileText) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.texts = append(slices.DeleteFunc(t.texts, func(text cachedText) bool { return text.key == key }), cachedText{key, file})
	size := 0
	for i, text := range slices.Backward(t.texts) {
		if size += len(text.file.text); size > textCacheBytes && i < len(t.texts)-1 {
			t.texts = slices.Delete(t.texts, 0, i+1)
			break
		}
	}
	if t.sweep == nil {
		t.sweep = time.AfterFunc(textCacheFor, func() {
			t.mu.Lock()
			defer t.mu.Unlock()
			t.texts = nil
		})
	}
	t.sweep.Reset(textCacheFor)
}
