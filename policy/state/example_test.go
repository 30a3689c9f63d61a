package state_test

import (
	"context"
	"fmt"
	"os"
	"time"

	"github-backup-mcp/policy"
	"github-backup-mcp/policy/state"
)

// An approval can be claimed only once, so its write is sent at most once.
func Example() {
	ctx := context.Background()
	dir := must(os.MkdirTemp("", "state"))
	defer os.RemoveAll(dir)
	store := must(state.Open(state.Config{Dir: dir}))
	defer store.Close()

	approval, _, err := store.Request(ctx, state.Ask{
		Caller: "token:bot", Tool: "trigger_backup_run", Digest: "digest of the arguments",
		Mode: policy.Approve, Preview: "Back up all repositories", TTL: 10 * time.Minute,
	})
	if err != nil {
		panic(err)
	}
	alice := policy.Caller{ID: "token:alice", Role: policy.Approver}
	fmt.Println(must(store.Decide(ctx, approval.ID, alice, true, "")).Status)

	deadline := time.Now().Add(time.Minute)
	fmt.Println("first claim:", must(store.Claim(ctx, approval.ID, deadline)))
	fmt.Println("second claim:", must(store.Claim(ctx, approval.ID, deadline)))
	// Output:
	// approved
	// first claim: true
	// second claim: false
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
