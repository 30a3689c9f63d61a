package archive

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar/internal/host"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
	"github-backup-mcp/upstream/sidecar/internal/store"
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
	legacy := name + "." + store.FormatTar
	tried, rules := []string{legacy}, []string{"legacy_name"}
	if name != repo {
		stem := strings.ToLower(strings.Replace(repo, "/", "__", 1))
		tried = []string{stem + "." + store.FormatBundle, stem + "." + store.FormatTar, legacy}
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
	cloned, cloning := d.clones().find(name)
	switch {
	case len(found) > 1:
		err = refusal.NotFound.New("%s; %d files differ from the last only in letter case, so give the name in its exact case", missing, len(found))
	case cloning:
		err = refusal.Changing.New("%s; its clone folder changed in the last minute, so the worker is making the archive or has only just stopped; try again in a minute", missing)
	case cloned:
		err = refusal.NotFound.New("%s; its clone folder is there, but nothing in it has changed for over a minute, so a run stopped before it made the archive; %s", missing, auditAdvice)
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
		if store.FormatOf(e.Name()) == "" || !keep(e.Name()) {
			continue
		}
		info, err := root.Stat(e.Name())
		switch {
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

// stemOf returns an archive's name without its extension.
func stemOf(name string) string { return strings.TrimSuffix(name, "."+store.FormatOf(name)) }

func describe(name string, info fs.FileInfo) openapi.Archive {
	sum := sha256.Sum256(fmt.Appendln(nil, info.Size(), info.ModTime().UnixNano(), host.ChangeStamp(info)))
	return openapi.Archive{
		Name:       name,
		Format:     store.FormatOf(name),
		SizeBytes:  info.Size(),
		ModifiedAt: info.ModTime().UTC(),
		Version:    hex.EncodeToString(sum[:12]),
	}
}
