package restore

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha1"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/klauspost/compress/zlib"
)

// An objectID is the SHA-1 name of a git object.
type objectID [sha1.Size]byte

func (id objectID) String() string { return hex.EncodeToString(id[:]) }

// An objectType has the number that a pack gives it.
type objectType byte

const (
	commitObject objectType = 1
	treeObject   objectType = 2
	blobObject   objectType = 3
)

func (t objectType) String() string { return [...]string{"", "commit", "tree", "blob"}[t] }

const (
	packHeaderBytes = 12
	bufferBytes     = 256 << 10
)

// A packWriter writes objects to a pack and its index, as gitformat-pack(5)
// describes them. Git's own ways in, add and fast-import, take about twice as
// long, which is most of the time of a restore.
type packWriter struct {
	file    *os.File
	out     *bufio.Writer
	size    int64
	crc     uint32 // of the object being written
	zlib    *zlib.Writer
	buffer  []byte
	objects map[objectID]packedObject
}

type packedObject struct {
	offset int64
	crc    uint32
}

// newPackWriter starts a pack in a repository. It must be closed.
func newPackWriter(gitDir string) (*packWriter, error) {
	f, err := os.Create(filepath.Join(gitDir, "objects", "pack", "tmp_pack"))
	if err != nil {
		return nil, err
	}
	p := &packWriter{file: f, out: bufio.NewWriterSize(f, bufferBytes), buffer: make([]byte, bufferBytes), objects: map[objectID]packedObject{}}
	p.zlib, _ = zlib.NewWriterLevel(p, zlib.BestSpeed) // the level is valid
	_, err = p.Write(make([]byte, packHeaderBytes))    // filled in once the objects are counted
	return p, err
}

func (p *packWriter) Close() error { return p.file.Close() }

// Write appends raw bytes to the pack.
func (p *packWriter) Write(data []byte) (int, error) {
	p.size += int64(len(data))
	p.crc = crc32.Update(p.crc, crc32.IEEETable, data)
	return p.out.Write(data)
}

// add stores an object, unless the pack has it already.
func (p *packWriter) add(t objectType, content []byte) (objectID, error) {
	sum := newObjectHash(t, int64(len(content)))
	sum.Write(content)
	id := objectID(sum.Sum(nil))
	if _, known := p.objects[id]; known {
		return id, nil
	}
	object, err := p.compress(t, int64(len(content)), bytes.NewReader(content))
	p.objects[id] = object
	return id, err
}

// addBlob is add for a file of any size.
func (p *packWriter) addBlob(size int64, content io.Reader) (objectID, error) {
	if size <= bufferBytes {
		if _, err := io.ReadFull(content, p.buffer[:size]); err != nil {
			return objectID{}, err
		}
		return p.add(blobObject, p.buffer[:size])
	}
	// The ID is known only once the object is written, so a duplicate is cut off again.
	sum := newObjectHash(blobObject, size)
	object, err := p.compress(blobObject, size, io.TeeReader(content, sum))
	id := objectID(sum.Sum(nil))
	if _, known := p.objects[id]; known || err != nil {
		return id, cmp.Or(err, p.truncate(object.offset))
	}
	p.objects[id] = object
	return id, nil
}

func newObjectHash(t objectType, size int64) hash.Hash {
	sum := sha1.New()
	fmt.Fprintf(sum, "%s %d\x00", t, size)
	return sum
}

func (p *packWriter) compress(t objectType, size int64, content io.Reader) (packedObject, error) {
	offset := p.size
	p.crc = 0
	// The type and the lowest four bits of the size, then the rest as a varint.
	header := []byte{byte(t)<<4 | byte(size&0xf)}
	if size > 0xf {
		header[0] |= 0x80
		header = binary.AppendUvarint(header, uint64(size>>4))
	}
	_, _ = p.Write(header) // the buffer keeps an error for the next write
	p.zlib.Reset(p)
	_, err := io.CopyBuffer(p.zlib, content, p.buffer)
	err = cmp.Or(err, p.zlib.Close())
	return packedObject{offset, p.crc}, err
}

// rollBack drops the objects that were added since the pack had this size.
func (p *packWriter) rollBack(size int64) error {
	maps.DeleteFunc(p.objects, func(_ objectID, o packedObject) bool { return o.offset >= size })
	return p.truncate(size)
}

func (p *packWriter) truncate(offset int64) error {
	if err := p.out.Flush(); err != nil {
		return err
	}
	p.size = offset
	_, err := p.file.Seek(offset, io.SeekStart)
	return cmp.Or(err, p.file.Truncate(offset))
}

// finish completes the pack and its index, and gives them the names that git looks for.
func (p *packWriter) finish() error {
	if err := p.out.Flush(); err != nil {
		return err
	}
	header := binary.BigEndian.AppendUint32([]byte("PACK\x00\x00\x00\x02"), uint32(len(p.objects)))
	if _, err := p.file.WriteAt(header, 0); err != nil {
		return err
	}
	sum := sha1.New()
	if _, err := io.CopyBuffer(sum, io.NewSectionReader(p.file, 0, p.size), p.buffer); err != nil {
		return err
	}
	checksum := objectID(sum.Sum(nil))
	_, err := p.file.Write(checksum[:])
	if err := cmp.Or(err, p.file.Close()); err != nil {
		return err
	}
	name := filepath.Join(filepath.Dir(p.file.Name()), "pack-"+checksum.String())
	if err := os.Rename(p.file.Name(), name+".pack"); err != nil {
		return err
	}
	return p.writeIndex(name+".idx", checksum)
}

// writeIndex writes version 2 of a pack's index.
func (p *packWriter) writeIndex(path string, packChecksum objectID) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	defer f.Close()
	sum := sha1.New()
	out := p.out
	out.Reset(io.MultiWriter(f, sum))
	// The buffer keeps any error for Flush.
	write := func(data []byte) { _, _ = out.Write(data) }
	writeUint32 := func(n uint32) { write(binary.BigEndian.AppendUint32(out.AvailableBuffer(), n)) }

	ids := slices.AppendSeq(make([]objectID, 0, len(p.objects)), maps.Keys(p.objects))
	slices.SortFunc(ids, func(a, b objectID) int { return bytes.Compare(a[:], b[:]) })
	write([]byte("\xfftOc\x00\x00\x00\x02"))
	count := 0
	for firstByte := range 256 {
		for count < len(ids) && int(ids[count][0]) == firstByte {
			count++
		}
		writeUint32(uint32(count))
	}
	for i := range ids {
		write(ids[i][:])
	}
	for _, id := range ids {
		writeUint32(p.objects[id].crc)
	}
	const large = 1 << 31 // an offset from here on goes in a table of its own
	var largeOffsets []byte
	for _, id := range ids {
		if offset := p.objects[id].offset; offset < large {
			writeUint32(uint32(offset))
		} else {
			writeUint32(large | uint32(len(largeOffsets)/8))
			largeOffsets = binary.BigEndian.AppendUint64(largeOffsets, uint64(offset))
		}
	}
	write(largeOffsets)
	write(packChecksum[:])
	if err := out.Flush(); err != nil {
		return err
	}
	_, err = f.Write(sum.Sum(nil))
	return cmp.Or(err, f.Close())
}
