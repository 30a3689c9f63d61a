//go:build unix

package sidecar_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github-backup-mcp/openapi"
	st "github-backup-mcp/upstream/sidecar/internal/sidecartest"
)

var (
	longFolder = strings.Repeat("d", 120)
	longFile   = longFolder + "/" + strings.Repeat("f", 200)
)

// tree makes the repository api with all that is awkward to store.
var tree = fmt.Sprintf(`mkdir -p api/%[1]s; echo long > api/%[2]s
echo grüße > 'api/ü 世界.txt'; : > api/.empty
ln -s %[2]s api/far; ln -s ../../outside api/out
`, longFolder, longFile) + st.Repo + "mv api/.git git\n"

var treeEntries = []openapi.ArchiveEntry{
	{Path: ".empty", Type: "file"},
	{Path: "README.md", Type: "file", SizeBytes: 6},
	{Path: longFolder, Type: "directory"},
	{Path: longFile, Type: "file", SizeBytes: 5},
	{Path: "far", Type: "symlink", LinkTarget: longFile},
	{Path: "out", Type: "symlink", LinkTarget: "../../outside"},
	{Path: "src", Type: "directory"},
	{Path: "src/main.go", Type: "file", SizeBytes: 13},
	{Path: "ü 世界.txt", Type: "file", SizeBytes: 8},
}

// A packing is a command that packs tree into $out, and the folder that wraps it.
type packing struct{ command, top string }

func TestTarWriters(t *testing.T) {
	testPackings(t, []packing{
		{"tar -czf $out api", "api"},
		{"tar --format=pax -czf $out api", "api"},
		{"tar --format=oldgnu -czf $out api", "api"},
		{"tar -czf $out ./api", "api"},
		{"tar -czf $out -C api .", ""},
		{"tar -czf $out api api/README.md", "api"},
		{"tar --label=weekly -czf $out api", "api"},
		{"tar --listed-incremental=snapshot -czf $out api", "api"},
		{"tar -cf t api; (head -c 1000 t | gzip; tail -c +1001 t | gzip) > $out", "api"},
		{"git --git-dir=git archive -o $out HEAD", ""},
		{"git --git-dir=git archive -o $out --prefix=api/ HEAD", "api"},
		{"git --git-dir=git archive -o $out --prefix=Acme-API-1a2b3c4/ HEAD", "Acme-API-1a2b3c4"},
	})
}

func testPackings(t *testing.T, packings []packing) {
	const name = "acme__api.tar.gz"
	r := serve(t, tree)
	for _, p := range packings {
		t.Run(p.command, func(t *testing.T) {
			r.sh(t, "out="+name+"; "+p.command)
			v := st.OK[openapi.Verification](t, r.verify(t, name))
			equal(t, "checksum", v.SHA256, r.sh(t, "sha256sum "+name)[:64])
			equal(t, "recorded checksum", v.ExpectedSHA256, "")

			listing := st.OK[openapi.ArchiveFiles](t, r.files(t, name, ""))
			equal(t, "top folder", listing.TopFolder, p.top)
			if !slices.Equal(listing.Files, treeEntries) {
				t.Errorf("got entries %+v\nwant %+v", listing.Files, treeEntries)
			}
			r.wantTree(t, name)
		})
	}
}

// wantTree reads each entry of tree out of an archive.
func (r *rig) wantTree(t *testing.T, name string) {
	t.Helper()
	for _, want := range treeEntries {
		got := st.OK[openapi.ArchiveFile](t, r.file(t, name, "./"+want.Path))
		equal(t, "entry", got.Entry, want)
		if want.Type == "file" {
			equal(t, want.Path, string(got.Content), string(r.load(t, "api/"+want.Path)))
		}
		equal(t, want.Path+" has content", got.Content != nil, want.Type == "file")
	}
}

