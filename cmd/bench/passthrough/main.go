// Passthrough is the benchmark's baseline: the plain go-sdk, with a tool that forwards a GET and checks nothing.
package main

import (
	"context"
	"io"
	"log"
	"net/http"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type arguments struct {
	Preset string `json:"preset"`
	Path   string `json:"path"`
}

func main() {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
	server := mcp.NewServer(&mcp.Implementation{Name: "passthrough"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "proxy_http"}, func(_ context.Context, _ *mcp.CallToolRequest, in arguments) (*mcp.CallToolResult, any, error) {
		response, err := client.Get(os.Args[1] + in.Path)
		if err != nil {
			return nil, nil, err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(body)}}}, nil, err
	})
	if err := server.Run(context.Background(), &mcp.StdioTransport{}); err != nil {
		log.Fatal(err)
	}
}
