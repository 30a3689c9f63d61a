package archive

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
)

const maxChecksumBytes = 1 << 20

// matchChecksum compares sum with the one in the archive's .sha256 file, and
// returns that one, or "" if there is no such file. A file that is there but
// of no use is an error, so that it cannot pass for no checksum at all.
func (d Folder) matchChecksum(a openapi.Archive, sum string) (string, error) {
	name := a.Name + ".sha256"
	f, info, err := d.openRegular(name)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	var text []byte
	if err == nil {
		defer f.Close()
		// PowerShell saves text as UTF-16.
		text, err = io.ReadAll(transform.NewReader(io.LimitReader(f, maxChecksumBytes), unicode.BOMOverride(transform.Nop)))
	}
	if err != nil {
		return "", refusal.NotConfigured.Wrap(err, "the sidecar cannot read %s; make it a regular file that the sidecar's user may read", name)
	}
	want := recordedSum(string(text), a.Name)
	switch {
	case want == sum:
		return want, nil
	case want == "":
		return "", refusal.Damaged.New("%s holds no SHA-256 of %s in the format of sha256sum, though the archive itself shows no damage; write the checksum again", name, a.Name)
	case info.ModTime().Before(a.ModifiedAt):
		return "", refusal.Damaged.New("checksum mismatch: %s has the SHA-256 %s, but %s records %s. The archive is newer than that record: either the checksum step has not run since the last backup, or the archive was altered", a.Name, sum, name, want)
	default:
		return "", refusal.Damaged.New("checksum mismatch: %s has the SHA-256 %s, but %s records %s. That record is the newer, so the archive has changed on the disk, or the record is wrong; %s", a.Name, sum, name, want, auditAdvice)
	}
}

// recordedSum returns the checksum in the output of sha256sum, with or without
// --tag: that of the only line, or else of the last line that names the file.
func recordedSum(text, name string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	var found string
	for _, line := range lines {
		// sha256sum starts the line with a backslash if the path holds one.
		line = strings.TrimPrefix(strings.Join(strings.Fields(line), " "), `\`)
		sum, file, _ := strings.Cut(line, " ")
		if tagged, ok := strings.CutPrefix(line, "SHA256 ("); ok {
			file, sum, _ = strings.Cut(tagged, ") = ")
		}
		raw, err := hex.DecodeString(sum)
		if err == nil && len(raw) == sha256.Size && (len(lines) == 1 || path.Base(strings.TrimPrefix(file, "*")) == name) {
			found = strings.ToLower(sum)
		}
	}
	return found
}
