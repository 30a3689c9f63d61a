//go:build unix

package archive

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
	st "github-backup-mcp/upstream/sidecar/internal/sidecartest"
	"github-backup-mcp/upstream/sidecar/internal/store"
)

// Package sidecar tests the routes. Here is what needs smaller limits or a fake clock.

var (
	tarball = Target{Name: "api.tar.gz"}
	bundle  = Target{Name: "acme__api.bundle"}
)

func newReader(t testing.TB, script string) *Reader {
	t.Helper()
	dir := t.TempDir()
	st.Sh(t, dir, script)
	st.Settle(t, dir)
	repo, err := store.Open(dir, t.TempDir())
	st.Check(t, err)
	s, err := NewReader(Folder(dir), repo, filepath.Join(t.TempDir(), "scratch"))
	st.Check(t, err)
	t.Cleanup(func() { st.Check(t, s.Close()) })
	return s
}

func (s *Reader) path(t Target) string { return filepath.Join(string(s.Folder), t.Name) }

func wantRefusal(t *testing.T, err error, code refusal.Code, phrase string) {
	t.Helper()
	if got := refusal.From(err); err == nil || got.Code != code || !strings.Contains(got.Message, phrase) {
		t.Errorf("got %v, want %s saying %q", err, code.Name, phrase)
	}
}

func TestLimitsOfATar(t *testing.T) {
	s := newReader(t, st.Tar) // four entries in 10240 bytes
	s.limits.entries, s.limits.unpackedBytes = 4, 10240
	exact := s.limits
	for phrase, lower := range map[string]func(){
		"more than 3 entries": func() { s.limits.entries-- },
		"unpacks to more":     func() { s.limits.unpackedBytes-- },
	} {
		s.limits = exact
		_, err := s.Verify(t.Context(), tarball, nil, false)
		st.Check(t, err)
		lower()
		_, err = s.Verify(t.Context(), tarball, nil, false)
		wantRefusal(t, err, refusal.TooLarge, phrase)
		_, err = s.Files(t.Context(), tarball, "", 0, 1)
		wantRefusal(t, err, refusal.TooLarge, phrase)
	}
}

func TestLimitsOfAnIndex(t *testing.T) {
	s := newReader(t, st.Tar+st.Bundle)
	s.limits.indexBytes = 100
	for _, target := range []Target{tarball, bundle} {
		_, err := s.Files(t.Context(), target, "", 0, 1)
		wantRefusal(t, err, refusal.TooLarge, "too many entries to list")
		_, err = s.Verify(t.Context(), target, nil, false)
		st.Check(t, err)
	}
	s.limits.indexBytes, s.limits.entries = 1<<20, 2
	_, err := s.Files(t.Context(), bundle, "", 0, 1)
	wantRefusal(t, err, refusal.TooLarge, "the limit is 2")
}

func TestIndexCacheKeepsThoseUsedLast(t *testing.T) {
	c := &indexCache{maxBytes: 1000}
	named := func(i int) indexKey { return indexKey{name: fmt.Sprint(i)} }
	for i := range 3 {
		c.put(&index{key: named(i), bytes: 400})
		c.get(named(0))
	}
	if c.get(named(0)) == nil || c.get(named(1)) != nil || c.get(named(2)) == nil {
		t.Error("want 0 and 2 kept, and 1 gone")
	}
	for i := range 2 * maxIndexes {
		c.put(&index{key: named(i)})
	}
	if len(c.kept) != maxIndexes {
		t.Errorf("kept %d, want %d", len(c.kept), maxIndexes)
	}
}

func TestBundleOverTheLimitIsCheckedInPart(t *testing.T) {
	s := newReader(t, st.Bundle)
	s.limits.bundleBytes = 100
	v, err := s.Verify(t.Context(), bundle, nil, false)
	st.Check(t, err)
	if v.PackVerified || len(v.NotChecked) != 1 || !strings.Contains(v.NotChecked[0], "not unpacked") || len(v.Refs) != 2 || len(s.scratch.repos) != 0 {
		t.Errorf("got %+v, want the refs and what was not checked", v)
	}
	st.Check(t, os.Truncate(s.path(bundle), v.Archive.SizeBytes-1))
	st.Settle(t, string(s.Folder))
	_, err = s.Verify(t.Context(), bundle, nil, false)
	wantRefusal(t, err, refusal.Damaged, "cut short")
}

func TestSlowGitIsKilled(t *testing.T) {
	s := newReader(t, st.Bundle)
	_, err := s.Files(t.Context(), bundle, "", 0, 1)
	st.Check(t, err)
	st.WrapGit(t, "cat-file", "sleep 120")
	s.limits.gitTime = 50 * time.Millisecond
	wantRefusal(t, s.Read(t.Context(), bundle, "README.md", nil), refusal.Timeout, "git took longer than 50ms")
}

func TestRotAfterIndexingYieldsNothing(t *testing.T) {
	s := newReader(t, st.Tar)
	// Without compression, a changed byte changes nothing but the content.
	var stored bytes.Buffer
	zip, err := gzip.NewWriterLevel(&stored, gzip.NoCompression)
	st.Check(t, err)
	_, err = io.WriteString(zip, st.Sh(t, string(s.Folder), "gzip -d <api.tar.gz; head -c 200000 /dev/zero"))
	st.Check(t, errors.Join(err, zip.Close(), os.WriteFile(s.path(tarball), stored.Bytes(), 0o600)))
	_, err = s.Files(t.Context(), tarball, "", 0, 1)
	st.Check(t, err)

	st.Check(t, os.WriteFile(s.path(tarball), bytes.Replace(stored.Bytes(), []byte("hello"), []byte("jello"), 1), 0o600))
	st.Settle(t, string(s.Folder))
	archives, err := s.List()
	st.Check(t, err)
	s.indexes.kept[0].key.version = archives[0].Version // rot leaves the version as it was

	err = s.Read(t.Context(), tarball, "README.md", func(f openapi.ArchiveFile) { t.Errorf("sent %q", f.Content) })
	wantRefusal(t, err, refusal.Damaged, "checksum")
	_, err = s.Files(t.Context(), tarball, "", 0, 1)
	wantRefusal(t, err, refusal.Damaged, "checksum")
}

