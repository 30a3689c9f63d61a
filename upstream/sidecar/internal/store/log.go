package store

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
)

var errReachedKnown = errors.New("reached a known commit")

// readLog fills in the commits and changes of h. It reads back from Head only
// as far as a commit that known has, and takes the rest from there.
func (h *History) readLog(ctx context.Context, known *History) error {
	if h.Head == "" {
		return nil
	}
	log := logParser{known: known}
	err := h.git.Run(ctx, nil, log.parse,
		"log", "--first-parent", "-m", "--root", "--raw", "--no-renames", "--no-abbrev", "-z", "--format=%H %ct", h.Head, "--")
	if err != nil && !errors.Is(err, errReachedKnown) {
		return err
	}
	if err := h.readSizes(ctx, log.changes); err != nil {
		return err
	}
	slices.Reverse(log.commits)
	h.commits = slices.Concat(known.commits[:log.shared], log.commits)
	h.numbers = make(map[string]int, len(h.commits))
	for i, c := range h.commits {
		h.numbers[c.id] = i + 1
	}
	for i, c := range log.changes {
		log.changes[i].Number = h.numbers[c.Commit]
	}
	slices.SortStableFunc(log.changes, func(a, b Change) int { return cmp.Compare(a.Number, b.Number) })
	h.Changes = slices.Concat(known.upTo(log.shared), log.changes)
	h.Files = map[string]Change{}
	for _, c := range h.Changes {
		if c.Blob == "" {
			delete(h.Files, c.Name)
		} else {
			h.Files[c.Name] = c
		}
	}
	return nil
}

// A logParser collects commits and changes, newest first.
type logParser struct {
	known   *History
	shared  int // the number of the first known commit that was reached
	commits []commit
	changes []Change
}

// parse reads fields that end in NUL. A commit is "id time". Each file that it
// changed follows as ":oldmode newmode oldblob newblob status" and a path.
func (p *logParser) parse(r io.Reader) error {
	fields := bufio.NewReaderSize(r, 64<<10)
	for {
		field, err := fields.ReadString(0)
		if err == io.EOF && field == "" { //nolint:errorlint // only a bare EOF is a clean end
			return nil
		}
		if err != nil {
			return err
		}
		words := strings.Fields(strings.Trim(field, ":\n\x00"))
		switch {
		case len(words) == 2:
			err = p.addCommit(words[0], words[1])
		case len(words) == 5 && len(p.commits) > 0:
			var path string
			path, err = fields.ReadString(0)
			p.addChange(strings.TrimSuffix(path, "\x00"), regularBlob(words[0], words[2]), regularBlob(words[1], words[3]))
		default:
			err = fmt.Errorf("unexpected field %q", field)
		}
		if err != nil {
			return err
		}
	}
}

func (p *logParser) addCommit(id, unixTime string) error {
	p.shared = p.known.Number(id)
	if p.shared > 0 {
		return errReachedKnown
	}
	seconds, err := strconv.ParseInt(unixTime, 10, 64)
	p.commits = append(p.commits, commit{id, time.Unix(seconds, 0).UTC()})
	return err
}

func (p *logParser) addChange(name, oldBlob, newBlob string) {
	if FormatOf(name) == "" || oldBlob == newBlob {
		return
	}
	c := p.commits[len(p.commits)-1]
	p.changes = append(p.changes, Change{Commit: c.id, Time: c.time, Name: name, Blob: strings.Clone(newBlob)})
}

// regularBlob returns id for a regular file, and "" for a link, a submodule or no file.
func regularBlob(mode, id string) string {
	if strings.HasPrefix(mode, "100") {
		return id
	}
	return ""
}

// readSizes sets Size or Missing in each change that has a blob.
func (h *History) readSizes(ctx context.Context, changes []Change) error {
	var ids strings.Builder
	for _, c := range changes {
		if c.Blob != "" {
			ids.WriteString(c.Blob + "\n")
		}
	}
	if ids.Len() == 0 {
		return nil
	}
	return h.git.Run(ctx, strings.NewReader(ids.String()), func(r io.Reader) error {
		lines := bufio.NewScanner(r)
		for i := range changes {
			c := &changes[i]
			if c.Blob == "" {
				continue
			}
			if !lines.Scan() {
				return cmp.Or(lines.Err(), io.ErrUnexpectedEOF)
			}
			size, err := strconv.ParseInt(lines.Text(), 10, 64) // the other answer is "ID missing"
			c.Size, c.Missing = size, err != nil
		}
		return nil
	}, "cat-file", "--batch-check=%(objectsize)", "--buffer")
}
