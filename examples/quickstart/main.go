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
	d := demo{out: out, dir: dir, binary: filepath.Join(dir, "warden.exe")}

	fmt.Fprintln(out, "Building warden...")
	if text, err := exec.CommandContext(ctx, "go", "build", "-o", d.binary, "github.com/warden/warden/cmd/warden").CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, text)
	}
	token := "demo_" + rand.Text()
	api := httptest.NewServer(localAPI(token))
	defer api.Close()

	if err := d.shell(ctx, "", "init", "--store", "file", "--key-file", filepath.Join(dir, "key")); err != nil {
		return err
	}
	if err := d.shell(ctx, token, "secret", "add", "demo_token"); err != nil {
		return err
	}
	err = d.shell(ctx, "", "preset", "add", "demo", "--base-url", api.URL, "--auth-bearer", "demo_token",
		"--allowed-paths", "/user/repos,/debug/echo", "--approval", "auto", "--confirm-auto")
	if err != nil {
		return err
	}
	if err := d.agent(ctx); err != nil {
		return err
	}
	return d.shell(ctx, "", "audit", "--last", "5")
}

func localAPI(token string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch authorization := r.Header.Get("Authorization"); {
		case authorization != "Bearer "+token:
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/debug/echo":
			fmt.Fprintf(w, `{"you_sent":"Bearer %s"}`, token)
		default:
			fmt.Fprint(w, `[{"id":9007199254740993,"name":"hello-world"}]`)
		}
	}
}

type demo struct {
	out         io.Writer
	dir, binary string
}

func (d demo) warden(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, d.binary, args...)
	cmd.Env = append(os.Environ(), "WARDEN_HOME="+filepath.Join(d.dir, "home"), "DBUS_SESSION_BUS_ADDRESS=unix:path=/nonexistent")
	return cmd
}

// shell runs a command as a person would.
func (d demo) shell(ctx context.Context, stdin string, args ...string) error {
	fmt.Fprintln(d.out, "\n$ warden", strings.Join(args, " "))
	cmd := d.warden(ctx, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), d.out, d.out
	return cmd.Run()
}

// agent makes the calls that an AI agent would.
func (d demo) agent(ctx context.Context) error {
	client := mcp.NewClient(&mcp.Implementation{Name: "quickstart"}, nil)
	session, err := client.Connect(ctx, &mcp.CommandTransport{Command: d.warden(ctx, "mcp")}, nil)
	if err != nil {
		return err
	}
	defer session.Close()
	for _, step := range []struct{ says, path string }{
		{"asks what it may do", ""},
		{"makes an allowed call", "/user/repos"},
		{"tries a path that is not allowed", "/user/keys"},
		{"gets the API to echo the token", "/debug/echo"},
	} {
		call := &mcp.CallToolParams{Name: "list_presets"}
		if step.path != "" {
			call = &mcp.CallToolParams{Name: "proxy_http", Arguments: map[string]string{"preset": "demo", "path": step.path}}
		}
		result, err := session.CallTool(ctx, call)
		if err != nil {
			return err
		}
		fmt.Fprintf(d.out, "\n# The agent %s: %s\n", step.says, strings.TrimSpace(call.Name+" "+step.path))
		for _, content := range result.Content {
			if text, ok := content.(*mcp.TextContent); ok {
				fmt.Fprintln(d.out, text.Text)
			}
		}
	}
	return nil
}
