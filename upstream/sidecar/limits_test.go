//go:build unix

package sidecar_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github-backup-mcp/openapi"
	st "github-backup-mcp/upstream/sidecar/internal/sidecartest"
)

// The limits that need large inputs are tested in package archive, scaled down.

func TestLargestFile(t *testing.T) {
	r := serve(t, "mkdir api; head -c 10485760 /dev/zero > api/most; (cat api/most; echo) > api/over\n"+st.Repo+
		"git -C api bundle create -q ../acme__api.bundle HEAD; tar -czf api.tar.gz api/most api/over")
	for _, name := range []string{"api.tar.gz", bundle} {
		r.file(t, name, "over").Refused(t, "too_large", "has 10485761 bytes and the limit is 10 MiB")
		// Validating so much is slow under the race detector.
		a, err := st.Try(r.Request(t, http.MethodGet, "/api/archives/"+name+"/file?path=most", ""))
		st.Check(t, err)
		equal(t, "zeros", strings.Count(string(st.OK[openapi.ArchiveFile](t, a).Content), "\x00"), openapi.MaxFileBytes)
	}
}

func TestUnpackedSizeIsRefusedFromTheHeader(t *testing.T) {
	r := serve(t, "dd if=/dev/null of=holes bs=1M seek=16385 2>/dev/null; tar --sparse -czf api.tar.gz holes")
	r.refusesAll(t, "api.tar.gz", "too_large", "more than 16 GiB")
}

func TestHugeBundleIsNotUnpacked(t *testing.T) {
	r := serve(t, st.Bundle)
	st.Check(t, os.Truncate(r.path(bundle), 2<<30+1))
	r.files(t, bundle, "").Refused(t, "too_large", "limit of 2 GiB")
	r.file(t, bundle, "README.md").Refused(t, "too_large", "limit of 2 GiB")
}

func TestManyRefs(t *testing.T) {
	r := serve(t, st.Bundle)
	first, rest, _ := strings.Cut(string(r.load(t, bundle)), "\n")
	ref := rest[:40] + " refs/tags/" + strings.Repeat("v", 200) + "\n"

	r.save(t, bundle, []byte(first+"\n"+strings.Repeat(ref, 1000)+rest))
	v := st.OK[openapi.Verification](t, r.verify(t, bundle))
	equal(t, "refs sent and counted", [2]int{len(v.Refs), v.TotalRefs}, [2]int{1000, 1002})

	r.save(t, bundle, []byte(first+"\n"+strings.Repeat(ref, 16<<20/len(ref)+1)+rest))
	r.verify(t, bundle).Refused(t, "too_large", "16 MiB of refs")
}

func TestPathOverTheLimitInABundle(t *testing.T) {
	r := serve(t, st.Repo+`cd api
		tree=$(printf '100644 blob %s\t%0140000d\n' $(git rev-parse HEAD:README.md) 0 | git mktree)
		git branch long $(git commit-tree -m long $tree); git bundle create -q ../acme__api.bundle long`)
	r.files(t, bundle, "").Refused(t, "too_large", "128 KiB")
}

// begin starts to verify an archive. Its result is the error, or else the body.
func (r *rig) begin(ctx context.Context, t *testing.T, name string) <-chan error {
	t.Helper()
	req := r.Request(t, http.MethodGet, "/api/archives/"+name+"/verify", "").WithContext(ctx)
	done := make(chan error, 1)
	go func() {
		a, err := st.Try(req)
		if err == nil {
			err = errors.New(string(a.Body))
		}
		done <- err
	}()
	return done
}

func TestJobsAreLimitedAndEndWithTheirCallers(t *testing.T) {
	r := serve(t, st.Tar+st.Bundle+"for i in 0 1 2 3; do cp acme__api.bundle $i.bundle; done")
	st.OK[openapi.ArchiveFiles](t, r.files(t, "api.tar.gz", ""))
	git := st.StallGit(t, "index-pack", true)
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	for i := range 4 {
		r.begin(ctx, t, fmt.Sprint(i, ".bundle"))
		git.Started(t)
	}

	busy := r.verify(t, "api.tar.gz")
	busy.Refused(t, "rate_limited", "4 archive jobs")
	equal(t, "Retry-After", busy.Header.Get("Retry-After"), "5")
	equal(t, "a second listing, which is no job", paths(t, r.files(t, "api.tar.gz", "limit=1")), "README.md")

	leave()
	git.Ended(t)
	st.Await(t, "the jobs to give up their places and scratch repositories", func() bool {
		return len(st.ScratchRepos(t, r.config.StateDir)) == 0 && r.verify(t, "api.tar.gz").Status == http.StatusOK
	})
}

func TestCloseStopsWorkAndLeavesNothing(t *testing.T) {
	r := serve(t, st.Bundle+"cp acme__api.bundle idle.bundle")
	st.OK[openapi.Verification](t, r.verify(t, "idle.bundle"))
	git := st.StallGit(t, "index-pack", true)
	done := r.begin(t.Context(), t, bundle)
	git.Started(t)
	equal(t, "scratch repositories", len(st.ScratchRepos(t, r.config.StateDir)), 2)

	st.Check(t, r.server.Close())
	git.Ended(t)
	if err := <-done; !strings.Contains(err.Error(), "shutting down") {
		t.Errorf("the caller got %v, want to hear of the shutdown", err)
	}
	equal(t, "left behind", st.Sh(t, r.config.StateDir, "ls -A scratch"), "")
	r.verify(t, bundle).Refused(t, "timeout", "shutting down")
}

func TestStartRemovesNothingOfOthers(t *testing.T) {
	r := serve(t, st.Bundle)
	st.OK[openapi.Verification](t, r.verify(t, bundle))
	st.Sh(t, r.config.StateDir, "mkdir scratch/thesis; touch scratch/thesis/draft")
	start(t, r.config)
	equal(t, "the owner's files", st.Sh(t, r.config.StateDir, "ls scratch/thesis"), "draft\n")
	equal(t, "the first sidecar's repositories", len(st.ScratchRepos(t, r.config.StateDir)), 1)
}
