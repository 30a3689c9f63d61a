package archive

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
)

const gzipMagic = "\x1f\x8b"

// gunzip reads a series of gzip streams. Unlike gzip.Reader, it allows the
// zeros with which bsdtar pads what it writes to a pipe.
type gunzip struct {
	source   *bufio.Reader
	gzip     gzip.Reader
	started  bool
	inStream bool
	err      error
}

func (g *gunzip) Read(p []byte) (n int, err error) {
	for n == 0 && len(p) > 0 && g.err == nil {
		if !g.inStream {
			g.err = g.nextStream()
			continue
		}
		n, g.err = g.gzip.Read(p)
		if errors.Is(g.err, io.EOF) {
			g.inStream, g.err = false, nil
		}
	}
	return n, g.err
}

func (g *gunzip) nextStream() error {
	next, err := g.source.Peek(len(gzipMagic))
	if len(next) == 0 {
		return err
	}
	if g.started && string(next) != gzipMagic {
		return cmp.Or(skipPadding(g.source), io.EOF)
	}
	g.started, g.inStream = true, true
	err = g.gzip.Reset(g.source)
	g.gzip.Multistream(false)
	return err
}

// skipPadding reads r to its end, and wants only zeros.
func skipPadding(r io.Reader) error {
	buf := make([]byte, 16<<10)
	for {
		n, err := r.Read(buf)
		switch {
		case err != nil && err != io.EOF:
			return err
		case bytes.Count(buf[:n], []byte{0}) != n:
			return errTrailing
		case err == io.EOF:
			return nil
		}
	}
}
