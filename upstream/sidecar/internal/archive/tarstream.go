package archive

import (
	"bufio"
	"errors"
	"io"

	"github.com/klauspost/readahead"

	"github-backup-mcp/upstream/sidecar/internal/refusal"
)

// An archive over readAheadAbove is unpacked on a second core, since that takes
// longer than anything that is done with its files. To bound memory, only one is at a time.
const (
	readAheadAbove       = 4 << 20
	readAheadBuffers     = 8
	readAheadBufferBytes = 512 << 10
)

// A tarStream is the unpacked data of a tar.gz, up to a limit.
type tarStream struct {
	source   io.Reader
	limit    int64
	unpacked int64
	ended    bool // a read went past the end
}

// newTarStream may go on reading data, which has size bytes, until stop returns.
func (r *Reader) newTarStream(data io.Reader, size int64) (s *tarStream, stop func()) {
	s = &tarStream{source: &gunzip{source: bufio.NewReaderSize(data, bufferBytes)}, limit: r.limits.unpackedBytes}
	if size <= readAheadAbove || !r.readingAhead.TryLock() {
		return s, func() {}
	}
	ahead, _ := readahead.NewReaderSize(s.source, readAheadBuffers, readAheadBufferBytes) // the sizes are valid
	s.source = ahead
	return s, func() {
		ahead.Close()
		r.readingAhead.Unlock()
	}
}

func (s *tarStream) Read(p []byte) (int, error) {
	n, err := s.source.Read(p)
	if s.unpacked += int64(n); s.unpacked > s.limit {
		err = s.errTooLarge()
	}
	s.ended = errors.Is(err, io.EOF)
	return n, err
}

func (s *tarStream) errTooLarge() error {
	return refusal.TooLarge.New("the archive unpacks to more than %d GiB, which is the limit; check it on its host", s.limit>>30)
}
