// Package httpapitest gives the HTTP kind to the suite in kindtest.
package httpapitest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/warden/warden/broker/kind/httpapi"
	"github.com/warden/warden/broker/kind/kindtest"
)

// Subject is the kind as the suite sees it.
var Subject = kindtest.Subject{
	Serve: serve, Tool: httpapi.ToolName, Read: `{"path":"/a"}`, Write: `{"path":"/a","method":"POST"}`,
}

const keys = `base_url = '%s'
auth_bearer = '%s'
allowed_methods = ['GET', 'POST']
allowed_paths = ['/a']
`

func serve(t testing.TB, answer kindtest.Answerer) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		send(w, answer(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")))
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return fmt.Sprintf(keys, server.URL, kindtest.SecretName)
}

func send(w http.ResponseWriter, reply kindtest.Reply) {
	control := http.NewResponseController(w)
	switch reply.Form {
	case kindtest.Garbage:
		conn, _, err := control.Hijack()
		if err != nil {
			return
		}
		defer conn.Close()
		text, _ := io.ReadAll(reply.Text)
		fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\n%s\r\n\r\n", text)
		return
	case kindtest.Error:
		w.WriteHeader(http.StatusInternalServerError)
	case kindtest.Output:
	}
	_, _ = io.Copy(flushing{w, control}, reply.Text) // It ends when the client hangs up.
}

type flushing struct {
	io.Writer
	control *http.ResponseController
}

func (f flushing) Write(p []byte) (int, error) {
	n, err := f.Writer.Write(p)
	if err != nil {
		return n, err
	}
	return n, f.control.Flush()
}