func TestTarShapes(t *testing.T) {
	for _, c := range []struct{ name, script, want string }{
		{"a lone folder of the repository stays", "mkdir src; touch src/a; tar -czf api.tar.gz src", "src src/a"},
		{"a folder named like the repository, among others", "mkdir api; touch a api/b; tar -czf api.tar.gz a api", "a api api/b"},
		{"a lone file named like the repository", "touch api; tar -czf api.tar.gz api", "api"},
		{"an empty repository", "mkdir api; tar -czf api.tar.gz api", ""},
		{"the attributes that macOS adds", "mkdir api; touch ._api api/a; tar -czf api.tar.gz ._api api", "a"},
		{"ustar and v7", "mkdir api; touch api/a api/b; tar --format=v7 -cf t api/a; tar --format=ustar -rf t api/b; gzip <t >api.tar.gz", "a b"},
	} {
		t.Run(c.name, func(t *testing.T) {
			equal(t, "paths", paths(t, serve(t, c.script).files(t, "api.tar.gz", "")), c.want)
		})
	}
}

func TestTarOddMembers(t *testing.T) {
	const name = "api.tar.gz"
	r := serve(t, `mkdir -p api/deep; cd api
		echo old > twice; echo shared > a; ln a b; mkfifo pipe; echo x > deep/x; echo up > ../up
		echo slash > 'back\slash'; echo latin > "$(printf 'caf\351')"
		dd if=/dev/null of=holes bs=1 seek=100000 2>/dev/null; echo end >> holes
		cd ..; tar --no-unquote --sparse -Pcf t api/twice api/a api/b api/pipe api/deep/x api/back* api/caf* api/holes api/../up
		echo new > api/twice; tar -rf t api/twice; gzip <t >api.tar.gz`)
	for _, want := range []openapi.ArchiveEntry{
		{Path: "b", Type: "file", SizeBytes: 7, LinkTarget: "a"},
		{Path: "pipe", Type: "other"},
		{Path: "deep", Type: "directory"},
		{Path: "back%5Cslash", Type: "file", SizeBytes: 6, PathEscaped: true},
		{Path: "caf%E9", Type: "file", SizeBytes: 6, PathEscaped: true},
		{Path: "%2E%2E/up", Type: "file", SizeBytes: 3, PathEscaped: true},
	} {
		equal(t, "entry", st.OK[openapi.ArchiveFile](t, r.file(t, name, want.Path)).Entry, want)
	}
	r.wantContent(t, name, "twice", "new\n")
	r.wantContent(t, name, "holes", strings.Repeat("\x00", 100000)+"end\n")
}

func TestPagesAndPrefixes(t *testing.T) {
	r := serve(t, "mkdir -p api/src api/many; touch api/src.go; (cd api/many; touch $(seq 100 349))\n"+st.Tar)
	for query, want := range map[string]string{
		"prefix=src":                         "src src.go src/main.go",
		"prefix=./src/":                      "src/main.go",
		"prefix=SRC":                         "",
		"prefix=./&limit=2":                  "README.md many",
		"prefix=many/&offset=248&limit=1000": "many/348 many/349",
		"prefix=many/&offset=2147483647":     "",
	} {
		equal(t, query, paths(t, r.files(t, "api.tar.gz", query)), want)
	}
	page := st.OK[openapi.ArchiveFiles](t, r.files(t, "api.tar.gz", "prefix=many/"))
	equal(t, "page and total", [2]int{len(page.Files), page.TotalFiles}, [2]int{200, 250})
	for _, query := range []string{"limit=0", "limit=1001", "limit=ten", "offset=-1", "prefix=../", "prefix=/etc"} {
		name, _, _ := strings.Cut(query, "=")
		r.files(t, "api.tar.gz", query).Refused(t, "invalid_argument", name)
	}
}

func TestBadPaths(t *testing.T) {
	r := serve(t, "mkdir api; ln -s src api/link\n"+st.Tar)
	for _, path := range []string{"", "../api/README.md", "src/../README.md", "/README.md", `src\main.go`, "README.md\x00"} {
		r.file(t, "api.tar.gz", path).Refused(t, "invalid_argument", "the path")
	}
	for _, path := range []string{"readme.md", "README", "api/README.md", "main.go", "link/main.go"} {
		r.file(t, "api.tar.gz", path).Refused(t, "not_found", "list the archive")
	}
}

