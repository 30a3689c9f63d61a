//go:build unix

package sidecar_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar"
	st "github-backup-mcp/upstream/sidecar/internal/sidecartest"
)

// searchRequest adds the named archives to in, and a limit if it has none.
func (r *rig) searchRequest(t *testing.T, in openapi.SearchInput, names ...string) *http.Request {
	t.Helper()
	for _, name := range names {
		in.Archives = append(in.Archives, openapi.ArchiveSource{Name: name})
	}
	if in.Limit == 0 {
		in.Limit = 1000
	}
	body, err := json.Marshal(in)
	st.Check(t, err)
	return r.Request(t, http.MethodPost, "/api/search", string(body))
}

func (r *rig) search(t *testing.T, in openapi.SearchInput, names ...string) openapi.SearchResult {
	t.Helper()
	return st.OK[openapi.SearchResult](t, st.Send(t, r.searchRequest(t, in, names...)))
}

// matchLines returns the matches as archive:path:line:text, sorted, with spaces between.
func matchLines(page openapi.SearchResult) string {
	var all []string
	for _, m := range page.Matches {
		all = append(all, fmt.Sprintf("%d:%s:%d:%s%s", m.Position.Archive, m.Path, m.Position.Line, m.Text, m.Kind))
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func TestSearchReadsEachFormatAndEncoding(t *testing.T) {
	r := serve(t, `mkdir api; cd api
		printf 'a\r\nCAFÉ\r\n' > crlf; printf '\377\376c\0a\0f\0\351\0' > utf16; printf '\351 café' > latin1
		printf 'café\0' > binary; ln -s café link; (echo café; head -c 10485756 /dev/zero | tr '\0' x) > over; head -c 10485760 over | cut -c1-5 > café
		printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%064d\nsize 5\n' 0 > pointer; : > empty
		cd ..; tar -czf api.tar.gz api
		for hash in sha1 sha256; do
			cd api; git init -q --template= --object-format=$hash; git add .; git commit -qm one; git bundle create -q ../$hash.bundle HEAD; rm -rf .git; cd ..
		done; rm -rf api`)
	for _, name := range []string{"api.tar.gz", "sha1.bundle", "sha256.bundle"} {
		page := r.search(t, openapi.SearchInput{Query: "café"}, name)
		equal(t, name, matchLines(page), "0:café:1:café 0:crlf:2:CAFÉ 0:latin1:1:\ufffd café 0:utf16:1:café")
		equal(t, "skipped", fmt.Sprint(page.Skipped, page.Failures, page.Next), fmt.Sprint([]openapi.SearchSkipped{{Binary: 1, TooLarge: 1, LFSPointers: 1}}, " [] <nil>"))
		page = r.search(t, openapi.SearchInput{Query: "café", Path: "c*"}, name)
		equal(t, "with a path", fmt.Sprint(matchLines(page), page.Skipped), "0:café:1:café 0:crlf:2:CAFÉ[]")
	}
}

func TestSearchReadsAStoredVersion(t *testing.T) {
	r := serve(t, st.Tar+"git init -q --template=; git add .; git commit -qm one; git rm -q api.tar.gz; git commit -qm removed")
	stored := []openapi.ArchiveSource{{Name: "api.tar.gz", Commit: r.sh(t, "git rev-parse HEAD~")}}
	equal(t, "matches", matchLines(r.search(t, openapi.SearchInput{Archives: stored, Query: "HELLO"})), "0:README.md:1:hello")
}

func TestSearchPathsAreThoseOfTheListing(t *testing.T) {
	r := serve(t, `mkdir -p api/src; echo x > api/src/a; echo x > z; ln api/src/a api/src/b; : > ._api
		tar -czf api.tar.gz ._api api/src/a api/src/b; tar -czf acme__api.tar.gz api/src/a z`)
	page := r.search(t, openapi.SearchInput{Query: "x", Path: "src"}, "api.tar.gz", "acme__api.tar.gz")
	equal(t, "under src", fmt.Sprint(matchLines(page), page.Skipped), fmt.Sprint("0:src/a:1:x", []openapi.SearchSkipped{{HardLinks: 1}}))
	// Only the last member shows that api is no top folder.
	equal(t, "all", matchLines(r.search(t, openapi.SearchInput{Query: "x"}, "acme__api.tar.gz")), "0:api/src/a:1:x 0:z:1:x")
}

func TestSearchHidesTheSidecarsOwnSecrets(t *testing.T) {
	key, secret := st.NewKey(), st.NewKey()
	r := start(t, sidecar.Config{ArchiveDir: t.TempDir(), StateDir: t.TempDir(), SigningKey: key, InternalSecret: secret})
	r.sh(t, fmt.Sprintf("printf '= %s\n%s\n' > notes; tar -czf api.tar.gz notes", key, secret))
	answer := func(query string) string {
		return string(st.Send(t, r.searchRequest(t, openapi.SearchInput{Query: query, Limit: 1}, "api.tar.gz")).Body)
	}
	for _, guess := range []string{key, "= " + key[:1], secret[3:9]} {
		equal(t, "a right guess", answer(guess), answer("a wrong guess"))
	}
	equal(t, "beside it", matchLines(r.search(t, openapi.SearchInput{Query: "="}, "api.tar.gz")), "0:notes:1:= [REDACTED:configured-secret]")
	equal(t, "secrets", matchLines(r.search(t, openapi.SearchInput{FindSecrets: true}, "api.tar.gz")), "0:notes:1:configured-secret 0:notes:2:configured-secret")
}

func TestSearchNamesWhatItCannotRead(t *testing.T) {
	r := serve(t, st.Tar+st.Bundle+`head -c -9 acme__api.bundle > cut.bundle
		echo hello > a; tar -cf - a | head -c 1024 | gzip > unfinished.tar.gz
		printf 'hello\nhello\nhello\n' > a; seq 100000 > b; tar -czf rotten.tar.gz a b`)
	rotten := r.load(t, "rotten.tar.gz")
	rotten[len(rotten)-6] ^= 1 // in the trailer's checksum
	r.save(t, "rotten.tar.gz", rotten)

	in := openapi.SearchInput{Archives: []openapi.ArchiveSource{{Name: "api.tar.gz", Version: "older"}}, Query: "hello", Limit: 2}
	page := r.search(t, in, "rotten.tar.gz", "cut.bundle", "gone.tar.gz", "unfinished.tar.gz", "api.tar.gz")
	equal(t, "matches", fmt.Sprint(matchLines(page), page.Next), "4:a:1:hello 5:README.md:1:hello<nil>")
	var failures []string
	for _, f := range page.Failures {
		failures = append(failures, fmt.Sprint(f.Archive, ":", f.Code))
	}
	equal(t, "failures", strings.Join(failures, " "), "0:archive_changing 1:integrity_failed 2:integrity_failed 3:not_found 4:integrity_failed")
}

func TestSearchRefusesBadInput(t *testing.T) {
	r := serve(t, st.Tar)
	for phrase, in := range map[string]openapi.SearchInput{
		"a query or find_secrets": {},
		"500 characters":          {Query: strings.Repeat("é", 501)},
		"line break":              {Query: "a\nb"},
		"from 1 to 1000":          {Query: "a", Limit: 1001},
		"earlier page":            {Query: "a", After: &openapi.SearchPosition{Archive: -1}},
		"same archives":           {Query: "a", After: &openapi.SearchPosition{Archive: 2}},
		`holds ".."`:              {Query: "a", Path: "../a"},
		"without its partner":     {Query: "a", Path: "a["},
		"2 pairs of braces":       {Query: "a", Path: "{a,b}{a,b}{a,b}"},
		"at most 500 archives":    {Query: "a", Archives: make([]openapi.ArchiveSource, 500)},
	} {
		st.Send(t, r.searchRequest(t, in, "api.tar.gz")).Refused(t, "invalid_argument", phrase)
	}
	st.Send(t, r.Request(t, http.MethodPost, "/api/search", `{"query":"a","limit":1,"paht":"src"}`)).Refused(t, "invalid_argument", "one JSON object")
	st.Send(t, r.searchRequest(t, openapi.SearchInput{Query: strings.Repeat("a", 2<<20)})).Refused(t, "too_large", "2048 KiB")
}

func TestTheLargestSearchRequestFits(t *testing.T) {
	id := strings.Repeat("a", 64)
	longest := openapi.ArchiveSource{Name: strings.Repeat("n", 248) + ".tar.gz", Commit: id, Version: id}
	in := openapi.SearchInput{Archives: slices.Repeat([]openapi.ArchiveSource{longest}, 500), Query: strings.Repeat("<", 500), Path: strings.Repeat("<", 4096)}
	equal(t, "failures", len(serve(t, "").search(t, in).Failures), 500)
}

func TestAPageOfLongLinesEndsEarly(t *testing.T) {
	r := serve(t, `for i in $(seq 300); do printf 'x%03000d\n' 0; done > a; tar -czf api.tar.gz a`)
	first := r.search(t, openapi.SearchInput{Query: "x"}, "api.tar.gz")
	second := r.search(t, openapi.SearchInput{Query: "x", After: first.Next}, "api.tar.gz")
	equal(t, "pages", fmt.Sprint(len(first.Matches), len(second.Matches), second.Next), "256 44 <nil>")
}

func TestSearchesLeaveRoomForOtherCallsAndEndWithTheirCallers(t *testing.T) {
	r := serve(t, st.Tar+st.Bundle+"for i in 0 1 2 3 4 5; do cp acme__api.bundle $i.bundle; done")
	git := st.StallGit(t, "index-pack", true)
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	for i := range 6 {
		req := r.searchRequest(t, openapi.SearchInput{Query: "x"}, fmt.Sprint(i, ".bundle"), fmt.Sprint((i+1)%6, ".bundle"))
		go func() { _, _ = st.Try(req.WithContext(ctx)) }()
		if i == 0 { // one search reads two archives at once
			git.Started(t)
			git.Started(t)
		}
	}
	for range 20 { // meanwhile the other searches arrive
		r.wantContent(t, "api.tar.gz", "README.md", "hello\n")
	}
	equal(t, "bundles being unpacked", len(st.ScratchRepos(t, r.config.StateDir)), 2)
	leave()
	git.Ended(t)
}
