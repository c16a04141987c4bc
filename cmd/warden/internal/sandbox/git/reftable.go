package git

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"

	"github.com/warden/warden/cmd/warden/internal/sandbox/git/object"
	"github.com/warden/warden/cmd/warden/internal/sandbox/nolink"
)

// The kinds of a reftable's records. The layout is in git's Documentation/technical/reftable.
const (
	deletedRecord = iota
	idRecord
	peeledRecord
	symbolicRecord
)

var errReftable = errors.New("a reftable is damaged")

// readReftable returns the refs in one reftable. A deleted one has no value.
func readReftable(path string) ([]ref, error) {
	data, err := nolink.ReadFile(path, maxRefTable)
	if err != nil {
		return nil, err
	}
	headerSize := 24
	hashSize := 20
	if len(data) < 32 || !bytes.HasPrefix(data, []byte("REFT")) {
		return nil, errReftable
	}
	if data[4] == 2 {
		headerSize = 28
	}
	if string(data[24:headerSize]) == "s256" {
		hashSize = 32
	}
	var refs []ref
	// The blocks of refs come first. The first one's length counts the file's header too.
	for len(data) > headerSize+4 && data[headerSize] == 'r' {
		length := int(binary.BigEndian.Uint32(data[headerSize:]) & 0xffffff)
		if length > len(data) || length < headerSize+6 {
			return refs, errReftable
		}
		recordsEnd := length - 2 - 3*int(binary.BigEndian.Uint16(data[length-2:]))
		if recordsEnd < headerSize+4 {
			return refs, errReftable
		}
		block, err := readRefRecords(bytes.NewBuffer(data[headerSize+4:recordsEnd]), hashSize)
		refs = append(refs, block...)
		if err != nil {
			return refs, err
		}
		data = bytes.TrimLeft(data[length:], "\x00")
		headerSize = 0
	}
	return refs, nil
}

func readRefRecords(records *bytes.Buffer, hashSize int) ([]ref, error) {
	var refs []ref
	var failure error
	number := func() int {
		read, err := object.ReadVarint(records)
		if err != nil || read > maxPointer<<3 {
			failure = errReftable
			return 0
		}
		return int(read)
	}
	var name string
	for records.Len() > 0 && failure == nil {
		shared := number()
		sizeAndKind := number()
		name = name[:min(shared, len(name))] + string(records.Next(sizeAndKind>>3))
		_, _ = object.ReadVarint(records) // when it was updated
		found := ref{name: name}
		switch sizeAndKind & 7 {
		case deletedRecord:
		case idRecord:
			found.value = hex.EncodeToString(records.Next(hashSize))
		case peeledRecord:
			found.value = hex.EncodeToString(records.Next(hashSize))
			records.Next(hashSize)
		case symbolicRecord:
			found.value = symbolicPrefix + string(records.Next(number()))
		default:
			failure = errReftable
		}
		if len(name) > maxPointer {
			failure = errReftable
		}
		refs = append(refs, found)
	}
	return refs, failure
}
