//go:build unix

package archive

import (
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
	st "github-backup-mcp/upstream/sidecar/internal/sidecartest"
)

// wantRepos compares the pool, and the disk, with a list of archives' names.
func wantRepos(t *testing.T, p *scratchPool, want string) {
	t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	var names []string
	for _, repo := range p.repos {
		names = append(names, repo.archive.Name)
	}
	files, err := os.ReadDir(p.dir)
	st.Check(t, err)
	if got := strings.Join(names, " "); got != want || len(files) != len(names)+1 {
		t.Errorf("got %q in %v, want %q and the lock", got, files, want)
	}
}

func TestScratchGoesWhenIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newReader(t, st.Bundle)
		for range 2 { // the second time, it is unpacked anew
			for range 2 { // each use starts the wait again
				st.Check(t, s.Read(t.Context(), bundle, "README.md", func(openapi.ArchiveFile) {}))
				time.Sleep(2*time.Minute - time.Second)
				wantRepos(t, s.scratch, bundle.Name)
			}
			time.Sleep(2 * time.Second)
			wantRepos(t, s.scratch, "")
		}
	})
}

func TestScratchIsBoundedInNumber(t *testing.T) {
	p := newReader(t, "").scratch
	for name := range strings.FieldsSeq("a b c d a e") {
		repo, _, err := p.take(openapi.Archive{Name: name})
		st.Check(t, err)
		p.release(repo)
	}
	wantRepos(t, p, "c d a e")
	if _, filled, err := p.take(openapi.Archive{Name: "d", Version: "newer"}); filled || err != nil {
		t.Errorf("got %t, %v for a newer version; want an empty repository", filled, err)
	}
	wantRepos(t, p, "c a e d")
}

func TestScratchIsBoundedInSize(t *testing.T) {
	p := newReader(t, "").scratch
	big, _, err := p.take(openapi.Archive{Name: "big"})
	st.Check(t, err)
	big.archive.SizeBytes = maxScratchBytes // whatever this disk has free
	small := openapi.Archive{Name: "small", SizeBytes: 1}
	_, _, err = p.take(small)
	wantRefusal(t, err, refusal.Busy, "4 GiB")
	wantRepos(t, p, "big")

	p.release(big)
	_, _, err = p.take(small)
	st.Check(t, err)
	wantRepos(t, p, "small")
}
