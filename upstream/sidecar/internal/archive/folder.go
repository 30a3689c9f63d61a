package archive

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar/internal/host"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
)

const (
	formatBundle = "bundle"
	formatTar    = "tar.gz"
	maxNameBytes = 255 // of a file, on the usual file systems

	// A damaged file is at rest once nothing has been written to it for
	// restTime, or for stallTime if the worker's clone still stands beside it.
	restTime  = 2 * time.Second
	stallTime = time.Minute
	// A clone untouched for longer than this was left by a run that died.
	cloneTime = time.Hour
)

// A Folder is the path of the folder of archives. It is opened for each use,
// so that it may be replaced or mounted anew while the sidecar runs.
type Folder string

// List returns the archives, sorted by name.
func (d Folder) List() ([]openapi.Archive, error) {
	return d.archives(func(string) bool { return true })
}

// Lookup finds the archive of repo, which is owner/name or a bare name.
func (d Folder) Lookup(repo string) (openapi.ArchiveMatch, error) {
	if err := openapi.CheckRepo(repo); err != nil {
		return openapi.ArchiveMatch{}, refusal.Invalid.New("repo: %v", err)
	}
	name := repo[strings.Index(repo, "/")+1:]
	legacy := name + "." + formatTar
	tried, rules := []string{legacy}, []string{"legacy_name"}
	if name != repo {
		stem := strings.ToLower(strings.Replace(repo, "/", "__", 1))
		tried = []string{stem + "." + formatBundle, stem + "." + formatTar, legacy}
		rules = []string{"owner_bundle", "owner_tar_gz", "legacy_name"}
	}
	// Going by the folder's own names keeps case exact on any file system.
	found, err := d.archives(func(n string) bool { return slices.Contains(tried, n) || strings.EqualFold(n, legacy) })
	if err != nil {
		return openapi.ArchiveMatch{}, err
	}
	for i, want := range tried {
		if at := slices.IndexFunc(found, func(a openapi.Archive) bool { return a.Name == want }); at >= 0 {
			return openapi.ArchiveMatch{Archive: found[at], ResolvedBy: rules[i]}, nil
		}
	}
	if len(found) == 1 {
		return openapi.ArchiveMatch{Archive: found[0], ResolvedBy: "legacy_name_any_case"}, nil
	}
	missing := fmt.Sprintf("no archive of %s: looked for %s", repo, strings.Join(tried, ", "))
	switch age, cloned := d.cloneAge(name); {
	case len(found) > 1:
		err = refusal.NotFound.New("%s; %d files differ from the last only in letter case, so give the name in its exact case", missing, len(found))
	case cloned && age < cloneTime:
		err = refusal.Changing.New("%s; its clone folder is there, so the worker is making the archive; try again when the backup run has ended", missing)
	case cloned:
		err = refusal.NotFound.New("%s; its clone folder is there but old, so a run stopped before it made the archive; back the repository up again", missing)
	case name == repo:
		err = refusal.NotFound.New("%s; check the name, or give it as owner/name", missing)
	default:
		err = refusal.NotFound.New("%s; check the name, and whether its last backup failed", missing)
	}
	return openapi.ArchiveMatch{}, err
}

// Disk reports the space on the folder's disk.
func (d Folder) Disk() (openapi.DiskSpace, error) {
	total, available, err := host.DiskSpace(string(d))
	if err != nil {
		return openapi.DiskSpace{}, errFolder(err)
	}
	return openapi.DiskSpace{ArchivePath: string(d), TotalDiskBytes: total, AvailableDiskBytes: available}, nil
}

// archives describes the regular files with an archive's name that keep accepts.
func (d Folder) archives(keep func(name string) bool) ([]openapi.Archive, error) {
	root, err := os.OpenRoot(string(d))
	if err != nil {
		return nil, errFolder(err)
	}
	defer root.Close()
	entries, err := os.ReadDir(string(d))
	if err != nil {
		return nil, errFolder(err)
	}
	found := []openapi.Archive{}
	for _, e := range entries {
		if formatOf(e.Name()) == "" || !keep(e.Name()) {
			continue
		}
		switch info, err := root.Stat(e.Name()); {
		case err == nil && info.Mode().IsRegular():
			found = append(found, describe(e.Name(), info))
		case err != nil && e.Type().IsRegular() && !errors.Is(err, fs.ErrNotExist):
			return nil, errFolder(err)
		}
	}
	return found, nil
}

func errFolder(cause error) error {
	return refusal.NotConfigured.Wrap(cause, "the sidecar cannot read its archive folder; check BACKUP_ARCHIVE_PATH and the folder's permissions")
}

