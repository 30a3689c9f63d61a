//go:build unix

package sidecar_test

import (
	"fmt"
	"strings"
	"testing"

	"github-backup-mcp/openapi"
	st "github-backup-mcp/upstream/sidecar/internal/sidecartest"
)

func (r *rig) verifyWith(t *testing.T, name, query string) st.Answer {
	t.Helper()
	return r.Get(t, "/api/archives/"+name+"/verify?"+query)
}

func TestVerifyComparesWithTheStore(t *testing.T) {
	const name = "api.tar.gz"
	w := serveWorker(t, "create acme/api acme/web", "run")
	want := func(what, query string, committed, pushed bool) {
		t.Helper()
		v := st.OK[openapi.Verification](t, w.verifyWith(t, name, query))
		equal(t, what+": committed and pushed", [2]bool{v.Committed, *v.Pushed}, [2]bool{committed, pushed})
		if query == "" {
			equal(t, what+": blob", v.Blob, w.sh(t, "git hash-object "+name))
		}
	}
	want("at first", "", true, true)
	first := "commit=" + w.store(t).Head
	w.sh(t, "cp web.tar.gz "+name)
	want("another archive in its place", "", false, false)

	w.do(t, "store_refuses_pushes", "commit acme/api", "run")
	want("after a refused push", "", true, false)
	want("that commit", "commit="+w.store(t).Head, true, false)
	equal(t, "another file, which was pushed before", *st.OK[openapi.Verification](t, w.verify(t, "web.tar.gz")).Pushed, true)

	w.do(t, "store_accepts_pushes", "grow_past_limit acme/api", "run")
	want("oversized", "", false, false)
	want("the first version", first, true, true)

	w.sh(t, "rm .git/HEAD")
	v := st.OK[openapi.Verification](t, w.verify(t, "web.tar.gz"))
	if v.Committed || v.Pushed != nil || !strings.Contains(strings.Join(v.NotChecked, ""), "committed and pushed was not checked") {
		t.Errorf("with a damaged store: got %+v, want it to say what was not checked", v)
	}
}

func TestWhatAnArchiveLacks(t *testing.T) {
	r := serve(t, st.Repo+`cd api; mkdir -p assets 'third party/lib' empty
		printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%064d\nsize 12345\n' 0 > assets/model.bin
		(echo 'A pointer looks like this:'; cat assets/model.bin) > lfs.md
		git config -f .gitmodules submodule.lib.path 'third party/lib'
		git config -f .gitmodules submodule.old.path src
		git add .; git update-index --add --cacheinfo "160000,$(git rev-parse HEAD),third party/lib"; git commit -qm second
		git bundle create -q ../acme__api.bundle HEAD; cd ..
		tar --exclude=.git -czf api.tar.gz api
		mkdir none; tar -czf none.tar.gz none`)
	for _, name := range []string{"api.tar.gz", bundle} {
		v := st.OK[openapi.Verification](t, r.verify(t, name))
		equal(t, name, fmt.Sprint(*v.TotalFiles, v.TotalLFSPointers, v.LFSPointers, v.TotalSubmodules, v.Submodules), "5 1 [assets/model.bin] 1 [third party/lib]")
		page := st.OK[openapi.ArchiveFiles](t, r.files(t, name, "prefix=assets/"))
		equal(t, "the listing's counts", [3]int{*page.TotalArchiveFiles, page.TotalLFSPointers, page.TotalSubmodules}, [3]int{5, 1, 1})
		pointer := openapi.ArchiveEntry{Path: "assets/model.bin", Type: "file", SizeBytes: 130, LFSPointer: true, LFSSizeBytes: 12345}
		equal(t, "as listed", page.Files[0], pointer)
		equal(t, "as read", st.OK[openapi.ArchiveFile](t, r.file(t, name, pointer.Path)).Entry, pointer)
		equal(t, "type", st.OK[openapi.ArchiveFile](t, r.file(t, name, "third party/lib")).Entry.Type, "submodule")
	}
	equal(t, "files of an empty repository", *st.OK[openapi.Verification](t, r.verify(t, "none.tar.gz")).TotalFiles, 0)
}

