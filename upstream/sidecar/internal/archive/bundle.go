package archive

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
)

func (s *Store) verifyBundle(ctx context.Context, f *file, v *openapi.Verification) error {
	hash := sha256.New()
	r := bufio.NewReaderSize(io.TeeReader(f.reader(ctx), hash), bufferBytes)
	h, err := readBundleHeader(f, r)
	if err != nil {
		return err
	}
	if err := h.checkPackTrailer(f, r); err != nil {
		return err
	}
	v.SHA256 = hex.EncodeToString(hash.Sum(nil))
	v.Refs, v.TotalRefs = h.refs[:min(len(h.refs), maxRefsSent)], len(h.refs)
	if why := s.whyNotUnpack(f, h); why != nil {
		v.NotChecked = append(v.NotChecked, refusal.From(why).Message+
			". Its pack matches its own checksum, but neither the objects in it nor that the refs have all they need was checked.")
		return nil
	}
	if err := s.scratch.drop(f.Name); err != nil {
		return err
	}
	v.PackVerified = true
	return s.unpacked(ctx, f, func(git, *bundleHeader) error { return nil })
}

func (s *Store) whyNotUnpack(f *file, h *bundleHeader) error {
	switch {
	case h.partial:
		return refusal.NotFound.New("%s is an incremental or filtered bundle: it cannot restore the repository alone, so it is not unpacked", f.Name)
	case f.SizeBytes > s.limits.bundleBytes:
		return refusal.TooLarge.New("%s is over the limit of %d GiB, so it is not unpacked", f.Name, s.limits.bundleBytes>>30)
	}
	return nil
}

// unpacked calls use with a scratch repository that holds the whole bundle.
func (s *Store) unpacked(ctx context.Context, f *file, use func(git, *bundleHeader) error) error {
	h, err := readBundleHeader(f, bufio.NewReaderSize(f.reader(ctx), bufferBytes))
	if err != nil {
		return err
	}
	if err := s.whyNotUnpack(f, h); err != nil {
		return err
	}
	repo, filled, err := s.scratch.take(f.Archive)
	if err != nil {
		return err
	}
	g := git{dir: repo.dir, timeout: s.limits.gitTime}
	if !filled {
		if err := unbundle(ctx, g, f, h); err != nil {
			return errors.Join(err, s.scratch.drop(f.Name))
		}
	}
	defer s.scratch.rest(repo)
	return use(g, h)
}

// unbundle takes the steps of a clone. `git bundle verify` reads only the
// header, and `git bundle unbundle` wants a path where we have a descriptor.
func unbundle(ctx context.Context, g git, f *file, h *bundleHeader) error {
	if err := g.run(ctx, nil, nil, "init", "--quiet", "--bare", "--template=", "--object-format="+h.objectFormat); err != nil {
		return err
	}
	if _, err := f.Seek(h.size, io.SeekStart); err != nil {
		return err
	}
	if err := g.run(ctx, f.File, nil, "index-pack", "--stdin"); err != nil {
		return blame(err, f.Name, "git cannot unpack it, since its pack is cut short or altered")
	}
	var tips strings.Builder
	for _, ref := range h.refs {
		tips.WriteString(ref.ObjectID + "\n")
	}
	if err := g.run(ctx, strings.NewReader(tips.String()), nil, "rev-list", "--objects", "--quiet", "--stdin"); err != nil {
		return blame(err, f.Name, "it lacks objects that its refs need, as when it was made from a shallow clone")
	}
	return nil
}

func (s *Store) indexBundle(ctx context.Context, f *file, x *index) error {
	return s.unpacked(ctx, f, func(g git, h *bundleHeader) error {
		branch := h.defaultBranch()
		x.ref = strings.Clone(branch.Name)
		err := g.run(ctx, nil, x.addTree, "ls-tree", "-r", "-t", "-l", "-z", branch.ObjectID)
		if err != nil && strings.Contains(err.Error(), "not a tree object") { // a tag may name a lone blob
			return refusal.NotFound.Wrap(err, "%s has no branch, and its first ref leads to no files", f.Name)
		}
		return err
	})
}

// addTree reads the records of ls-tree: "mode type object size\tpath\x00".
func (x *index) addTree(r io.Reader) error {
	kinds := map[string]kind{"040": kindDirectory, "100": kindFile, "120": kindSymlink, "160": kindSubmodule}
	records := bufio.NewReaderSize(r, bufferBytes)
	for {
		record, err := records.ReadSlice(0)
		if err == io.EOF {
			return nil
		} else if errors.Is(err, bufio.ErrBufferFull) {
			return refusal.TooLarge.New("%s has a path over the limit of %d KiB; restore the archive to read it", x.archive.Name, bufferBytes>>10)
		}
		about, name, _ := strings.Cut(strings.TrimSuffix(string(record), "\x00"), "\t")
		fields := strings.Fields(about)
		if err != nil || len(fields) != 4 || len(fields[0]) != 6 {
			return errors.Join(err, fmt.Errorf("unexpected record %q from git ls-tree", about))
		}
		e := entry{kind: kinds[fields[0][:3]], position: int32(len(x.entries))}
		e.size, _ = strconv.ParseInt(fields[3], 10, 64) // "-" for all but blobs
		if err := x.add(name, fields[2], e); err != nil {
			return err
		}
	}
}

func (s *Store) readBlob(ctx context.Context, f *file, id string, size int64) ([]byte, error) {
	content := make([]byte, size)
	return content, s.unpacked(ctx, f, func(g git, _ *bundleHeader) error {
		return g.run(ctx, nil, func(r io.Reader) error {
			_, err := io.ReadFull(r, content)
			return err
		}, "cat-file", "blob", id)
	})
}