// formatOf returns "" for a name that is not that of an archive in the folder.
func formatOf(name string) string {
	for _, format := range []string{formatBundle, formatTar} {
		if strings.HasSuffix(name, "."+format) && len(name) <= maxNameBytes && !strings.ContainsAny(name, "/\\\x00") && utf8.ValidString(name) {
			return format
		}
	}
	return ""
}

func stemOf(a openapi.Archive) string { return strings.TrimSuffix(a.Name, "."+a.Format) }

func describe(name string, info fs.FileInfo) openapi.Archive {
	sum := sha256.Sum256(fmt.Appendln(nil, info.Size(), info.ModTime().UnixNano(), host.ChangeStamp(info)))
	return openapi.Archive{
		Name:       name,
		Format:     formatOf(name),
		SizeBytes:  info.Size(),
		ModifiedAt: info.ModTime().UTC(),
		Version:    hex.EncodeToString(sum[:12]),
	}
}

// A file is an open archive, as it was when opened.
type file struct {
	openapi.Archive
	*os.File
	Name string // that of the archive; the os.File's is a path of this host
}

func (d Folder) open(t Target) (*file, error) {
	if formatOf(t.Name) == "" {
		return nil, refusal.Invalid.New("an archive's name ends in .bundle or .tar.gz and has no slash; look the repository up to get it")
	}
	f, info, err := d.openRegular(t.Name)
	switch {
	case errors.Is(err, fs.ErrNotExist) && t.Version != "":
		return nil, errChanging(t.Name)
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, errNotRegular):
		return nil, refusal.NotFound.Wrap(err, "there is no archive called %q; look the repository up again", t.Name)
	case errors.Is(err, fs.ErrPermission):
		return nil, refusal.NotConfigured.Wrap(err, "the sidecar's user may not read %s; check the file's permissions", t.Name)
	case err != nil:
		return nil, err
	}
	a := describe(t.Name, info)
	if t.Version != "" && t.Version != a.Version {
		f.Close()
		return nil, errChanging(t.Name)
	}
	return &file{a, f, a.Name}, nil
}

var errNotRegular = errors.New("not a regular file inside the archive folder")

// openRegular opens a regular file without leaving the folder.
func (d Folder) openRegular(name string) (*os.File, fs.FileInfo, error) {
	root, err := os.OpenRoot(string(d))
	if err != nil {
		return nil, nil, errFolder(err)
	}
	defer root.Close()
	// Without O_NONBLOCK, opening a FIFO would wait for a writer.
	f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		// Package os has no sentinel for a link that leads out of the root.
		if info, statErr := root.Lstat(name); statErr == nil && !info.Mode().IsRegular() {
			err = errNotRegular
		}
		return nil, nil, err
	}
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		f.Close()
		return nil, nil, errors.Join(err, errNotRegular)
	}
	return f, info, nil
}

// reader reads the file from its start, until ctx ends.
func (f *file) reader(ctx context.Context) io.Reader {
	section := io.NewSectionReader(f, 0, f.SizeBytes)
	return readerFunc(func(p []byte) (int, error) {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		return section.Read(p)
	})
}

type readerFunc func([]byte) (int, error)

func (read readerFunc) Read(p []byte) (int, error) { return read(p) }

// changed reports whether the name no longer leads to this version.
func (d Folder) changed(a openapi.Archive) bool {
	f, err := d.open(Target{a.Name, a.Version})
	if err == nil {
		f.Close()
	}
	return err != nil
}

// stillWriting reports whether a file that looks damaged is only unfinished.
// It watches a fresh one until it changes or has come to rest.
func (d Folder) stillWriting(ctx context.Context, a openapi.Archive) bool {
	age := time.Since(a.ModifiedAt).Abs()
	if _, cloned := d.cloneAge(stemOf(a)); cloned && age < stallTime {
		return true
	}
	const step = 50 * time.Millisecond
	for ; age < restTime && ctx.Err() == nil; age += step {
		time.Sleep(step)
		if d.changed(a) {
			return true
		}
	}
	return false
}

// cloneAge finds the folder in which the worker clones the repository called
// name, and returns the time since it last changed.
func (d Folder) cloneAge(name string) (age time.Duration, found bool) {
	entries, _ := os.ReadDir(string(d)) // the clone is only a hint
	for _, e := range entries {
		if e.IsDir() && e.Name() != ".git" && strings.EqualFold(e.Name(), name) {
			if info, err := e.Info(); err == nil {
				return time.Since(info.ModTime()), true
			}
		}
	}
	return 0, false
}
