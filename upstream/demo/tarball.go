package demo

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"path"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"
)

// gzipWriters are reused because making one costs more than compressing a small archive.
var gzipWriters = sync.Pool{New: func() any {
	z, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // fails only for an invalid level
	return z
}}

// tarball returns what GNU `tar -czf` makes of a clone of files in the folder top.
func tarball(top string, files []File, clonedAt time.Time) ([]byte, error) {
	const recordSize = 20 * 512
	plain := bytes.NewBuffer(make([]byte, 0, recordSize))
	w := tar.NewWriter(plain)
	var errs []error
	add := func(h tar.Header, content string) {
		h.ModTime, h.Size, h.Format = clonedAt.Truncate(time.Second), int64(len(content)), tar.FormatGNU
		h.Uname, h.Gname = "root", "root" // so that whoever unpacks it owns the files, root included
		errs = append(errs, w.WriteHeader(&h))
		_, err := io.WriteString(w, content)
		errs = append(errs, err)
	}
	added := map[string]bool{".": true}
	var addFolder func(name string)
	addFolder = func(name string) {
		if !added[name] {
			added[name] = true
			addFolder(path.Dir(name))
			add(tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o755}, "")
		}
	}
	addFolder(top)
	for _, f := range files {
		name := path.Join(top, f.Path)
		addFolder(path.Dir(name))
		switch f.Mode {
		case Submodule:
			addFolder(name)
		case Symlink:
			add(tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: f.Content, Mode: 0o777}, "")
		default:
			add(tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: int64(f.mode() & 0o777)}, f.Content)
		}
	}
	if err := errors.Join(append(errs, w.Close())...); err != nil {
		return nil, err
	}
	// GNU tar fills its last record with zeros.
	plain.Write(make([]byte, (recordSize-plain.Len()%recordSize)%recordSize))
	return compress(plain.Bytes())
}

func compress(data []byte) ([]byte, error) {
	var out bytes.Buffer
	z := gzipWriters.Get().(*gzip.Writer)
	defer gzipWriters.Put(z)
	z.Reset(&out)
	z.ModTime = time.Unix(0, 0) // gzip records no time for what it reads from a pipe
	_, err := z.Write(data)
	err = errors.Join(err, z.Close())
	return out.Bytes(), err
}
