package scrub

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
)

// holdBack is how much of a stream waits for what follows. It is the same
// whatever the text: holding back only what looks like a secret would give the secret away.
const holdBack = 64 << 10

var buffers = sync.Pool{New: func() any { return new([4 * holdBack]byte) }}

// Copy scrubs src into dst, and returns how many secrets there were. With events,
// it writes all that it has at the end of each server-sent event. If src fails,
// what was held back is dropped, since it could end in part of a secret.
func (s *Scrubber) Copy(dst io.Writer, src io.Reader, events bool) (count int, err error) {
	pooled, _ := buffers.Get().(*[4 * holdBack]byte)
	defer buffers.Put(pooled)
	buffer, hold := pooled[:], holdBack
	for slices.ContainsFunc(s.needles, func(n needle) bool { return 8*len(n.text) > hold }) { // a secret of many KiB
		hold *= 2
		buffer = make([]byte, 4*hold)
	}
	// buffer[start:end] is waiting, and the first p.done bytes of it are under a mask that has been written.
	var start, end int
	var p pass
	emit := func(text []byte, upTo int) error {
		s.scan(&p, text, upTo)
		rest := text[min(p.done, upTo):upTo]
		if len(p.out) > 0 {
			rest = append(p.out, rest...)
		}
		p.out, p.done, start = p.out[:0], max(p.done-upTo, 0), start+upTo
		_, err := dst.Write(rest)
		return err
	}
	for err == nil {
		if len(buffer)-end < hold/2 {
			start, end = 0, copy(buffer, buffer[start:end])
		}
		n, readErr := src.Read(buffer[end:])
		fresh := max(end-start-len("\r\n\r"), 0)
		end += n
		text := buffer[start:end]
		eventEnd := 0
		if events {
			eventEnd = lastEventEnd(text, fresh)
		}
		switch {
		case errors.Is(readErr, io.EOF):
			err = emit(text, len(text))
			return p.count, err
		case readErr != nil:
			err = readErr
		case eventEnd > 0:
			err = emit(text[:eventEnd], eventEnd)
		case len(text) >= 2*hold:
			err = emit(text, len(text)-hold)
		}
	}
	return p.count, err
}

// lastEventEnd returns where the last blank line after from ends, or 0.
func lastEventEnd(text []byte, from int) (end int) {
	for _, blank := range []string{"\n\n", "\r\n\r\n", "\r\r"} {
		if at := bytes.LastIndex(text[from:], []byte(blank)); at >= 0 {
			end = max(end, from+at+len(blank))
		}
	}
	return end
}

// Wide returns a Scrubber for UTF-16 text too, which a stream is not decoded from.
func (s *Scrubber) Wide() *Scrubber { return s.wide() }

func (s *Scrubber) widen() *Scrubber {
	wide := s.With()
	for _, n := range s.needles {
		wide.add(needle{text: strings.Join(strings.Split(n.text, ""), "\x00")})
	}
	return wide
}

// InName reports whether a header's name, whose letter case is lost, holds a secret.
func (s *Scrubber) InName(name string) bool {
	return slices.ContainsFunc(s.needles, func(n needle) bool {
		return len(n.text) <= len(name) && strings.Contains(strings.ToLower(name), strings.ToLower(n.text))
	})
}
