package archive

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github-backup-mcp/upstream/sidecar/internal/git"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
)

// A bundleRepo is a scratch repository that holds a whole bundle.
type bundleRepo struct {
	git.Runner
	header *bundleHeader
}

func (r *Reader) whyNotUnpack(f *file, h *bundleHeader) error {
	switch {
	case h.partial:
		return refusal.NotFound.New("%s is an incremental or filtered bundle: it cannot restore the repository alone, so it is not unpacked", f.Name)
	case f.SizeBytes > r.limits.bundleBytes:
		return refusal.TooLarge.New("%s is over the limit of %d GiB, so it is not unpacked", f.Name, r.limits.bundleBytes>>30)
	}
	return nil
}

// header reads a bundle as far as its pack.
func (f *file) header(ctx context.Context) (h *bundleHeader, err error) {
	err = f.stream(ctx, func(data io.Reader) (err error) {
		h, err = readBundleHeader(f, bufio.NewReaderSize(data, bufferBytes), io.Discard)
		return cmp.Or(err, fs.SkipAll)
	})
	if !errors.Is(err, fs.SkipAll) {
		return nil, err
	}
	return h, nil
}

// unpacked calls use with the bundle unpacked.
func (r *Reader) unpacked(ctx context.Context, f *file, use func(bundleRepo) error) error {
	h, err := f.header(ctx)
	if err != nil {
		return err
	}
	if err := r.whyNotUnpack(f, h); err != nil {
		return err
	}
	repo, filled, err := r.scratch.take(f.Archive)
	if err != nil {
		return err
	}
	b := bundleRepo{git.Runner{Dir: repo.dir, Timeout: r.limits.gitTime}, h}
	if !filled {
		if err := b.unbundle(ctx, f); err != nil {
			return errors.Join(err, r.scratch.drop(f.Name))
		}
	}
	defer r.scratch.release(repo)
	return use(b)
}

// unbundle takes the steps of a clone. `git bundle verify` reads only the
// header, and `git bundle unbundle` wants a path where we have a stream.
func (b bundleRepo) unbundle(ctx context.Context, f *file) error {
	if err := b.Run(ctx, nil, nil, "init", "--quiet", "--bare", "--template=", "--object-format="+b.header.objectFormat); err != nil {
		return err
	}
	tips, err := os.Create(filepath.Join(b.Dir, "tips")) // there may be too many to keep in memory
	if err != nil {
		return err
	}
	defer os.Remove(tips.Name())
	defer tips.Close()
	err = f.stream(ctx, func(data io.Reader) error {
		pack := bufio.NewReaderSize(data, bufferBytes)
		if _, err := readBundleHeader(f, pack, tips); err != nil {
			return err
		}
		return b.indexPack(ctx, f, pack)
	})
	if err != nil {
		return err
	}
	if _, err := tips.Seek(0, io.SeekStart); err != nil {
		return err
	}
	err = b.Run(ctx, tips, nil, "rev-list", "--objects", "--quiet", "--stdin")
	return f.gitError(err, "it lacks objects that its refs need, as when it was made from a shallow clone")
}

func (b bundleRepo) indexPack(ctx context.Context, f *file, pack io.Reader) error {
	path := filepath.Join(b.Dir, "objects", "pack", "pack-bundle.pack")
	if err := b.Run(ctx, pack, nil, "index-pack", "--stdin", path); err != nil {
		return f.gitError(err, "git cannot unpack it, since its pack is cut short or altered")
	}
	// On a pipe, git stops at the pack's end and ignores what follows.
	info, err := os.Stat(path)
	if err == nil && info.Size() != f.SizeBytes-b.header.size {
		return f.errDamaged("other data follows its pack", nil)
	}
	return err
}

// gitError turns git's verdict on a bundle into a refusal. A git that was
// killed, or that this host let down, has said nothing about the bundle.
func (f *file) gitError(err error, how string) error {
	if !git.Fatal(err) {
		return err
	}
	if fault := git.HostFault(err); fault != "" {
		return refusal.NotConfigured.Wrap(err, "git could not unpack %s on the sidecar's host (%s), so the bundle was not checked; see the sidecar's log", f.Name, fault)
	}
	return f.errDamaged(how, err)
}

// headCommit returns the commit of the chosen ref, or "" for a tag of something else.
func (b bundleRepo) headCommit(ctx context.Context) (string, error) {
	return b.Output(ctx, "rev-list", "--max-count=1", b.header.head.ObjectID)
}

func (r *Reader) readBlob(ctx context.Context, f *file, id string, size int64) ([]byte, error) {
	content := make([]byte, size)
	return content, r.unpacked(ctx, f, func(b bundleRepo) error {
		return b.Run(ctx, nil, func(out io.Reader) error {
			_, err := io.ReadFull(out, content)
			return err
		}, "cat-file", "blob", id)
	})
}
