// Quickstart builds Warden, sets it up in a throwaway home, and drives it as an
// MCP client against a local API. It touches neither your keychain nor the network.
package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) error {
	dir, err := os.MkdirTemp("", "warden-quickstart")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	// Windows needs the extension, and it does no harm elsewhere.
	d := demo{out: out, dir: dir, binary: filepath.Join(dir, "warden.exe")}
	if err := d.build(ctx); err != nil {
		return err
	}

	token := "demo_" + rand.Text()
	api := httptest.NewServer(localAPI(token))
	defer api.Close()
	if err := d.setUp(ctx, api.URL, token); err != nil {
		return err
	}
	if err := d.actAsAgent(ctx); err != nil {
		return err
	}
	return d.shell(ctx, "", "audit", "--last", "5")
}

// localAPI stands for a service that needs a token. One of its paths is careless enough to echo it.
func localAPI(token string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.Header.Get("Authorization") != "Bearer "+token:
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/debug/echo":
			fmt.Fprintf(w, `{"you_sent":"Bearer %s"}`, token)
		default:
			fmt.Fprint(w, `[{"id":9007199254740993,"name":"hello-world"}]`)
		}
	}
}

// A demo keeps its binary and its home in dir, and tells what it does on out.
type demo struct {
	out         io.Writer
	dir, binary string
}

func (d demo) build(ctx context.Context) error {
	fmt.Fprintln(d.out, "Building warden...")
	build := exec.CommandContext(ctx, "go", "build", "-o", d.binary, "github.com/warden/warden/cmd/warden")
	if text, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, text)
	}
	return nil
}

// setUp is the person's part: a store, a secret, and a preset that says what an agent may do with it.
func (d demo) setUp(ctx context.Context, apiURL, token string) error {
	if err := d.shell(ctx, "", "init", "--store", "file", "--key-file", filepath.Join(d.dir, "key")); err != nil {
		return err
	}
	if err := d.shell(ctx, token, "secret", "add", "demo_token"); err != nil {
		return err
	}
	return d.shell(ctx, "", "preset", "add", "demo", "--base-url", apiURL, "--auth-bearer", "demo_token",
		"--allowed-paths", "/user/repos,/debug/echo", "--approval", "auto", "--confirm-auto")
}

// warden returns a command that uses the demo's home, and cannot reach your session bus.
func (d demo) warden(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, d.binary, args...)
	cmd.Env = append(os.Environ(),
		"WARDEN_HOME="+filepath.Join(d.dir, "home"),
		"DBUS_SESSION_BUS_ADDRESS=unix:path=/nonexistent",
	)
	return cmd
}

// shell runs a command as a person would.
func (d demo) shell(ctx context.Context, stdin string, args ...string) error {
	fmt.Fprintln(d.out, "\n$ warden", strings.Join(args, " "))
	cmd := d.warden(ctx, args...)
	cmd.Stdin = strings.NewReader(stdin)
	cmd.Stdout = d.out
	cmd.Stderr = d.out
	return cmd.Run()
}

// actAsAgent makes the calls that an AI agent would.
func (d demo) actAsAgent(ctx context.Context) error {
	client := mcp.NewClient(&mcp.Implementation{Name: "quickstart"}, nil)
	session, err := client.Connect(ctx, &mcp.CommandTransport{Command: d.warden(ctx, "mcp")}, nil)
	if err != nil {
		return err
	}
	defer session.Close()
	for _, step := range []struct {
		caption string
		call    *mcp.CallToolParams
	}{
		{"asks what it may do: list_presets", &mcp.CallToolParams{Name: "list_presets"}},
		{"makes an allowed call: proxy_http /user/repos", get("/user/repos")},
		{"tries a path that is not allowed: proxy_http /user/keys", get("/user/keys")},
		{"gets the API to echo the token: proxy_http /debug/echo", get("/debug/echo")},
	} {
		fmt.Fprintln(d.out, "\n# The agent", step.caption)
		result, err := session.CallTool(ctx, step.call)
		if err != nil {
			return err
		}
		for _, content := range result.Content {
			if text, ok := content.(*mcp.TextContent); ok {
				fmt.Fprintln(d.out, text.Text)
			}
		}
	}
	return nil
}

func get(path string) *mcp.CallToolParams {
	return &mcp.CallToolParams{Name: "proxy_http", Arguments: map[string]string{"preset": "demo", "path": path}}
}
