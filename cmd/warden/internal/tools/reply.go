package tools

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"io"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/warden/warden/broker"
	"github.com/warden/warden/broker/budget"
	"github.com/warden/warden/cmd/warden/internal/pace"
)

const (
	// maxInline is the longest text that the SDK encodes itself.
	maxInline = 4 << 10
	// pieceSize is how much is encoded at a time. Escapes can make text six times as long.
	pieceSize = 24 << 10
)

// A reply is the bulk of a result. The SDK encodes a random mark in place of each part.
type reply struct {
	// parts are in the order of the result.
	parts []part
	share *budget.Share
}

// A part is a long text or an image.
type part struct {
	// mark is what stands in its place in the encoded result.
	mark  []byte
	write func(io.Writer) error
}

// answer returns the result for the SDK, and keeps its bulk and its share for Write.
func (e *Exchange) answer(result broker.Result) *mcp.CallToolResult {
	r := &reply{share: result.Share}
	e.reply.Store(r)
	text := result.String()
	size := len(text)
	block := &mcp.TextContent{Text: text}
	if len(text) > maxInline {
		block.Text = rand.Text()
		r.parts = append(r.parts, part{
			mark:  []byte(block.Text),
			write: func(w io.Writer) error { return writeEscaped(w, text) },
		})
	}
	content := []mcp.Content{block}
	if result.Image != "" {
		image := result.Body
		size += len(image)
		standIn := []byte(rand.Text())
		r.parts = append(r.parts, part{
			mark:  base64.StdEncoding.AppendEncode(nil, standIn),
			write: func(w io.Writer) error { return writeBase64(w, image) },
		})
		content = append(content, &mcp.ImageContent{MIMEType: result.Image, Data: standIn})
	}
	r.share.Shrink(int64(size))
	pace.Held(size)
	return &mcp.CallToolResult{Content: content, IsError: result.Failed()}
}

// Write writes a message that the SDK has encoded, with the result's bulk put back. A nil Exchange has none.
func (e *Exchange) Write(w io.Writer, encoded []byte) error {
	for _, p := range e.parts() {
		before, after, found := bytes.Cut(encoded, p.mark)
		if !found {
			continue
		}
		if _, err := w.Write(before); err != nil {
			return err
		}
		if err := p.write(w); err != nil {
			return err
		}
		encoded = after
	}
	_, err := w.Write(encoded)
	return err
}

func (e *Exchange) parts() []part {
	if e == nil {
		return nil
	}
	if r := e.reply.Load(); r != nil {
		return r.parts
	}
	return nil
}

// pieces holds the buffers in which a piece is encoded, since growing one costs a quarter as much as the encoding.
var pieces = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// writeEscaped writes text as the inside of a JSON string.
func writeEscaped(w io.Writer, text string) error {
	quoted, _ := pieces.Get().(*bytes.Buffer)
	defer pieces.Put(quoted)
	// Some clients take U+2028 for the end of a line, so it is escaped as for JavaScript.
	options := json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.EscapeForJS(true))
	for text != "" {
		// A piece must not end within a character.
		end := min(len(text), pieceSize)
		for end < len(text) && end < pieceSize+utf8.UTFMax && !utf8.RuneStart(text[end]) {
			end++
		}
		quoted.Reset()
		if err := json.MarshalWrite(quoted, text[:end], options); err != nil {
			return err
		}
		withoutQuotes := quoted.Bytes()[1 : quoted.Len()-1]
		if _, err := w.Write(withoutQuotes); err != nil {
			return err
		}
		text = text[end:]
	}
	return nil
}

func writeBase64(w io.Writer, data []byte) error {
	encoder := base64.NewEncoder(base64.StdEncoding, w)
	if _, err := encoder.Write(data); err != nil {
		return err
	}
	return encoder.Close()
}
