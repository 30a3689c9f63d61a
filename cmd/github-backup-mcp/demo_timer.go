package main

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"sync"
	"time"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/demo"
	"github-backup-mcp/upstream/sidecar"
)

// demoTimerInterval stands for the documented timer's minute.
const demoTimerInterval = 2 * time.Second

// startDemoTimer carries out the runs that are queued in the sidecar's stateDir.
// stop waits for a run in progress.
func startDemoTimer(worker *demo.Worker, stateDir string, log *slog.Logger) (stop func(), err error) {
	// Once now, so that the first request already finds that the queue is polled.
	if err := runQueued(worker, stateDir); err != nil {
		return nil, err
	}
	done := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(demoTimerInterval):
			}
			if err := runQueued(worker, stateDir); err != nil {
				log.Error("the demo's worker failed", "error", err)
			}
		}
	})
	return func() {
		close(done)
		running.Wait()
	}, nil
}

// runQueued claims the pending requests, and runs the worker once if there are any.
func runQueued(worker *demo.Worker, stateDir string) error {
	var lines bytes.Buffer
	claimed, err := sidecar.Claim(context.Background(), stateDir, &lines)
	if err != nil || claimed == 0 {
		return err
	}
	var forced []string
	for line := range bytes.Lines(lines.Bytes()) {
		var request openapi.RunRequest
		if err := json.Unmarshal(line, &request); err != nil {
			return err
		}
		if request.Force {
			forced = append(forced, request.TargetRepo)
		}
	}
	return worker.RunRequested(time.Now(), forced...)
}
