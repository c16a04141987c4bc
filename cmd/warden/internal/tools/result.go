package tools

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// The first protocol version whose results say what type they are.
const typedResults = "2026-07-28"

// plainResult is a CallToolResult without its MarshalJSON methods, each of which scans the text again.
type plainResult struct {
	mcp.ResultBase
	Content    []any  `json:"content"`
	IsError    bool   `json:"isError,omitempty"`
	ResultType string `json:"resultType,omitempty"`
}

type plainText struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

func encodeOnce(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		result, err := next(ctx, method, request)
		called, isResult := result.(*mcp.CallToolResult)
		call, isCall := request.(*mcp.CallToolRequest)
		if err != nil || !isResult || !isCall {
			return result, err
		}
		plain := &plainResult{IsError: called.IsError}
		for _, content := range called.Content {
			if text, ok := content.(*mcp.TextContent); ok {
				plain.Content = append(plain.Content, plainText{"text", text.Text})
			} else {
				plain.Content = append(plain.Content, content)
			}
		}
		if call.ProtocolVersion() >= typedResults {
			plain.ResultType = "complete"
		}
		return plain, nil
	}
}
