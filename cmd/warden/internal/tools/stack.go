package tools

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// growStackEarly is here only for speed. The SDK gives each request a new goroutine, whose stack is too small for the
// pipeline. Go moves a stack to grow it, at a cost for each frame, so doing that here, while there are few frames,
// takes about 5% off a small call.
func growStackEarly(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		useStack(0)
		return next(ctx, method, request)
	}
}

// useStack makes the stack 32 KiB, since a call goes a little deeper than 16 KiB. The index and the result only keep
// the compiler from leaving the array out.
//
//go:noinline
func useStack(index int) byte {
	var room [16 << 10]byte
	return room[index]
}
