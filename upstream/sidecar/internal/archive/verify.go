package archive

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"slices"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
	"github-backup-mcp/upstream/sidecar/internal/store"
)

// Verify reads the whole archive, whatever earlier calls found, and compares it
// with the store. The remote may be nil. With listBlobs, it also lists the files' blob IDs.
func (r *Reader) Verify(ctx context.Context, t Target, remote *store.Remote, listBlobs bool) (openapi.Verification, error) {
	// A store that cannot be read is reported below. The archive is checked all the same.
	h, err := r.store.History(r.running)
	if err != nil {
		h = &store.History{}
	}
	v := openapi.Verification{Refs: []openapi.ArchiveRef{}, NotChecked: []string{}}
	err = r.job(ctx, t, func(ctx context.Context, f *file) error { return r.verify(ctx, f, h, listBlobs, &v) }, func() {})
	if err != nil {
		return v, err
	}
	state, err := r.store.PushState(r.running, remote)
	if err != nil {
		v.NotChecked = append(v.NotChecked, "Whether it is committed and pushed was not checked, since "+refusal.From(err).Message+".")
		return v, nil
	}
	if !state.IsGit {
		return v, nil
	}
	stored := state.Files[t.Name]
	if t.Commit != "" {
		stored, _ = state.VersionAt(t.Name, state.Number(v.Archive.Commit))
	}
	v.Committed = stored.Blob == v.Blob
	v.Pushed = new(v.Committed && state.StoredBy(stored, state.Pushed))
	if state.RemoteErr != nil {
		v.NotChecked = append(v.NotChecked, "Whether it is pushed goes by the store's own record, since "+state.Remote.Message+".")
	}
	return v, nil
}

// verify checks f and computes both of its hashes in one pass.
func (r *Reader) verify(ctx context.Context, f *file, h *store.History, listBlobs bool, v *openapi.Verification) error {
	v.Archive = f.Archive
	var blobs blobLister
	visit := func(*member) error { return nil }
	if listBlobs {
		visit = blobs.add
	}
	checksum, fileID := sha256.New(), h.NewBlobHash(f.SizeBytes)
	var contents *summary
	var header *bundleHeader
	err := f.stream(ctx, func(data io.Reader) (err error) {
		data = io.TeeReader(data, io.MultiWriter(checksum, fileID))
		if f.Format == store.FormatBundle {
			header, err = checkBundle(f, bufio.NewReaderSize(data, bufferBytes))
		} else {
			contents, err = r.walkTar(ctx, f, data, visit)
		}
		return err
	})
	if err != nil {
		return err
	}
	v.SHA256, v.Blob = hex.EncodeToString(checksum.Sum(nil)), hex.EncodeToString(fileID.Sum(nil))
	if header != nil {
		contents, err = r.verifyObjects(ctx, f, header, visit, v)
		if err != nil {
			return err
		}
	}
	if contents != nil {
		if contents.unfinished {
			return f.errDamaged("it is cut short: "+noEndMarker, nil)
		}
		v.TotalFiles = new(contents.files)
		v.LFSPointers, v.TotalLFSPointers = slices.Sorted(slices.Values(contents.lfsPointers.first)), contents.lfsPointers.total
		v.Submodules, v.TotalSubmodules = contents.submodules.first, contents.submodules.total
		v.NotChecked = append(v.NotChecked, contents.warnings()...)
		if listBlobs {
			v.Blobs = blobs.list(contents.topFolder)
		}
	}
	if f.Commit != "" {
		if v.Blob != f.Version {
			return f.errDamaged("its bytes are not those that were committed", nil)
		}
		return nil
	}
	r.blobIDs.put(f.Archive, v.Blob)
	v.ExpectedSHA256, err = r.matchChecksum(f.Archive, v.SHA256)
	return err
}

// verifyObjects unpacks a bundle anew. The summary is nil if its files cannot be
// listed, and then v says why.
func (r *Reader) verifyObjects(ctx context.Context, f *file, h *bundleHeader, visit func(*member) error, v *openapi.Verification) (*summary, error) {
	v.Refs, v.TotalRefs, v.HeadCommit = h.firstRefs, h.totalRefs, h.head.ObjectID
	if why := r.whyNotUnpack(f, h); why != nil {
		v.NotChecked = append(v.NotChecked, refusal.From(why).Message+
			". Its pack matches its own checksum, but neither the objects in it nor that the refs have all they need was checked.")
		return nil, nil
	}
	if err := r.scratch.drop(f.Name); err != nil {
		return nil, err
	}
	err := r.unpacked(ctx, f, func(b bundleRepo) (err error) {
		v.HeadCommit, err = b.headCommit(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	v.PackVerified = true
	contents, err := r.walkBundle(ctx, f, visit)
	if why := refusal.From(err); why.Code == refusal.NotFound || why.Code == refusal.TooLarge {
		v.NotChecked = append(v.NotChecked, "Its files were not counted: "+why.Message+".")
		return nil, nil
	}
	return contents, err
}
