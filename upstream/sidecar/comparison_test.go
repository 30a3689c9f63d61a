//go:build unix

package sidecar_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github-backup-mcp/openapi"
	st "github-backup-mcp/upstream/sidecar/internal/sidecartest"
)

func (r *rig) compare(t *testing.T, from, to, query string) st.Answer {
	t.Helper()
	return r.Get(t, "/api/comparison?from_name="+from+"&to_name="+to+"&"+query)
}

// changeList returns the changes as path:change, with spaces between.
func changeList(t *testing.T, a st.Answer) string {
	t.Helper()
	var all []string
	for _, c := range st.OK[openapi.Comparison](t, a).Changes {
		all = append(all, c.Path+":"+c.Change)
	}
	return strings.Join(all, " ")
}

func TestCompareAcrossFormats(t *testing.T) {
	r := serve(t, `pack() {
			mv work $1-1a2b3c; tar -czf $1.tar.gz $1-1a2b3c; mv $1-1a2b3c work; cd work
			tar -czf ../$1-flat.tar.gz .
			for hash in sha1 sha256; do
				git init -q --template= --object-format=$hash; git add .; git commit -qm one; git bundle create -q ../$1-$hash.bundle HEAD; rm -rf .git
			done; cd ..
		}
		mkdir -p work/was-folder work/empty; cd work
		for f in same edited gone mode private was-folder/a linked; do echo $f > $f; done
		printf same > type; ln -s same link; ln -s same same-link; cp linked linked2; echo 1 > both; ln both both2
		cd ..; pack old; cd work
		echo EDITED > edited; rm -r gone type link was-folder empty linked2; chmod +x mode; chmod 600 private; touch -t 200001010000 same
		ln -s same type; ln -s edited link; : > was-folder; ln linked linked2; echo 2 > both; mkdir new; : > new/a
		cd ..; pack new`)
	const want = "both:modified both2:modified edited:modified gone:removed link:modified mode:modified new/a:added type:modified was-folder:added was-folder/a:removed"
	forms := []string{".tar.gz", "-flat.tar.gz", "-sha1.bundle", "-sha256.bundle"}
	for _, from := range forms {
		for _, to := range forms {
			equal(t, from+" to "+to, changeList(t, r.compare(t, "old"+from, "new"+to, "")), want)
		}
		equal(t, from+" unchanged", changeList(t, r.compare(t, "new"+from, "new.tar.gz", "")), "")
	}
}

func TestCompareAStoredVersionWithTheFolder(t *testing.T) {
	r := serve(t, st.Tar+"git init -q --template=; git add .; git commit -qm one; tar -xzf api.tar.gz; rm api/README.md; tar -czf api.tar.gz api; rm -r api")
	commit := r.sh(t, "git rev-parse HEAD")
	a := r.compare(t, "api.tar.gz", "api.tar.gz", "from_commit="+commit)
	equal(t, "changes", changeList(t, a), "README.md:removed")
	page := st.OK[openapi.Comparison](t, a)
	equal(t, "commits", [2]string{page.From.Commit, page.To.Commit}, [2]string{commit, ""})
	equal(t, "the other way", changeList(t, r.compare(t, "api.tar.gz", "api.tar.gz", "to_commit="+commit)), "README.md:added")

	// The archives are read again only once one has changed.
	reads := filepath.Join(t.TempDir(), "reads")
	st.WrapGit(t, "cat-file blob", "echo read >> "+reads)
	equal(t, "a later page", changeList(t, r.compare(t, "api.tar.gz", "api.tar.gz", "after=A&from_commit="+commit)), "README.md:removed")
	st.Sh(t, r.config.ArchiveDir, "touch api.tar.gz")
	equal(t, "after a rewrite", changeList(t, r.compare(t, "api.tar.gz", "api.tar.gz", "from_commit="+commit)), "README.md:removed")
	equal(t, "reads of the store", r.sh(t, "cat "+reads), "read")
}

func TestCompareSubmodules(t *testing.T) {
	r := serve(t, st.Repo+`cd api; mkdir lib; printf '[submodule "lib"]\n\tpath = lib\n' > .gitmodules; git add .
		for n in 1 2; do
			git update-index --add --cacheinfo 160000,$(printf %040d $n),lib; git commit -qm $n; git bundle create -q ../$n.bundle HEAD
		done; rm -rf .git; cd ..; tar -czf api.tar.gz api; rm -r api`)
	equal(t, "two bundles", changeList(t, r.compare(t, "1.bundle", "2.bundle", "")), "lib:modified")
	page := st.OK[openapi.Comparison](t, r.compare(t, "1.bundle", "api.tar.gz", ""))
	if page.TotalChanges != 0 || !strings.Contains(fmt.Sprint(page.Warnings), "which commit a submodule is at") {
		t.Errorf("got %+v, want no change and a warning", page)
	}
}

func TestCompareDoubtsAndRefuses(t *testing.T) {
	r := serve(t, st.Tar+"head -c -4 api.tar.gz > cut.tar.gz; echo a > a; tar -cf - a | head -c 1024 | gzip > unfinished.tar.gz")
	r.compare(t, "api.tar.gz", "cut.tar.gz", "").Refused(t, "integrity_failed", "cut.tar.gz is damaged")
	r.compare(t, "gone.tar.gz", "api.tar.gz", "").Refused(t, "not_found", "gone.tar.gz")
	r.compare(t, "api.tar.gz", "", "").Refused(t, "invalid_argument", "name")
	r.compare(t, "api.tar.gz", "api.tar.gz", "limit=1001").Refused(t, "invalid_argument", "limit")
	if page := st.OK[openapi.Comparison](t, r.compare(t, "api.tar.gz", "unfinished.tar.gz", "")); !strings.Contains(fmt.Sprint(page.Warnings), "compared to: This archive may be incomplete") {
		t.Errorf("got the warnings %q", page.Warnings)
	}
}
