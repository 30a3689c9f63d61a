package history

import (
	"encoding/base64"
	"encoding/binary"
	"slices"
	"time"

	"github-backup-mcp/openapi"
)

// packed is a list of attempts or of log lines in a binary form, which takes a
// tenth of the memory. Unpacking copies no text. The saved index holds this
// form, so a change to it needs a new savedVersion.
type packed string

func (p packed) MarshalText() ([]byte, error) {
	return base64.StdEncoding.AppendEncode(nil, []byte(p)), nil
}

func (p *packed) UnmarshalText(text []byte) error {
	data, err := base64.StdEncoding.AppendDecode(nil, text)
	*p = packed(data)
	return err
}

var packedStatuses = [...]string{Completed, Failed, Oversized, unexplained}

// The bits that are packed above a status.
const (
	recordedBit = 1 << (iota + 2)
	unreadBit
	sameRepoBit // the name is that of the attempt before
)

// A packer builds a packed list.
type packer struct {
	data []byte
	repo string // of the last attempt
}

func (w *packer) int(n int64)      { w.data = binary.AppendVarint(w.data, n) }
func (w *packer) text(s string)    { w.int(int64(len(s))); w.data = append(w.data, s...) }
func (w *packer) time(t time.Time) { w.int(t.Unix()); w.int(int64(t.Nanosecond())) }

func (w *packer) attempt(a *Attempt) {
	bits := int64(slices.Index(packedStatuses[:], a.Status))
	if a.Recorded {
		bits |= recordedBit
	}
	if a.unread {
		bits |= unreadBit
	}
	if a.Repo == w.repo {
		w.int(bits | sameRepoBit)
	} else {
		w.int(bits)
		w.text(a.Repo)
	}
	w.repo = a.Repo
	w.int(a.RunID)
	w.time(a.At)
	w.text(a.Error)
	w.text(a.Commit)
	w.int(a.Size)
}

func packAttempts(attempts []Attempt) packed {
	var w packer
	for i := range attempts {
		w.attempt(&attempts[i])
	}
	return packed(w.data)
}

func packLines(lines []openapi.Log) packed {
	var w packer
	for _, line := range lines {
		w.int(line.ID)
		w.time(line.CreatedAt)
		w.text(line.Repository)
		w.text(line.Message)
	}
	return packed(w.data)
}

// An unpacker is the part of a packed list that is still to be read.
type unpacker string

func (r *unpacker) int() int64 {
	n, size := binary.Varint([]byte((*r)[:min(len(*r), binary.MaxVarintLen64)]))
	*r = (*r)[max(size, 1):]
	return n
}

func (r *unpacker) text() string {
	n := r.int()
	s := (*r)[:n]
	*r = (*r)[n:]
	return string(s)
}

func (r *unpacker) time() time.Time { return time.Unix(r.int(), r.int()).UTC() }

// appendAttempts unpacks p onto the end of attempts.
func (p packed) appendAttempts(attempts []Attempt) []Attempt {
	var repo string
	for r := unpacker(p); r != ""; {
		bits := r.int()
		if bits&sameRepoBit == 0 {
			repo = r.text()
		}
		attempts = append(attempts, Attempt{
			Repo: repo, RunID: r.int(), At: r.time(), Error: r.text(), Commit: r.text(), Size: r.int(),
			Status: packedStatuses[bits%recordedBit], Recorded: bits&recordedBit != 0, unread: bits&unreadBit != 0,
		})
	}
	return attempts
}

// errorLines unpacks the error lines of a run.
func (p packed) errorLines(runID int64) (lines []openapi.Log) {
	for r := unpacker(p); r != ""; {
		lines = append(lines, openapi.Log{ID: r.int(), CreatedAt: r.time(), Repository: r.text(), Message: r.text(), RunID: &runID, Level: "error"})
	}
	return lines
}
