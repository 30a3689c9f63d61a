package restore

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar/internal/archive"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
)

// author is fixed, so that the same versions always give the same commits.
const author = "github-backup-sidecar <restore@localhost>"

// A snapshot is one tar.gz whose tree is in the pack.
type snapshot struct {
	archive.Contents
	tree         objectID
	files        int
	refused      list
	emptyFolders list
}

// fromTars makes a commit on main of each version. It goes on past a damaged
// one, unless that is the last: HEAD must be the version that was asked for.
func (b *build) fromTars(ctx context.Context) error {
	if err := b.repo.configure("sha1"); err != nil {
		return err
	}
	pack, err := newPackWriter(b.repo.Dir)
	if err != nil {
		return err
	}
	defer pack.Close()
	grow, release := b.archives.ShareMemory(ctx)
	defer release()

	var last snapshot
	var damaged, unfinished, refusedEarlier list
	for i, v := range b.Versions {
		isLast, sizeBefore := i == len(b.Versions)-1, pack.size
		last, err = b.readTar(ctx, pack, v, i, grow)
		switch {
		case err == nil:
			err = b.commit(pack, last)
		case !isLast && refusal.From(err).Code == refusal.Damaged:
			damaged.add(describe(v))
			err = pack.rollBack(sizeBefore)
		}
		if err != nil {
			return err
		}
		if last.Unfinished {
			unfinished.add(describe(v))
		}
		if last.refused.total > 0 && !isLast {
			refusedEarlier.add(describe(v))
		}
		b.Progress(i+1, b.filesDone)
	}
	b.result.TreeID, b.result.Files = last.tree.String(), last.files

	b.addDamage("Some files may be missing, since the tar data stops without its end marker, as when tar is killed", unfinished)
	b.addDamage("Versions that are damaged, and have no commit", damaged)
	b.addDamage("Members of the archive that were refused", last.refused)
	b.addDamage("Members that were refused in earlier versions", refusedEarlier)
	b.notIncluded = append(b.notIncluded,
		"The original history, with its authors and messages: a tar.gz holds files only, so each commit here stands for one backup.",
		"Other branches and tags: only the default branch was stored, and it is restored as main.")
	b.notIncluded.addContents(last.Contents)
	b.notIncluded.addList("Empty folders, which git cannot hold", last.emptyFolders)

	return cmp.Or(pack.finish(), b.repo.writeFile(mainBranch, b.result.Commit+"\n"), b.repo.writeFile("HEAD", "ref: "+mainBranch+"\n"))
}

func (b *build) readTar(ctx context.Context, pack *packWriter, v openapi.ArchiveSource, versionsDone int, grow func(bytes int) error) (snapshot, error) {
	trees := treeBuilder{pack: pack, root: folder{}}
	contents, err := b.archives.Extract(ctx, target(v), func(m archive.Member) error {
		if b.MaxMemory > 0 {
			bytes := trees.memory + len(pack.objects)*objectBytes
			if bytes > b.MaxMemory {
				return refusal.TooLarge.New("%s has too many files for the serving sidecar, which keeps within a fixed amount of memory; run `github-backup-sidecar restore` on its host, which has no such limit", v.Name)
			}
			if err := grow(bytes); err != nil {
				return err
			}
		}
		if !m.Mode.IsDir() {
			b.filesDone++
			b.Progress(versionsDone, b.filesDone)
		}
		return trees.add(m)
	})
	if err != nil {
		return snapshot{}, err
	}
	tree, err := trees.write(contents)
	return snapshot{contents, tree, trees.files, trees.refused, trees.emptyFolders}, err
}

// commit adds a commit on top of the result's, dated as the archive was stored.
func (b *build) commit(pack *packWriter, s snapshot) error {
	var text strings.Builder
	fmt.Fprintf(&text, "tree %s\n", s.tree)
	if b.result.Commit != "" {
		fmt.Fprintf(&text, "parent %s\n", b.result.Commit)
	}
	signature := fmt.Sprintf("%s %d +0000", author, max(0, s.ModifiedAt.Unix()))
	fmt.Fprintf(&text, "author %s\ncommitter %s\n\nRestore the backup of %s\n\nArchive: %q\n", signature, signature, s.ModifiedAt.UTC().Format(time.RFC3339), s.Name)
	if s.Commit != "" {
		fmt.Fprintf(&text, "Version: %s\n", s.Commit)
	}
	id, err := pack.add(commitObject, []byte(text.String()))
	b.result.Commit = id.String()
	b.result.Commits++
	return err
}

func describe(v openapi.ArchiveSource) string {
	if v.Commit == "" {
		return quote(v.Name) + " in the folder"
	}
	return fmt.Sprintf("%s in commit %.12s", quote(v.Name), v.Commit)
}
