package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// No one GOGC suits the gateway. With a live heap of a few MiB, the default would
// run the collector during start-up, and then every few dozen calls. With a long
// history or many clients, it would double the memory.
const (
	gcHeadroom                 = 12 << 20
	minGCPercent, maxGCPercent = 40, 200
)

// tuneGC sets GOGC, now and after every collection, so that the heap may grow by about gcHeadroom.
func tuneGC(liveBytes uint64) {
	debug.SetGCPercent(int(min(max(100*gcHeadroom/max(liveBytes, 1), minGCPercent), maxGCPercent)))
	// Nothing refers to this object, so the next collection runs its cleanup.
	runtime.AddCleanup(new([32]byte), func(struct{}) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		tuneGC(live[0].Value.Uint64())
	}, struct{}{})
}
