package budget

import (
	"bytes"
	"context"
	"io"
)

// ReadAll reads r to its end, or to one byte past limit, so a result longer than limit means that there was too much.
// length is r's declared length, which r must not exceed, or -1. pause may be nil.
//
// The caller must release the share, even after an error, which comes with the bytes that were read before it.
func (p *Pool) ReadAll(ctx context.Context, r io.Reader, length, limit int64, pause Pause) ([]byte, *Share, error) {
	if length < 0 || length > limit {
		return p.readGrowing(ctx, r, limit+1, pause)
	}
	share, err := p.reserve(ctx, length, pause)
	if err != nil {
		return nil, nil, err
	}
	// The spare byte lets r report its end, at which net/http frees or watches the connection.
	data, _, err := readUpTo(r, length+1)
	return data, share, err
}

// readGrowing reads up to maxSize bytes of a body whose length is unknown. It moves up a lane each time that it has
// filled its share. It only ever waits for a later lane than the one that it holds, so two readers cannot wait for
// each other.
func (p *Pool) readGrowing(ctx context.Context, r io.Reader, maxSize int64, pause Pause) ([]byte, *Share, error) {
	var (
		parts [][]byte
		size  int64
		share *Share
		ended bool
		err   error
	)
	// allowed is how many bytes the share covers.
	allowed := min(maxFreeSize, maxSize)
	for size < maxSize && !ended {
		if size == allowed {
			allowed = min(p.laneFor(size+1).largest, maxSize)
			var larger *Share
			larger, err = p.reserve(ctx, allowed, pause)
			if err != nil {
				break
			}
			share.Release()
			share = larger
		}
		// Each part doubles what has been read, up to 1 MiB a part, so that little is allocated past the body's end.
		partSize := min(max(size, maxFreeSize), mib, allowed-size)
		var part []byte
		part, ended, err = readUpTo(r, partSize)
		parts = append(parts, part)
		size += int64(len(part))
	}
	share.Shrink(size)
	if len(parts) == 1 {
		return parts[0], share, err
	}
	return bytes.Join(parts, nil), share, err
}

// readUpTo reads size bytes, or fewer if r ends or fails, either of which sets ended.
// Unlike io.ReadFull, it tells a body that ended from one that was cut short: only the second is an error.
func readUpTo(r io.Reader, size int64) (data []byte, ended bool, err error) {
	data = make([]byte, 0, size)
	for len(data) < cap(data) {
		n, err := r.Read(data[len(data):cap(data)])
		data = data[:len(data)+n]
		if err == io.EOF {
			return data, true, nil
		}
		if err != nil {
			return data, true, err
		}
	}
	return data, false, nil
}
