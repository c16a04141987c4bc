package object

import (
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"os"
	"path/filepath"
	"sort"
	"strings"

	"github.com/warden/warden/cmd/warden/internal/sandbox/nolink"
)

// The layout of packs and their indexes is in gitformat-pack(5).
const (
	fanoutStart = 8
	hashesStart = fanoutStart + 256*4

	offsetDelta = 6
	hashDelta   = 7

	maxPacks      = 256
	maxDeltaDepth = 4095
	maxUnpacked   = 32 << 20
)

var packedKinds = map[byte]string{1: "commit", 2: "tree", 3: "blob", 4: "tag"}

type pack struct{ index, data *os.File }

// A place is where an object starts in a pack.
type place struct {
	pack   *pack
	offset int64
}

func listPacks(folder string) []*pack {
	var packs []*pack
	entries, _ := nolink.ReadDir(filepath.Join(folder, "pack"))
	for _, entry := range entries {
		stem, isIndex := strings.CutSuffix(filepath.Join(folder, "pack", entry.Name()), ".idx")
		if !isIndex || len(packs) == maxPacks {
			continue
		}
		// A file that cannot be opened is nil, and fails every read.
		index, _ := nolink.Open(stem + ".idx")
		data, _ := nolink.Open(stem + ".pack")
		packs = append(packs, &pack{index: index, data: data})
	}
	return packs
}

func (p *pack) close() {
	_ = p.index.Close()
	_ = p.data.Close()
}

// indexBytes returns zeros for what cannot be read. A wrong place does no harm, since the object's hash is checked.
func (p *pack) indexBytes(offset, size int64) []byte {
	data := make([]byte, size)
	_, _ = p.index.ReadAt(data, offset)
	return data
}

func (p *pack) indexNumber(offset int64) int64 {
	return int64(binary.BigEndian.Uint32(p.indexBytes(offset, 4)))
}

// find returns the offset of the object with this hash.
func (p *pack) find(hash []byte) (int64, bool) {
	size := int64(len(hash))
	var first int64
	if hash[0] > 0 {
		first = p.indexNumber(fanoutStart + 4*int64(hash[0]-1))
	}
	end := p.indexNumber(fanoutStart + 4*int64(hash[0]))
	i, isFound := sort.Find(int(max(end-first, 0)), func(i int) int {
		return bytes.Compare(hash, p.indexBytes(hashesStart+(first+int64(i))*size, size))
	})
	if !isFound {
		return 0, false
	}
	count := p.indexNumber(fanoutStart + 4*255)
	offsetsStart := hashesStart + count*(size+4)
	offset := p.indexNumber(offsetsStart + 4*(first+int64(i)))
	if offset <= math.MaxInt32 {
		return offset, true
	}
	large := offsetsStart + 4*count + 8*(offset&math.MaxInt32)
	return p.indexNumber(large)<<32 | p.indexNumber(large+4), true
}

// unpack returns the object at a place, with its deltas applied.
func (s *Store) unpack(at place, hashSize, depth int) (object, error) {
	if known, ok := s.unpacked[at]; ok {
		return known, nil
	}
	if depth > maxDeltaDepth || at.offset <= 0 {
		return object{}, errDamaged
	}
	s.buffer.Reset(io.NewSectionReader(at.pack.data, at.offset, maxSize))
	kind, base, err := s.readPackHeader(at, hashSize)
	if err != nil {
		return object{}, err
	}
	found := object{kind: packedKinds[kind]}
	found.data, err = s.inflate()
	if err != nil {
		return object{}, err
	}
	if kind == offsetDelta || kind == hashDelta {
		found, err = s.unpackDelta(found.data, base, hashSize, depth)
		if err != nil {
			return object{}, err
		}
	}
	s.remember(at, found)
	return found, nil
}

// readPackHeader returns an object's kind, and the place of its base if it is a delta.
func (s *Store) readPackHeader(at place, hashSize int) (byte, place, error) {
	first, err := s.buffer.ReadByte()
	if err == nil && first >= 0x80 {
		_, err = binary.ReadUvarint(s.buffer) // the rest of the size
	}
	if err != nil {
		return 0, place{}, err
	}
	kind := first >> 4 & 7
	base := place{pack: at.pack}
	switch kind {
	case offsetDelta:
		var distance int64
		distance, err = ReadVarint(s.buffer)
		base.offset = at.offset - distance
	case hashDelta:
		hash := make([]byte, hashSize)
		_, err = io.ReadFull(s.buffer, hash)
		base.offset, _ = at.pack.find(hash)
	}
	return kind, base, err
}

// ReadVarint reads a number as git writes the distance to a delta's base, and all numbers in a reftable.
func ReadVarint(from io.ByteReader) (int64, error) {
	number := int64(-1)
	for range 8 {
		c, err := from.ReadByte()
		if err != nil {
			return 0, err
		}
		number = (number+1)<<7 | int64(c&0x7f)
		if c < 0x80 {
			return number, nil
		}
	}
	return 0, errDamaged
}

func (s *Store) unpackDelta(delta []byte, at place, hashSize, depth int) (object, error) {
	base, err := s.unpack(at, hashSize, depth+1)
	if err != nil {
		return object{}, err
	}
	data, err := applyDelta(base.data, delta)
	s.work += len(data)
	if err != nil || s.work > maxWork {
		return object{}, errDamaged
	}
	return object{kind: base.kind, data: data}, nil
}

func (s *Store) remember(at place, found object) {
	if s.unpackedSize > maxUnpacked {
		clear(s.unpacked)
		s.unpackedSize = 0
	}
	s.unpacked[at] = found
	s.unpackedSize += len(found.data)
}

// applyDelta follows a delta's instructions, each of which copies a part of base or inserts new bytes.
func applyDelta(base, delta []byte) ([]byte, error) {
	instructions := bytes.NewBuffer(delta)
	for range 2 { // the sizes of the base and the result
		if _, err := binary.ReadUvarint(instructions); err != nil {
			return nil, err
		}
	}
	var result []byte
	for instructions.Len() > 0 && len(result) <= maxSize {
		code, _ := instructions.ReadByte()
		if code < 0x80 {
			result = append(result, instructions.Next(int(code))...)
			continue
		}
		start := readSparse(instructions, code&0x0f)
		size := readSparse(instructions, code>>4&0x07)
		if size == 0 {
			size = 0x10000
		}
		if start+size > int64(len(base)) {
			return nil, errDamaged
		}
		result = append(result, base[start:start+size]...)
	}
	return result, nil
}

// readSparse reads a number of which only the bytes named by the bits in present are written.
func readSparse(from *bytes.Buffer, present byte) int64 {
	var number int64
	for i := range 4 {
		if present>>i&1 == 1 {
			c, _ := from.ReadByte()
			number |= int64(c) << (8 * i)
		}
	}
	return number
}
