package upstream_test

import (
	"context"
	"fmt"
	"net/http/httptest"
	"time"

	"github-backup-mcp/upstream"
	"github-backup-mcp/upstream/demo"
)

func Example() {
	// A stand-in takes the place of a real Backend.
	backend := httptest.NewServer(demo.New(demo.Sample(time.Now(), nil), demo.Options{}).Backend())
	defer backend.Close()

	clients, err := upstream.New(upstream.Config{BackendURL: backend.URL, CacheTTL: 5 * time.Second, MaxStale: 10 * time.Minute})
	if err != nil {
		fmt.Println(err)
		return
	}

	// The Call names the caller, and learns how fresh the answers are.
	call := &upstream.Call{Caller: "example"}
	ctx := upstream.WithCall(context.Background(), call)
	detail, err := clients.Backend.Run(ctx, 1)
	if err != nil {
		fmt.Println(err)
		return
	}
	_, stale := call.Freshness()
	fmt.Println("run", detail.Run.ID, "is", detail.Run.Status, "- stale:", stale != nil)

	_, err = clients.Backend.Run(ctx, 9999)
	fmt.Println(upstream.CodeOf(err))
	// Output:
	// run 1 is completed - stale: false
	// not_found
}
