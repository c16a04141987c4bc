package files

import (
	"bytes"
	"io"
	"maps"
	"math"
	"sync"

	"github.com/warden/warden/broker/internal/scrub"
	"github.com/warden/warden/broker/kind/ssh/internal/remotefs"
)

// blockBytes is the window of an SSH channel.
const blockBytes = 2 << 20

// blocks reads a file at any offset, less the secrets. Each block is scrubbed with a margin on both sides, so reads
// at chosen offsets cannot add up to a secret. It keeps three blocks at most, and serves one read at a time.
type blocks struct {
	file     *remotefs.File
	scrubber *scrub.Scrubber
	near     map[int64]*block
	// given and redactions are for the log.
	given, redactions int
}

type block struct {
	fetching sync.WaitGroup
	clean    []byte
	// uncounted is the number of its secrets, until it is first read.
	uncounted int
	err       error
}

func newBlocks(file *remotefs.File, scrubber *scrub.Scrubber) *blocks {
	return &blocks{file: file, scrubber: scrubber, near: map[int64]*block{}}
}

// read fills p, unless the file ends first.
func (b *blocks) read(p []byte, offset int64) (n int, err error) {
	if offset < 0 || offset > math.MaxInt64/2 {
		return 0, nil
	}
	for n < len(p) {
		at := offset + int64(n)
		current := b.await(at / blockBytes)
		if current.err != nil {
			return 0, current.err
		}
		b.redactions += current.uncounted
		current.uncounted = 0
		if at%blockBytes >= int64(len(current.clean)) {
			break
		}
		n += copy(p[n:], current.clean[at%blockBytes:])
	}
	b.given += n
	return n, nil
}

// await returns a block, and starts on the next. The one before stays, since reads come a little out of order.
func (b *blocks) await(index int64) *block {
	maps.DeleteFunc(b.near, func(other int64, far *block) bool {
		isFar := other < index-1 || other > index+1
		if isFar {
			far.fetching.Wait()
		}
		return isFar
	})
	current := b.start(index)
	current.fetching.Wait()
	if len(current.clean) == blockBytes {
		b.start(index + 1)
	}
	return current
}

func (b *blocks) start(index int64) *block {
	if b.near[index] == nil {
		fresh := &block{}
		fresh.fetching.Go(func() { b.fetch(fresh, index*blockBytes) })
		b.near[index] = fresh
	}
	return b.near[index]
}

func (b *blocks) fetch(into *block, start int64) {
	margin := int64(b.scrubber.Margin())
	from := max(start-margin, 0)
	length := start + blockBytes + margin - from
	buffer := bytes.NewBuffer(make([]byte, 0, min(max(b.file.Size-from, 0), length)+bytes.MinRead))
	if _, into.err = buffer.ReadFrom(io.LimitReader(b.file.From(from), length)); into.err != nil {
		return
	}
	text := buffer.Bytes()
	into.uncounted = b.scrubber.Overwrite(text)
	text = text[min(int(start-from), len(text)):]
	into.clean = text[:min(blockBytes, len(text))]
}