func TestHardLinksHaveTheirTargetsContent(t *testing.T) {
	r := serve(t, `mkdir api; echo first > api/a; ln api/a api/b; ln api/a api/c; tar -cf t api/a api/b api/c
		cp t cut; tar --delete -f cut api/a; gzip <cut >acme__api.tar.gz
		rm api/a; echo later > api/a; tar -rf t api/a; gzip <t >api.tar.gz`)
	for path, want := range map[string]string{"a": "later\n", "b": "first\n", "c": "first\n"} {
		r.wantContent(t, "api.tar.gz", path, want)
	}
	equal(t, "a link whose target is not there", st.OK[openapi.ArchiveFile](t, r.file(t, "acme__api.tar.gz", "b")).Entry,
		openapi.ArchiveEntry{Path: "b", Type: "hardlink", LinkTarget: "a"})
}

func TestTarWithoutItsEndMarker(t *testing.T) {
	const name = "api.tar.gz"
	r := serve(t, "mkdir api; echo a > api/a; echo b > api/b; tar -b1 -cf t api/a api/b; rm -r api") // six blocks
	for blocks, want := range map[int]string{2: "a", 4: "a b", 5: "a b"} {
		r.sh(t, fmt.Sprintf("head -c %d t | gzip > %s", blocks*512, name))
		listing := r.files(t, name, "")
		equal(t, "paths", paths(t, listing), want)
		r.wantContent(t, name, "a", "a\n")
		for _, warnings := range [][]string{st.OK[openapi.ArchiveFiles](t, listing).Warnings, st.OK[openapi.ArchiveFile](t, r.file(t, name, "a")).Warnings} {
			equal(t, "warned", strings.Contains(strings.Join(warnings, ""), "files may be missing"), true)
		}
		r.file(t, name, "c").Refused(t, "not_found", "files may be missing")
		r.verify(t, name).Refused(t, "integrity_failed", "without its end marker")
	}
	r.sh(t, "head -c 1537 t | gzip > "+name)
	r.refusesAll(t, name, "integrity_failed", "cut short")
	r.sh(t, "gzip <t >"+name)
	st.OK[openapi.Verification](t, r.verify(t, name))
	equal(t, "warnings of a whole one", len(st.OK[openapi.ArchiveFiles](t, r.files(t, name, "")).Warnings), 0)
}

func TestSolarisExtendedHeader(t *testing.T) {
	r := serve(t, fmt.Sprintf("mkdir -p api/%s; echo long > api/%s; echo a > api/a; tar --format=pax -cf t api/%[2]s api/a", longFolder, longFile))
	// Solaris writes a PAX header with the type X in place of x.
	const typeAt, checksumAt = 156, 148
	data := r.load(t, "t")
	for block := range slices.Chunk(data, 512) {
		var checksum int
		if _, err := fmt.Sscanf(string(block[checksumAt:]), "%6o", &checksum); err == nil && block[typeAt] == 'x' {
			block[typeAt] = 'X'
			copy(block[checksumAt:], fmt.Sprintf("%06o", checksum+'X'-'x'))
		}
	}
	equal(t, "the first header's type", data[typeAt], 'X')
	r.save(t, "t", data)
	r.sh(t, "gzip <t >api.tar.gz")
	equal(t, "paths", paths(t, r.files(t, "api.tar.gz", "")), "a "+longFile)
	r.wantContent(t, "api.tar.gz", longFile, "long\n")
	equal(t, "files", *st.OK[openapi.Verification](t, r.verify(t, "api.tar.gz")).TotalFiles, 2)
}

func TestEscapedNamesDoNotCollide(t *testing.T) {
	r := serve(t, `mkdir api; cd api; echo byte > "$(printf 'caf\351')"; echo text > caf%E9; echo twice > caf%25E9; echo plain > 'a%20b'; cd ..
		`+st.Repo+"git -C api bundle create -q ../acme__api.bundle HEAD; tar -czf api.tar.gz api")
	for _, name := range []string{"api.tar.gz", bundle} {
		for path, want := range map[string]string{"caf%E9": "byte\n", "caf%25E9": "text\n", "caf%2525E9": "twice\n", "a%20b": "plain\n"} {
			r.wantContent(t, name, path, want)
		}
	}
}
