//go:build unix

package sidecar_test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"testing"
	"time"

	"github-backup-mcp/openapi"
	st "github-backup-mcp/upstream/sidecar/internal/sidecartest"
)

func flip(data []byte, at int) []byte {
	data = bytes.Clone(data)
	data[at] ^= 1 << (at % 8)
	return data
}

func TestDamagedTar(t *testing.T) {
	r := serve(t, st.Tar+"mv api.tar.gz good; gzip -d <good >plain")
	for script, want := range map[string]string{
		":":                                     "the file is empty",
		"head -c 100 good":                      "cut short",
		"cat good; printf hello":                "trailing bytes",
		"cat good; printf x":                    "trailing bytes",
		"cat good; head -c 100 /dev/zero; echo": "trailing bytes",
		"gzip </dev/null":                       "holds no files",
		"cat plain":                             "not a gzip file",
		"cat good; echo some more text":         "other data follows",
		"cat good good":                         "data follows its end",
		"seq 1000 | gzip":                       "a tar header is invalid",
		"(echo; tail -c +2 plain) | gzip":       "a tar header is invalid",
		"tar -czf - --files-from=/dev/null":     "holds no files",
		"head -c -8 good; printf 12345678":      "gzip trailer",
	} {
		t.Run(script, func(t *testing.T) {
			r.sh(t, "("+script+") > api.tar.gz")
			r.refusesAll(t, "api.tar.gz", "integrity_failed", want)
		})
	}
}

func TestLargeTarWithDamageAtItsEnd(t *testing.T) {
	r := serve(t, st.Tar)
	r.save(t, "noise", st.Noise(5<<20)) // large enough to be read ahead
	r.sh(t, "mkdir -p api; mv noise api; tar --format=ustar -cf plain api/noise; gzip -1 <plain >good; rm -r api")
	for script, want := range map[string]string{
		"head -c -100 good":                              "cut short",
		"cat good; printf hello":                         "trailing bytes",
		"head -c -8 good; printf 12345678":               "gzip trailer",
		"head -c $((5*1024*1024 + 512)) plain | gzip -1": "end marker",
	} {
		r.sh(t, "("+script+") > api.tar.gz")
		r.Get(t, "/api/archives/api.tar.gz/verify").Refused(t, "integrity_failed", want)
	}
	r.sh(t, "cp good api.tar.gz")
	equal(t, "files", st.OK[openapi.ArchiveFiles](t, r.Get(t, "/api/archives/api.tar.gz/files")).TotalFiles, 1)
}

func TestEveryCutAndFlipOfATar(t *testing.T) {
	r := serve(t, st.Tar)
	good := r.load(t, "api.tar.gz")
	plain := st.Sh(t, r.config.ArchiveDir, "gzip -d <api.tar.gz")
	for at := range good {
		r.save(t, "api.tar.gz", good[:at])
		r.verify(t, "api.tar.gz").Refused(t, "integrity_failed", "damaged")

		r.save(t, "api.tar.gz", flip(good, at))
		if a := r.verify(t, "api.tar.gz"); a.Status != http.StatusOK {
			a.Refused(t, "integrity_failed", "damaged")
		} else if at >= 10 && st.Sh(t, r.config.ArchiveDir, "gzip -d <api.tar.gz") != plain {
			// A few bits mean nothing, such as those of the header's time.
			t.Errorf("a flip in byte %d changed the content, yet passed", at)
		}
	}
}

