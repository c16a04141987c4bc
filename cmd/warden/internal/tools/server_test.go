package tools

import (
	"context"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/warden/warden/broker"
	"github.com/warden/warden/broker/home"
)

func TestAPanicIsAnsweredAndTheServerGoesOn(t *testing.T) {
	var warning error
	h, err := home.Open(t.TempDir(), nil)
	if err != nil {
		t.Fatal(err)
	}
	warn := func(err error) { warning = err }
	b := broker.New(h, warn)
	defer b.Close()
	server := (&Door{Broker: b, Warn: warn}).Server()
	boom := &mcp.Tool{Name: "boom", InputSchema: map[string]string{"type": "object"}}
	server.AddTool(boom, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		panic("hunter2")
	})
	near, far := mcp.NewInMemoryTransports()
	if _, err := server.Connect(t.Context(), far, nil); err != nil {
		t.Fatal(err)
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), near, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()

	_, err = session.CallTool(t.Context(), &mcp.CallToolParams{Name: "boom"})
	if err == nil || !strings.Contains(err.Error(), "internal error") {
		t.Errorf("the call's error is %v", err)
	}
	if _, err := session.ListPrompts(t.Context(), nil); err != nil {
		t.Errorf("the next request failed: %v", err)
	}
	if warning == nil || strings.Contains(warning.Error(), "hunter2") {
		t.Errorf("want a warning without the panic's text, got %v", warning)
	}
}
