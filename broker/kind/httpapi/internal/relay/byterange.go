package relay

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// ByteRange is the one range of a Range header.
type ByteRange struct {
	// first and last are offsets, and last is toTheEnd if it was left out.
	first, last int64
	// suffix, if set, asks for so many bytes from the end instead.
	suffix int64
}

// toTheEnd is past any real body, and leaves room to add a margin.
const toTheEnd = math.MaxInt64 / 2

var errNotOneRange = errors.New("must be one range of bytes, such as bytes=0-1023")

// ParseRange reads a Range header.
func ParseRange(header string) (ByteRange, error) {
	unit, spec, _ := strings.Cut(header, "=")
	first, last, hasDash := strings.Cut(strings.TrimSpace(spec), "-")
	if !strings.EqualFold(strings.TrimSpace(unit), "bytes") || !hasDash {
		return ByteRange{}, errNotOneRange
	}
	var r ByteRange
	switch {
	case first == "":
		r.suffix = parseOffset(last)
		if r.suffix <= 0 {
			return ByteRange{}, errNotOneRange
		}
	case last == "":
		r = ByteRange{first: parseOffset(first), last: toTheEnd}
	default:
		r = ByteRange{first: parseOffset(first), last: parseOffset(last)}
	}
	if r.first < 0 || r.last < r.first {
		return ByteRange{}, errNotOneRange
	}
	return r, nil
}

// parseOffset returns -1 for anything but digits.
func parseOffset(digits string) int64 {
	offset, err := strconv.ParseUint(digits, 10, 63)
	if err != nil {
		return -1
	}
	return int64(min(offset, toTheEnd))
}

// Header returns the Range header that asks for margin more bytes on each side.
func (r ByteRange) Header(margin int64) string {
	first := max(r.first-margin, 0)
	switch {
	case r.suffix > 0:
		return fmt.Sprintf("bytes=-%d", r.suffix+margin)
	case r.last == toTheEnd:
		return fmt.Sprintf("bytes=%d-", first)
	default:
		return fmt.Sprintf("bytes=%d-%d", first, r.last+margin)
	}
}

// FromTheEnd reports whether the range cannot be placed without a body's length.
func (r ByteRange) FromTheEnd() bool { return r.suffix > 0 }

// Within returns the offsets that the range covers in a body of this length. It covers none if last < first.
func (r ByteRange) Within(length int64) (first, last int64) {
	if r.suffix > 0 {
		return max(length-r.suffix, 0), length - 1
	}
	return r.first, min(r.last, length-1)
}