func TestChecksumFile(t *testing.T) {
	r := serve(t, st.Tar+st.Bundle+"touch other")
	for _, name := range []string{"api.tar.gz", "acme__api.bundle"} {
		record := func(script string) st.Answer {
			r.sh(t, fmt.Sprintf("f=%s; rm -rf $f.sha256; (%s) > $f.sha256", name, script))
			return r.verify(t, name)
		}
		sum := r.sh(t, "sha256sum "+name)[:64]
		for _, script := range []string{
			"sha256sum $f",
			"sha256sum -b $PWD/$f",
			"sha256sum --tag other $f",
			"sha256sum <$f",
			"sha256sum ./$f other",
			"sha256sum $f | cut -c-64 | tr a-f A-F",
			`printf '\357\273\277%s\r\n' "$(sha256sum $f)"`,
			`printf '\377\376'; sha256sum $f | tr -d '\n' | sed 's/./&\x00/g'`,
			`ln -f $f 'a\b'; sha256sum 'a\b'`,
		} {
			equal(t, script, st.OK[openapi.Verification](t, record(script)).ExpectedSHA256, sum)
		}
		record("sha256sum other").Refused(t, "integrity_failed", "checksum mismatch: "+name+" has the SHA-256 "+sum)
		st.Check(t, os.Chtimes(r.path(name+".sha256"), time.Time{}, time.Now().Add(-24*time.Hour)))
		r.verify(t, name).Refused(t, "integrity_failed", "the checksum step has not run")
		for _, script := range []string{":", "md5sum $f", "sha256sum other other"} {
			record(script).Refused(t, "integrity_failed", "holds no SHA-256")
		}
		r.sh(t, "ln -sf ../elsewhere "+name+".sha256")
		r.verify(t, name).Refused(t, "not_configured", "make it a regular file")
	}
}

// The worker deletes the archive, clones, writes the archive in place and
// removes the clone.
func TestArchiveInTheMakingIsNotDamage(t *testing.T) {
	const name = "api.tar.gz"
	r := serve(t, st.Tar)
	whole := r.load(t, name)
	old := st.OK[openapi.ArchiveMatch](t, r.lookUp(t, "api")).Archive.Version
	st.OK[openapi.ArchiveFiles](t, r.files(t, name, "version="+old))

	st.Sh(t, r.config.ArchiveDir, "rm api.tar.gz; mkdir api")
	r.lookUp(t, "acme/api").Refused(t, "archive_changing", "the worker is making")
	r.files(t, name, "version="+old).Refused(t, "archive_changing", "")
	for _, size := range []int{0, len(whole) / 2} {
		st.Check(t, os.WriteFile(r.path(name), whole[:size], 0o600))
		r.refusesAll(t, name, "archive_changing", "being rewritten")
	}

	st.Settle(t, r.config.ArchiveDir) // the run died
	r.refusesAll(t, name, "integrity_failed", "cut short")
	st.Check(t, os.Remove(r.path(name)))
	r.lookUp(t, "acme/api").Refused(t, "not_found", "a run stopped")

	st.Sh(t, r.config.ArchiveDir, "echo new > api/NEW; tar -czf api.tar.gz api; rm -r api")
	equal(t, "paths", paths(t, r.files(t, name, "")), "NEW")
	for _, action := range []string{"verify?", "files?", "file?path=NEW&"} {
		r.Get(t, "/api/archives/api.tar.gz/"+action+"version="+old).Refused(t, "archive_changing", "")
	}
}

func TestArchiveThatChangesWhileItIsRead(t *testing.T) {
	for name, change := range map[string]string{"cut": ": > $f", "replaced": "cp $f $f.new; mv $f.new $f", "removed": "rm $f"} {
		t.Run(name, func(t *testing.T) {
			r := serve(t, st.Bundle)
			st.WrapGit(t, "index-pack", "f="+r.path(bundle)+"; "+change)
			r.verify(t, bundle).Refused(t, "archive_changing", "being rewritten")
			equal(t, "scratch repositories", len(st.ScratchRepos(t, r.config.StateDir)), 0)
		})
	}
}

func TestRewriteThatKeepsSizeAndTimeIsNoticed(t *testing.T) {
	r := serve(t, st.Tar)
	listed := st.OK[openapi.ArchiveFiles](t, r.files(t, "api.tar.gz", "")).Archive
	damaged := flip(r.load(t, listed.Name), int(listed.SizeBytes)-6)
	time.Sleep(20 * time.Millisecond) // the kernel's file clock is coarse
	r.save(t, listed.Name, damaged)
	st.Check(t, os.Chtimes(r.path(listed.Name), time.Time{}, listed.ModifiedAt))
	r.files(t, listed.Name, "").Refused(t, "integrity_failed", "gzip trailer")
}
