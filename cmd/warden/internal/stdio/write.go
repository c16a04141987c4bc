package stdio

import (
	"context"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/warden/warden/broker"
	"github.com/warden/warden/cmd/warden/internal/tools"
	"github.com/warden/warden/preset"
)

// Write implements mcp.Connection.
func (c *conn) Write(ctx context.Context, message jsonrpc.Message) error {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	response, isResponse := message.(*jsonrpc.Response)
	if !isResponse {
		return c.writeMessageLocked(message)
	}
	// The id is freed before the write, since the client may use it again once it has the reply. It is freed only
	// under the lock, or replies would pile up for a client that has stopped reading.
	exchange := c.calls.finish(response.ID)
	if response.Error == nil {
		defer exchange.End(ctx, "")
		return c.writeResultLocked(response, exchange)
	}
	code := preset.InvalidRequest
	if errors.Is(response.Error, context.Canceled) {
		code = broker.Cancelled
	}
	exchange.End(ctx, code)
	return c.writeMessageLocked(message)
}

func (c *conn) writeMessageLocked(message jsonrpc.Message) error {
	data, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	return c.endLineLocked(data)
}

// writeResultLocked puts the envelope round a result by hand, so that its bulk can be written piece by piece.
func (c *conn) writeResultLocked(response *jsonrpc.Response, exchange *tools.Exchange) error {
	id, err := json.Marshal(response.ID.Raw(), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	c.bufferLocked([]byte(`{"jsonrpc":"2.0","id":`), id, []byte(`,"result":`))
	if err := exchange.Write(c.writer, response.Result); err != nil {
		return err
	}
	return c.endLineLocked([]byte("}"))
}

func (c *conn) writeFault(fault *fault) error {
	data, err := json.Marshal(fault, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	return c.endLineLocked(data)
}

// bufferLocked adds to the line that is being written. The writer keeps a failure for endLineLocked to report.
func (c *conn) bufferLocked(parts ...[]byte) {
	for _, part := range parts {
		_, _ = c.writer.Write(part)
	}
}

// endLineLocked ends the line with last, and sends it.
func (c *conn) endLineLocked(last []byte) error {
	c.bufferLocked(last, []byte("\n"))
	return c.writer.Flush()
}
