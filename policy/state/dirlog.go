package state

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The directory's log is a file for each day. A position is DAY.OFFSET.
const (
	logFolder = "audit"
	logExt    = ".jsonl"
	logChunk  = 64 << 10
)

func (d *dirStore) logPath(day string) string {
	return filepath.Join(d.root, logFolder, day+logExt)
}

func (d *dirStore) appendLog(ctx context.Context, now time.Time, lines [][]byte, durable bool) error {
	unlock, err := d.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	path := d.logPath(now.Format(time.DateOnly))
	if err := mkdirAllSync(filepath.Dir(path)); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	if endsMidLine(file) {
		lines = slices.Concat([][]byte{{'\n'}}, lines)
	}
	_, err = file.Write(bytes.Join(lines, nil))
	if err == nil && durable {
		err = errors.Join(file.Sync(), syncDir(filepath.Dir(path)))
	}
	return errors.Join(err, file.Close())
}

// endsMidLine reports whether a writer died in the middle of the last line.
func endsMidLine(file *os.File) bool {
	info, err := file.Stat()
	if err != nil || info.Size() == 0 {
		return err != nil
	}
	var last [1]byte
	_, err = file.ReadAt(last[:], info.Size()-1)
	return err != nil || last[0] != '\n'
}

func (d *dirStore) scanLog(ctx context.Context, before string, visit func(string, []byte) bool) error {
	lastDay, offset, _ := strings.Cut(before, ".")
	lastEnd, err := strconv.ParseUint(offset, 10, 63)
	if _, badDay := time.Parse(time.DateOnly, lastDay); before != "" && (err != nil || badDay != nil) {
		return ErrBadPosition
	}
	days, err := listNames[string](d, logFolder, logExt)
	if err != nil {
		return err
	}
	for _, day := range slices.Backward(days) {
		end := int64(math.MaxInt64)
		if day == lastDay {
			end = int64(lastEnd)
		} else if before != "" && day > lastDay {
			continue
		}
		more := true
		err := linesBackward(d.logPath(day), end, func(start int64, line []byte) bool {
			more = ctx.Err() == nil && visit(day+"."+strconv.FormatInt(start, 10), line)
			return more
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // else it was trimmed just now
			return err
		}
		if !more {
			break
		}
	}
	return ctx.Err()
}

// linesBackward visits the lines of a file that lie before end, last first.
func linesBackward(path string, end int64, visit func(start int64, line []byte) bool) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	var rest []byte // what has been read from start on, and not yet visited
	for start := min(end, info.Size()); start > 0; {
		// Doubling keeps the cost of a long line linear.
		size := min(start, int64(max(logChunk, len(rest))))
		start -= size
		chunk := make([]byte, size, int(size)+len(rest))
		if _, err := file.ReadAt(chunk, start); err != nil {
			return err
		}
		for rest = append(chunk, rest...); len(rest) > 0; {
			cut := bytes.LastIndexByte(rest[:len(rest)-1], '\n') + 1
			if cut == 0 && start > 0 {
				break
			}
			if !visit(start+int64(cut), rest[cut:]) {
				return nil
			}
			rest = rest[:cut]
		}
	}
	return nil
}

func (d *dirStore) trimLog(_ context.Context, olderThan time.Time) error {
	days, err := listNames[string](d, logFolder, logExt)
	for _, day := range days {
		if began, parseErr := time.Parse(time.DateOnly, day); parseErr == nil && passed(began.AddDate(0, 0, 1), olderThan) {
			err = errors.Join(err, os.RemoveAll(d.logPath(day)))
		}
	}
	return err
}
