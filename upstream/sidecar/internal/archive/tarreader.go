package archive

import (
	"archive/tar"
	"cmp"
	"errors"
	"io"
	"strconv"
	"strings"

	"github-backup-mcp/upstream/sidecar/internal/refusal"
)

// Package tar has no names for these types of header.
const (
	typeGNUDumpDir      = 'D' // a folder, under --listed-incremental
	typeGNULabel        = 'V'
	typeSolarisExtended = 'X' // PAX records for the next member
)

const maxExtendedHeaderBytes = 1 << 20 // as in package tar

var (
	errTrailing  = errors.New("other data follows its end (trailing bytes after the archive)")
	errNoMembers = errors.New("it holds no files")
)

// A tarReader turns the headers of a tar.gz into members.
type tarReader struct {
	stream     *tarStream
	tar        *tar.Reader
	headers    int
	maxHeaders int
	member     member

	readErr    error // from reading a member's content
	unfinished bool  // the data ended without the end marker
}

// next returns the next member, or io.EOF once all the data has been checked.
func (t *tarReader) next() (*member, error) {
	var extended map[string]string
	for {
		h, err := t.nextHeader()
		if err != nil {
			return nil, err
		}
		switch h.Typeflag {
		case tar.TypeXGlobalHeader, typeGNULabel: // notes, such as git archive's commit
			continue
		case typeSolarisExtended:
			extended, err = readPAXRecords(t.tar, h.Size)
			if err != nil {
				return nil, err
			}
			continue
		}
		h.Name, h.Linkname = cmp.Or(extended["path"], h.Name), cmp.Or(extended["linkpath"], h.Linkname)
		extended = nil
		m := t.describe(h)
		// Skip the root, and a file that GNU tar was given twice and so stored as a link to itself.
		if m.path != "" && (m.kind != kindHardlink || m.link != m.path) {
			return m, nil
		}
	}
}

func (t *tarReader) nextHeader() (*tar.Header, error) {
	h, err := t.tar.Next()
	switch {
	case err == io.EOF && t.headers == 0:
		return nil, errNoMembers
	case err == io.EOF && t.stream.ended:
		// Package tar forgives a missing end marker, which is all that shows
		// when tar was killed and its gzip finished in good order.
		t.unfinished = true
		return nil, io.EOF
	case err == io.EOF:
		return nil, cmp.Or(skipPadding(t.stream), io.EOF)
	case err != nil:
		return nil, err
	case t.headers >= t.maxHeaders:
		return nil, refusal.TooLarge.New("the archive has more than %d entries, which is the limit; check it on its host", t.maxHeaders)
	case h.Size > t.stream.limit-t.stream.unpacked:
		return nil, t.stream.errTooLarge()
	}
	t.headers++
	return h, nil
}

func (t *tarReader) describe(h *tar.Header) *member {
	t.member = member{name: h.Name, position: int32(t.headers), mode: h.Mode & 0o777, lfsSize: notLFS, content: t}
	m := &t.member
	m.path, m.escaped = cleanName(h.Name)
	switch h.Typeflag {
	case tar.TypeReg, tar.TypeCont, tar.TypeGNUSparse:
		m.kind, m.size = kindFile, h.Size
	case tar.TypeDir, typeGNUDumpDir:
		m.kind = kindDirectory
	case tar.TypeSymlink:
		m.kind, m.link = kindSymlink, h.Linkname
	case tar.TypeLink:
		m.kind = kindHardlink
		m.link, _ = cleanName(h.Linkname)
	}
	return m
}

// Read reads the current member, and remembers a failure so that it can be told
// apart from a visitor's own errors.
func (t *tarReader) Read(p []byte) (int, error) {
	n, err := t.tar.Read(p)
	if err != nil && err != io.EOF {
		t.readErr = err
	}
	return n, err
}

// readPAXRecords reads records of the form "length key=value\n".
func readPAXRecords(r io.Reader, size int64) (map[string]string, error) {
	if size > maxExtendedHeaderBytes {
		return nil, tar.ErrFieldTooLong
	}
	data, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	records := map[string]string{}
	for rest := strings.TrimRight(string(data), "\x00"); rest != ""; {
		digits, _, _ := strings.Cut(rest, " ")
		length, err := strconv.Atoi(digits)
		if err != nil || length < len(digits)+2 || length > len(rest) || strings.Contains(rest[:length], "\x00") {
			return nil, tar.ErrHeader
		}
		key, value, _ := strings.Cut(rest[len(digits)+1:length-1], "=")
		records[key], rest = value, rest[length:]
	}
	return records, nil
}
