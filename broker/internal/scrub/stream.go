package scrub

import (
	"errors"
	"io"
	"sync"
	"time"
)

const (
	// minMargin is the margin for all but a secret of several KiB.
	minMargin = 64 << 10
	// bufferMargins is the size of a copy's buffer, in margins.
	bufferMargins = 4
	// pause is how long a stream's whole lines wait for more to follow.
	pause = 30 * time.Millisecond
)

// Margin is how much text on either side of a byte must be seen to know whether that byte is part of a secret.
func (s *Scrubber) Margin() int {
	// No usual encoding spreads a needle further than this.
	const spread = 8
	margin := minMargin
	for _, n := range s.needles {
		for margin < spread*len(n.text) {
			margin *= 2
		}
	}
	return margin
}

// Settled returns the start of clean, a scrubbed text that was cut short, without an end that could be the first part
// of a secret.
func (s *Scrubber) Settled(clean []byte) []byte {
	return clean[:max(settledLines(clean), len(clean)-s.Margin())]
}

// Flusher is a writer that may keep what it is given until Flush.
type Flusher interface {
	io.Writer
	Flush() error
}

// Source says what sort of stream is copied, which decides when it is flushed.
type Source int

const (
	// Sized is a body of a known length. Its whole lines are flushed when it pauses.
	Sized Source = iota
	// Open is a body of an unknown length. It is also flushed if it pauses before its first byte.
	Open
	// Events is an Open body of server-sent events. Each event is flushed as soon as it ends.
	Events
)

// buffers holds the buffers for the usual margin, since making one costs more than a small copy.
var buffers = sync.Pool{New: func() any { return new([bufferMargins * minMargin]byte) }}

// Copy scrubs src into dst with masks that keep every length, and returns how many secrets there were.
//
// It holds back the last Margin bytes, whatever they are, until src ends or pauses. If src fails, what was held back
// is dropped, since it could end in part of a secret. If dst fails during a pause, Copy closes src.
// After an error the caller must abort its reply, so that the client does not take the part for the whole.
func (s *Scrubber) Copy(dst Flusher, src io.ReadCloser, source Source) (count int, err error) {
	c := &copier{dst: dst, src: src, source: source, margin: s.Margin(), masks: overwriter{scrubber: s}}
	if c.margin == minMargin {
		pooled, _ := buffers.Get().(*[bufferMargins * minMargin]byte)
		defer buffers.Put(pooled)
		c.buffer = pooled[:]
	} else {
		c.buffer = make([]byte, bufferMargins*c.margin)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.stopTimer()
	if source != Sized {
		c.awaitPause()
	}
	for c.err == nil {
		c.step()
	}
	if errors.Is(c.err, io.EOF) {
		return c.masks.count, nil
	}
	return c.masks.count, c.err
}

// A copier is one Copy under way. Its lock is free only during a read, which is when the timer can act.
type copier struct {
	dst    Flusher
	src    io.ReadCloser
	source Source
	margin int

	mu    sync.Mutex
	masks overwriter
	// buffer[start:end] has been read, and not yet written.
	buffer     []byte
	start, end int
	// timer calls paused. isTiming means that it is running, and need not be started again.
	timer    *time.Timer
	isTiming bool
	// err is why the copy has ended. It is io.EOF if all went well.
	err error
}

func (c *copier) waiting() []byte { return c.buffer[c.start:c.end] }

// step reads once, and writes what has become safe to let go. It needs the lock, and frees it during the read.
func (c *copier) step() {
	if len(c.buffer)-c.end < c.margin/2 {
		// There is little room left to read into, so what waits moves to the front.
		c.end = copy(c.buffer, c.waiting())
		c.start = 0
	}
	room := c.buffer[c.end:]
	c.mu.Unlock()
	n, err := c.src.Read(room)
	c.mu.Lock()
	if c.err != nil {
		return
	}
	c.end += n
	waiting := len(c.waiting())
	switch {
	case err == io.EOF: // A wrapped EOF is a body that was cut short.
		c.release(waiting)
		c.endWith(err)
	case err != nil:
		c.endWith(err)
	case waiting >= 2*c.margin:
		// One margin stays behind, since a secret that starts in what goes may end in it.
		c.release(waiting - c.margin)
		c.isTiming = false // The stream is flowing, so the wait for a pause starts again.
	case c.source == Events:
		c.releaseEvents(n)
	}
	if c.err == nil {
		c.awaitPause()
	}
}

// releaseEvents flushes the events that the last fresh bytes have ended.
func (c *copier) releaseEvents(fresh int) {
	// The blank line may have begun just before the fresh bytes.
	from := max(len(c.waiting())-fresh-len("\r\n\r"), 0)
	if end := lastEventEnd(c.waiting(), from); end > 0 {
		c.release(end)
		c.flush()
	}
}

// awaitPause starts the timer, unless it is running.
func (c *copier) awaitPause() {
	switch {
	case c.timer == nil:
		c.timer = time.AfterFunc(pause, c.paused)
	case !c.isTiming:
		c.timer.Reset(pause)
	}
	c.isTiming = true
}

// paused sends on the lines that are safe to let go, so that a slow stream is not held up. The timer calls it.
func (c *copier) paused() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err != nil {
		return
	}
	c.isTiming = false
	c.release(settledLines(c.waiting()))
	c.flush()
	if c.err != nil {
		_ = c.src.Close() // This only wakes the read; the error to report is dst's.
	}
}

// release scrubs and writes the first length bytes that wait.
func (c *copier) release(length int) {
	if length == 0 {
		return
	}
	text := c.waiting()
	c.masks.overwrite(text, length)
	c.start += length
	_, err := c.dst.Write(text[:length])
	c.endWith(err)
}

func (c *copier) flush() {
	if c.err == nil {
		c.endWith(c.dst.Flush())
	}
}

// endWith ends the copy for the reason err, unless that is nil or the copy has ended already.
func (c *copier) endWith(err error) {
	if c.err == nil {
		c.err = err
	}
}

func (c *copier) stopTimer() {
	if c.timer != nil {
		c.timer.Stop()
	}
}
