//go:build unix

package archive

import (
	"context"
	"testing"
	"testing/synctest"

	"golang.org/x/sync/errgroup"

	st "github-backup-mcp/upstream/sidecar/internal/sidecartest"
)

func TestCallersOfOneArchiveDoNotBlockOthers(t *testing.T) {
	for _, stalled := range []string{"work", "delivery"} {
		t.Run(stalled, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newReader(t, st.Tar+"cp api.tar.gz other.tar.gz")
				resume := make(chan struct{})
				stall := func(step string) {
					if step == stalled {
						<-resume
					}
				}
				var group errgroup.Group
				for range maxJobs {
					group.Go(func() error {
						return r.job(t.Context(), tarball, func(context.Context, *file) error {
							stall("work")
							return nil
						}, func() { stall("delivery") })
					})
				}
				synctest.Wait()
				_, err := r.Verify(t.Context(), Target{Name: "other.tar.gz"}, nil, false)
				close(resume)
				st.Check(t, group.Wait())
				st.Check(t, err)
			})
		})
	}
}

func TestOneLargeIndexIsBuiltAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReader(t, st.Tar+"mkdir small; tar -czf small.tar.gz small")
		r.limits.smallIndexBytes = 100
		st.Check(t, r.largeIndex.Acquire(t.Context(), 1))
		listed := make(chan error, maxJobs)
		for range maxJobs {
			go func() {
				_, err := r.Files(t.Context(), tarball, "", 0, 1)
				listed <- err
			}()
		}
		synctest.Wait()
		_, err := r.Files(t.Context(), Target{Name: "small.tar.gz"}, "", 0, 1)
		if err != nil || len(listed) > 0 {
			t.Errorf("the small listing gave %v, and %d large ones ended; want only the small one made", err, len(listed))
		}
		r.largeIndex.Release(1)
		for range maxJobs {
			st.Check(t, <-listed)
		}
	})
}

func TestALargeRestoreWaitsForALargeIndex(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReader(t, "")
		st.Check(t, r.largeIndex.Acquire(t.Context(), 1))
		grow, release := r.ShareMemory(t.Context())
		st.Check(t, grow(r.limits.smallIndexBytes))
		grown := make(chan error, 1)
		go func() { grown <- grow(r.limits.smallIndexBytes + 1) }()
		if synctest.Wait(); len(grown) > 0 {
			t.Error("the restore grew beside a large index")
		}
		r.largeIndex.Release(1)
		st.Check(t, <-grown)
		release()
		if !r.largeIndex.TryAcquire(1) {
			t.Error("the restore kept the memory")
		}
	})
}
