package gitwire

import (
	"fmt"
	"io"
	"slices"

	"github.com/warden/warden/broker/internal/scrub"
)

const (
	// heldMargins is how much data gathers, in margins, before it is searched.
	heldMargins = 4
	// maxMessage suits the smaller of git's two sizes of side band.
	maxMessage = 995
)

// heldData is the data that has yet to be searched. Its packets stay as they were cut, since a server that puts all
// its lines in a side band has one in each.
type heldData struct {
	bytes   []byte
	packets []heldPacket
}

type heldPacket struct {
	// head is the packet's length and band, or empty in a bare pack.
	head []byte
	size int
}

func (r *Reply) holdData(head, data []byte) error {
	r.data.bytes = append(r.data.bytes, data...)
	r.data.packets = append(r.data.packets, heldPacket{slices.Clone(head), len(data)})
	if margin := r.Scrubber.Margin(); len(r.data.bytes) >= heldMargins*margin {
		return r.releaseData(margin)
	}
	return nil
}

// releaseData passes on the packets that end before the last keep bytes, in which a secret may have begun.
func (r *Reply) releaseData(keep int) error {
	held := &r.data
	if len(held.packets) == 0 {
		return nil
	}
	secrets := r.Scrubber.Overwrite(held.bytes)
	if secrets > 0 && !r.DataIsText {
		return ErrSecretInPack
	}
	r.Redactions += secrets
	rest := held.bytes
	gone := 0
	for _, packet := range held.packets {
		if len(rest)-packet.size < keep {
			break
		}
		if err := r.write(packet.head, rest[:packet.size]); err != nil {
			return err
		}
		rest = rest[packet.size:]
		gone++
	}
	held.bytes = append(held.bytes[:0], rest...)
	held.packets = slices.Delete(held.packets, 0, gone)
	return nil
}

// A messageStream takes the text of the message band to the scrubber.
type messageStream struct {
	text *io.PipeWriter
	// The rest is set when done is closed.
	done       chan struct{}
	redactions int
	err        error
}

func (r *Reply) passMessage(text []byte) error {
	if r.messages == nil {
		source, sink := io.Pipe()
		stream := &messageStream{text: sink, done: make(chan struct{})}
		go func() {
			defer close(stream.done)
			stream.redactions, stream.err = r.Scrubber.Copy(messageWriter{r}, source, scrub.Sized)
			source.CloseWithError(stream.err)
		}()
		r.messages = stream
	}
	_, err := r.messages.text.Write(text)
	return err
}

// endMessages waits until the client has the messages so far. With a cause, those that are held back are dropped.
func (r *Reply) endMessages(cause error) error {
	stream := r.messages
	if stream == nil {
		return nil
	}
	r.messages = nil
	stream.text.CloseWithError(cause)
	<-stream.done
	r.Redactions += stream.redactions
	return stream.err
}

// A messageWriter puts scrubbed text back into packets.
type messageWriter struct{ reply *Reply }

func (w messageWriter) Write(text []byte) (int, error) {
	for part := range slices.Chunk(text, maxMessage) {
		head := fmt.Appendf(nil, "%04x%c", lengthBytes+1+len(part), messageBand)
		if err := w.reply.write(head, part); err != nil {
			return 0, err
		}
	}
	return len(text), nil
}

func (w messageWriter) Flush() error { return w.reply.flush() }