func TestEarlierVersions(t *testing.T) {
	r := serve(t, "git init -q -b main\n"+st.Tar+st.Bundle+"git add .; git commit -qm 1\n"+
		strings.ReplaceAll(st.Tar+st.Bundle, "hello", "again")+"git commit -qam 2; git gc -q; git rm -q api.tar.gz; git commit -qm 3")
	commits := strings.Fields(r.sh(t, "git rev-list --reverse HEAD"))
	for _, name := range []string{"api.tar.gz", bundle} {
		for _, i := range []int{0, 1, 0} {
			query := "commit=" + commits[i]
			got := st.OK[openapi.ArchiveFile](t, r.Get(t, "/api/archives/"+name+"/file?path=README.md&"+query))
			equal(t, "content", string(got.Content), []string{"hello\n", "again\n"}[i])
			equal(t, "commit", got.Archive.Commit, commits[i])
			v := st.OK[openapi.Verification](t, r.verifyWith(t, name, query))
			equal(t, "checksum", v.SHA256, r.sh(t, "git show "+commits[i]+":"+name+" | sha256sum")[:64])
		}
	}
	r.wantContent(t, bundle, "README.md", "again\n")
	r.files(t, "api.tar.gz", "commit="+commits[2]).Refused(t, "not_found", "has no api.tar.gz")
	r.files(t, "api.tar.gz", "commit="+commits[0]+"&version=other").Refused(t, "archive_changing", "not the version")
	for _, commit := range []string{"HEAD", "--all", commits[0][:8]} {
		r.files(t, "api.tar.gz", "commit="+commit).Refused(t, "invalid_argument", "full ID")
	}
}

func TestDamagedEarlierVersion(t *testing.T) {
	for script, want := range map[string]string{
		"rm -f $old":                        "is missing or damaged",
		"head -c 100 $old >x; mv -f x $old": "is missing or damaged",
		"cp -f $new $old":                   "not those that were committed",
	} {
		t.Run(script, func(t *testing.T) {
			w := serveWorker(t, "create acme/api", "run", "commit acme/api", "run")
			w.sh(t, `object() { git rev-parse $1:api.tar.gz | sed 's|..|.git/objects/&/|'; }; old=$(object HEAD~); new=$(object HEAD); `+script)
			w.verifyWith(t, "api.tar.gz", "commit="+w.sh(t, "git rev-parse HEAD~")).Refused(t, "integrity_failed", want)
			st.OK[openapi.Verification](t, w.verifyWith(t, "api.tar.gz", "commit="+w.sh(t, "git rev-parse HEAD")))
		})
	}
}

func TestUnreadableVersionIsNotDamage(t *testing.T) {
	w := serveWorker(t, "create acme/api", "run")
	st.WrapGit(t, "cat-file blob", "echo 'fatal: unable to open loose object: Permission denied' >&2; exit 128")
	w.verifyWith(t, "api.tar.gz", "commit="+w.store(t).Head).Refused(t, "not_configured", "permission denied")
}

func TestRefsOfABundle(t *testing.T) {
	r := serve(t, st.Tar+st.Repo+`cd api; git tag -am release v1
		git checkout -qb topic; echo topic > README.md; git commit -qam topic
		git checkout -q main; echo newer > README.md; git commit -qam newer
		git bundle create -q ../acme__api.bundle --all`)
	for ref, readme := range map[string]string{"": "newer", "topic": "topic", "refs/heads/topic": "topic", "v1": "hello", "tags/v1": "hello"} {
		got := st.OK[openapi.ArchiveFile](t, r.Get(t, "/api/archives/"+bundle+"/file?path=README.md&ref="+ref))
		equal(t, "content at "+ref, string(got.Content), readme+"\n")
		equal(t, "head of "+ref, st.OK[openapi.Verification](t, r.verifyWith(t, bundle, "ref="+ref)).HeadCommit, r.sh(t, "git -C api rev-list -1 "+got.Ref))
	}
	for _, ref := range []string{"missing", "main~1", "--all"} {
		r.files(t, bundle, "ref="+ref).Refused(t, "not_found", "has no ref")
	}
	r.files(t, "api.tar.gz", "ref=main").Refused(t, "invalid_argument", "leave ref out")
}
