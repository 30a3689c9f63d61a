package restore

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar/internal/git"
)

// badRefName matches what git-check-ref-format(1) forbids.
var badRefName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|/\.|\.lock(/|$)|[/.]$`)
})

// fromBundle gives the repository all the objects and refs of a bundle.
func (b *build) fromBundle(ctx context.Context) error {
	// Git sorts a packed-refs file that does not claim to be sorted. A file for
	// each ref would be slow, and would merge names that differ only in case.
	refs, err := os.Create(filepath.Join(filepath.Dir(b.repo.Dir), "packed-refs"))
	if err != nil {
		return err
	}
	defer refs.Close()
	lines := bufio.NewWriter(refs)
	var refused list
	bare := git.Runner{Dir: b.repo.Dir, Timeout: gitTimeout}
	bundle, err := b.archives.Unbundle(ctx, target(b.Versions[0]), bare, func(ref openapi.ArchiveRef) (err error) {
		switch {
		case isRefName(ref.Name):
			_, err = fmt.Fprintln(lines, ref.ObjectID, ref.Name)
		case ref.Name != "HEAD":
			refused.add(quote(ref.Name))
		}
		return err
	})
	if err := cmp.Or(err, lines.Flush(), refs.Close()); err != nil {
		return err
	}
	err = cmp.Or(os.Rename(refs.Name(), filepath.Join(b.repo.Dir, "packed-refs")), b.repo.configure(bundle.ObjectFormat))
	if err != nil {
		return err
	}
	b.addDamage("Refs whose names are not valid under refs/", refused)
	b.notIncluded.addContents(bundle.Contents)
	if err := b.setHead(ctx, bundle.Head); err != nil {
		return err
	}
	if err := b.countBundle(ctx); err != nil {
		return err
	}
	b.Progress(1, b.result.Files)
	return nil
}

func isRefName(name string) bool {
	return strings.HasPrefix(name, "refs/") && !badRefName().MatchString(name)
}

// setHead puts HEAD on the branch that the bundle's HEAD stands for. A bundle
// records only its commit, so of several such branches main or master is taken.
func (b *build) setHead(ctx context.Context, head openapi.ArchiveRef) (err error) {
	b.result.Commit, err = b.repo.Output(ctx, "rev-list", "--max-count=1", head.ObjectID)
	if err != nil || b.result.Commit == "" { // a tag may name a lone tree
		return cmp.Or(err, b.repo.writeFile("HEAD", "ref: "+mainBranch+"\n"))
	}
	for _, pattern := range []string{mainBranch, "refs/heads/master", "refs/heads"} {
		branch, err := b.repo.Output(ctx, "for-each-ref", "--count=1", "--format=%(refname)", "--points-at="+b.result.Commit, pattern)
		if err != nil || branch != "" {
			return cmp.Or(err, b.repo.writeFile("HEAD", "ref: "+branch+"\n"))
		}
	}
	return b.setLooseHead(ctx)
}

// setLooseHead sets a HEAD that is at no branch's tip. If no branch or tag has
// its commit, it gets a new branch, since a push would leave the commit out.
func (b *build) setLooseHead(ctx context.Context) error {
	commit := b.result.Commit
	holder, err := b.repo.Output(ctx, "for-each-ref", "--count=1", "--contains="+commit, "refs/heads", "refs/tags")
	if err != nil || holder != "" {
		return cmp.Or(err, b.repo.writeFile("HEAD", commit+"\n"))
	}
	branch := mainBranch
	other, err := b.repo.Output(ctx, "for-each-ref", "--count=1", "refs/heads")
	if other != "" {
		branch = "refs/heads/restored-" + commit[:12]
	}
	return cmp.Or(err, b.repo.Run(ctx, nil, nil, "update-ref", branch, commit, ""), b.repo.writeFile("HEAD", "ref: "+branch+"\n"))
}

// countBundle fills in the rest of the result.
func (b *build) countBundle(ctx context.Context) error {
	commits, err := b.repo.Output(ctx, "rev-list", "--count", "--all")
	if err != nil || b.result.Commit == "" {
		return err
	}
	if b.result.Commits, err = strconv.Atoi(commits); err != nil {
		return err
	}
	if b.result.TreeID, err = b.repo.Output(ctx, "rev-parse", "HEAD^{tree}"); err != nil {
		return err
	}
	return b.repo.Run(ctx, nil, func(out io.Reader) error {
		lines := bufio.NewScanner(out)
		lines.Buffer(nil, 1<<20)
		for lines.Scan() {
			if !strings.HasPrefix(lines.Text(), "160000") { // a submodule
				b.result.Files++
			}
		}
		return lines.Err()
	}, "ls-tree", "-r", "HEAD")
}
