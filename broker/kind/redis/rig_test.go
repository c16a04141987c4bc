//go:build linux

package redis

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/warden/warden/broker"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/db/dbtest"
	"github.com/warden/warden/broker/kind/kindtest"
	"github.com/warden/warden/keychain/keychaintest"
)

func TestMain(m *testing.M) {
	kindtest.RunHelper()
	os.Exit(m.Run())
}

var kinds = kind.Set{Kind}

// A rig is a real server of one test's own, and a broker with the preset "cache" for it.
type rig struct {
	*testing.T
	port    int
	options []string
	stop    func()
	home    *kindtest.Home
	broker  *broker.Broker
}

// newRig starts a server whose password is the home's secret. Every question is approved.
func newRig(t *testing.T, options ...string) *rig {
	r := &rig{T: t, port: dbtest.FreePort(t), options: options, home: kindtest.NewHome(t, kinds)}
	r.start()
	r.addPreset("cache", "secret = 'key'\nallow_write = true")
	r.home.AnswerAll("approve")
	r.broker = kindtest.NewBroker(t, r.home.Dir, kinds)
	return r
}

func (r *rig) start() {
	args := []string{"--bind", "127.0.0.1", "--port", strconv.Itoa(r.port), "--save", ""}
	args = append(args, "--requirepass", kindtest.Secret)
	program := dbtest.Program(r, "redis", "redis-server")
	r.stop = keychaintest.Start(r, dbtest.Command(r, r.TempDir(), program, append(args, r.options...)...))
	keychaintest.Eventually(r, "the server", r.isListening)
}

func (r *rig) isListening() bool {
	conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", r.port))
	return err == nil && conn.Close() == nil
}

func (r *rig) restart() {
	r.stop()
	keychaintest.Eventually(r, "the server's end", func() bool { return !r.isListening() })
	r.start()
}

func (r *rig) addPreset(name, keys string) {
	r.home.Add(name, fmt.Sprintf("type = 'redis'\napproval = 'auto'\nhost = '127.0.0.1'\nport = %d\n%s", r.port, keys))
}

// cli gives lines to redis-cli, and returns what it prints.
func (r *rig) cli(lines string, options ...string) string {
	r.Helper()
	cmd := exec.Command(dbtest.Program(r, "redis", "redis-cli"), append(options, "-p", strconv.Itoa(r.port))...)
	cmd.Env = []string{"REDISCLI_AUTH=" + kindtest.Secret}
	cmd.Stdin = strings.NewReader(lines + "\n")
	out, err := cmd.Output()
	r.must(err)
	return strings.TrimSpace(string(out))
}

func (r *rig) awaitBlockedClients(count int) {
	r.Helper()
	want := fmt.Sprintf("\nblocked_clients:%d\r", count)
	keychaintest.Eventually(r, want, func() bool { return strings.Contains(r.cli("INFO clients"), want) })
}

func (r *rig) callWith(ctx context.Context, name, tool, arguments string) string {
	client := broker.Client{ID: "test", Name: "test", ApprovalWait: time.Minute}
	result := r.broker.CallTool(ctx, client, kinds.Tool(tool), fmt.Appendf(nil, `{"preset":%q,%s}`, name, arguments))
	defer result.Share.Release()
	return strings.Replace(result.String(), "\n\n", "\n", 1) // A blank line follows the head.
}

func (r *rig) readBy(name, query string) string {
	return r.callWith(r.Context(), name, "db_query", fmt.Sprintf(`"query":%q`, query))
}

func (r *rig) read(query string) string { return r.readBy("cache", query) }

func (r *rig) write(query, params string) string {
	arguments := fmt.Sprintf(`"write":true,"query":%q,"params":[%s]`, query, params)
	return r.callWith(r.Context(), "cache", "db_query", arguments)
}

func (r *rig) schema(name, key string) string {
	return r.callWith(r.Context(), name, "db_schema", fmt.Sprintf(`"table":%q`, key))
}

func inBackground(call func() string) <-chan string {
	got := make(chan string, 1)
	go func() { got <- call() }()
	return got
}

func (r *rig) expect(got string, wants ...string) {
	r.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			r.Errorf("want %q in:\n%.1000s", want, got)
		}
	}
}

func (r *rig) equal(got, want string) {
	r.Helper()
	if got != want {
		r.Errorf("got:\n%.1000s\nwant:\n%s", got, want)
	}
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}