func TestFreshDamageIsWatchedBeforeItIsNamed(t *testing.T) {
	for _, c := range []struct {
		grows bool
		want  refusal.Code
	}{{true, refusal.Changing}, {false, refusal.Damaged}} {
		synctest.Test(t, func(t *testing.T) {
			s := newReader(t, st.Tar)
			st.Check(t, errors.Join(os.Truncate(s.path(tarball), 50), os.Chtimes(s.path(tarball), time.Now(), time.Now())))
			if c.grows {
				time.AfterFunc(settleTime/2, func() { st.Check(t, os.Truncate(s.path(tarball), 60)) })
			}
			_, err := s.Verify(t.Context(), tarball, nil, false)
			wantRefusal(t, err, c.want, tarball.Name)
		})
	}
}

func TestReadingStopsWithTheCaller(t *testing.T) {
	s := newReader(t, "mkdir api")
	st.Check(t, os.WriteFile(filepath.Join(string(s.Folder), "api/noise"), st.Noise(4*bufferBytes), 0o600))
	st.Sh(t, string(s.Folder), "tar -czf api.tar.gz api")
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	var read bytes.Buffer
	err := s.job(ctx, tarball, func(ctx context.Context, f *file) error {
		return f.stream(ctx, func(data io.Reader) error {
			_, err := s.walkTar(ctx, f, io.TeeReader(data, &read), func(m *member) error {
				if m.kind == kindFile {
					leave()
				}
				return nil
			})
			return err
		})
	}, nil)
	if !errors.Is(err, context.Canceled) || read.Len() > bufferBytes {
		t.Errorf("got %v after %d bytes, want a cancellation after one read", err, read.Len())
	}
}

func TestJobEndsAtItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		err := newReader(t, st.Tar).job(t.Context(), tarball, func(ctx context.Context, _ *file) error {
			<-ctx.Done()
			return ctx.Err()
		}, nil)
		wantRefusal(t, err, refusal.Timeout, "longer than 10m")
	})
}

func TestJobsOnOneBundleUnpackItOnce(t *testing.T) {
	s, tally := newReader(t, st.Bundle), t.TempDir()
	st.WrapGit(t, "index-pack", "echo >> "+tally+"/runs")
	var group errgroup.Group
	for range maxJobs {
		group.Go(func() error { return s.Read(t.Context(), bundle, "README.md", func(openapi.ArchiveFile) {}) })
	}
	st.Check(t, group.Wait())
	if runs := len(st.Sh(t, tally, "cat runs")); runs != 1 {
		t.Errorf("unpacked %d times, want once", runs)
	}
}

func TestLargeReadsWaitForMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newReader(t, fmt.Sprint("mkdir api; head -c ", openapi.MaxFileBytes, " /dev/zero > api/large; tar -czf api.tar.gz api; rm -r api"))
		sending, sent := make(chan int, maxJobs), make(chan struct{})
		var group errgroup.Group
		for range maxJobs {
			group.Go(func() error {
				return s.Read(t.Context(), tarball, "large", func(f openapi.ArchiveFile) {
					sending <- len(f.Content)
					<-sent
				})
			})
		}
		synctest.Wait()
		if len(sending) != 2 {
			t.Errorf("%d files of the largest size are in memory, want 2", len(sending))
		}
		close(sent)
		st.Check(t, group.Wait())
		if len(sending) != maxJobs {
			t.Errorf("%d files were sent, want %d", len(sending), maxJobs)
		}
	})
}

// Whatever a tar holds, each path that is listed can be asked for and read.
func FuzzTar(f *testing.F) {
	s := newReader(f, "")
	s.limits.unpackedBytes = 1 << 20
	for _, format := range []string{"gnu", "pax"} {
		f.Add([]byte(st.Sh(f, f.TempDir(), `mkdir -p api/src; echo a > api/src/a; ln api/src/a api/b; ln -s b 'api/c\d'; tar -b1 -c --format=`+format+" api")))
	}
	f.Fuzz(func(t *testing.T, plain []byte) {
		var packed bytes.Buffer
		zip, _ := gzip.NewWriterLevel(&packed, gzip.HuffmanOnly) // the level is valid
		_, err := zip.Write(plain)
		st.Check(t, errors.Join(err, zip.Close(), os.WriteFile(s.path(tarball), packed.Bytes(), 0o600)))
		st.Settle(t, string(s.Folder))
		page, err := s.Files(t.Context(), tarball, "", 0, 20)
		if code := refusal.From(err).Code; err != nil && code != refusal.Damaged && code != refusal.TooLarge {
			t.Fatal(err)
		}
		for _, e := range page.Files {
			if clean, err := openapi.CleanFilePath(e.Path); clean != e.Path && len(e.Path) <= 4096 {
				t.Fatalf("%q is listed, but cleans to %q, %v", e.Path, clean, err)
			}
			st.Check(t, s.Read(t.Context(), tarball, e.Path, func(got openapi.ArchiveFile) {
				if int64(len(got.Content)) != got.Entry.SizeBytes {
					t.Errorf("got %d bytes of %+v", len(got.Content), got.Entry)
				}
			}))
		}
	})
}
