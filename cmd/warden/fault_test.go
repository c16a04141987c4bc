//go:build linux

package main

import (
	"bufio"
	"cmp"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/warden/warden/keychain/keychaintest"
)

// proxyCall returns a line that calls the preset "api", in the protocol version that needs no handshake.
func proxyCall(id int, method, path string) string {
	const format = `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"proxy_http",` +
		`"arguments":{"preset":"api","method":%q,"path":%q},` +
		`"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28",` +
		`"io.modelcontextprotocol/clientCapabilities":{}}}}` + "\n"
	return fmt.Sprintf(format, id, method, path)
}

// A killer runs commands, and kills most of them at some point of their usual life.
type killer struct {
	*world
	random *rand.Rand
	// life is the longest that the next command may run.
	life time.Duration
	// kills is shared by all the killers of a test.
	kills *atomic.Int32
}

// try reports whether the command succeeded. It may be killed, or be a confirm that another change overtakes.
func (k *killer) try(stdin string, args ...string) bool {
	var stderr strings.Builder
	cmd := k.command("warden", args...)
	cmd.Stdin = strings.NewReader(stdin)
	cmd.Stderr = &stderr
	if err := cmd.Start(); err != nil {
		k.Error(err)
		return false
	}
	life := time.Duration(k.random.Float64() * float64(k.life))
	kill := time.AfterFunc(life, func() { _ = cmd.Process.Kill() })
	defer kill.Stop()
	err := cmd.Wait()
	wasOvertaken := strings.Contains(stderr.String(), "the policy changed while you were reading")
	if cmd.ProcessState.ExitCode() > 0 && !wasOvertaken {
		k.Errorf("warden %v: %s", args, &stderr)
	}
	// Two steps up undo one step down, so two commands in three die on a machine of any speed.
	if cmd.ProcessState.Exited() {
		k.life = k.life * 100 / 144
	} else {
		k.life = k.life * 120 / 100
		k.kills.Add(1)
	}
	return err == nil
}

// A job is a command that is run again and again, each time with an id of its own.
type job struct {
	try func(k *killer, id int) bool
	// done are the ids with which it succeeded, in order.
	done []int
}

// killAtRandom runs jobs side by side, until enough processes have been killed and each job has succeeded once.
func (w *world) killAtRandom(enough int32, jobs ...*job) {
	var kills, ids atomic.Int32
	var workers sync.WaitGroup
	for i, j := range jobs {
		random := rand.New(rand.NewPCG(1, uint64(i)))
		k := &killer{world: w, random: random, life: 200 * time.Millisecond, kills: &kills}
		workers.Go(func() {
			for !w.Failed() && (kills.Load() < enough || len(j.done) == 0) {
				id := int(ids.Add(1))
				if j.try(k, id) {
					j.done = append(j.done, id)
				}
			}
		})
	}
	workers.Wait()
	if w.Failed() {
		w.FailNow()
	}
}

// newCallingJob returns a job that makes reads and writes through a server.
func newCallingJob() *job {
	return &job{try: func(k *killer, id int) bool {
		var lines strings.Builder
		for i, method := range slices.Repeat([]string{"GET", "POST"}, 4) {
			lines.WriteString(proxyCall(i, method, fmt.Sprint("/", id, "/", i)))
		}
		return k.try(lines.String(), "mcp")
	}}
}

func TestProcessesKilledAtRandomLoseNothing(t *testing.T) {
	keychaintest.Stress(t)
	w := newWorld(t)
	w.preset("api", "auto")
	w.preset("edited", "auto", "--timeout", "1")
	w.pipe("rotating-0", "secret", "add", "turning")
	w.preset("turning", "auto", "--auth-bearer", "turning")
	edited := w.read("presets/edited.toml")

	addSecret := &job{try: func(k *killer, id int) bool {
		return k.try(fmt.Sprint("added-value-", id), "secret", "add", fmt.Sprint("s", id))
	}}
	rotate := &job{try: func(k *killer, id int) bool {
		return k.try(fmt.Sprint("rotating-", id), "secret", "rotate", "turning")
	}}
	addPreset := &job{try: func(k *killer, id int) bool {
		return k.try("", "preset", "add", fmt.Sprint("p", id), "--base-url", w.api.URL, "--auth-bearer", "key",
			"--allowed-paths", "/a", "--approval", "auto", "--confirm-auto")
	}}
	confirm := &job{try: func(k *killer, id int) bool {
		w.write("presets/edited.toml", strings.Replace(edited, "timeout = 1", fmt.Sprint("timeout = ", id), 1))
		return k.try("", "confirm", "edited", "--yes")
	}}
	w.killAtRandom(250, addSecret, rotate, addPreset, confirm,
		newCallingJob(), newCallingJob(), newCallingJob(), newCallingJob())

	w.ok("confirm", "edited", "--yes")
	expect(t, w.ok("doctor"), "chain whole", "!fault")
	log := w.ok("audit", "--json")
	for _, r := range w.requests() {
		expect(t, log, `"method":"`+r.Method+`",[^\n]*"path":"`+r.URL.Path+`"`)
	}
	secrets := w.ok("secret", "list", "--json")
	for _, id := range addSecret.done {
		expect(t, secrets, fmt.Sprintf(`"s%d"`, id))
	}
	s := w.serve()
	for _, id := range addPreset.done {
		expect(t, s.call(fmt.Sprintf("p%d GET /a", id)), "ok /a")
	}
	// A rotation that was killed may have taken effect, so a later one than the last success is right too.
	s.call("turning GET /a")
	var inForce int
	_, err := fmt.Sscanf(w.last().Header.Get("Authorization"), "Bearer rotating-%d", &inForce)
	must(t, err)
	if inForce < slices.Max(rotate.done) {
		t.Fatalf("rotation %d is in force after %v", inForce, rotate.done)
	}
}

func TestAFullDiskSendsNothingUnloggedAndLosesNothing(t *testing.T) {
	w := bareWorld(t)
	keychaintest.Need(t, "bwrap")
	must(t, os.MkdirAll(w.home, 0o700))
	// The script takes the home, which is a disk of 1 MiB, and the API's URL.
	const script = `
		warden init --store file; echo first-value | warden secret add key
		warden preset add api --base-url "$2" --auth-bearer key --allowed-paths '/.*' --approval auto --confirm-auto
		cat /dev/zero >"$1/filler"
		echo FULL
		echo second-value | warden secret rotate key || echo NOT ROTATED
		warden approval api deny || echo NOT CHANGED
		n=0; while warden call api GET /$n >/dev/null; do n=$((n+1)); done
		rm "$1/filler"
		echo FREE
		warden call api GET /after; warden doctor; warden audit --json`
	out := w.succeeds("bwrap", "--dev-bind", "/", "/", "--size", "1048576", "--perms", "0700", "--tmpfs", w.home,
		"sh", "-c", script, "sh", w.home, w.api.URL)
	inOrder := []string{
		"FULL",
		"no space left", "NOT ROTATED",
		"no space left", "NOT CHANGED",
		"audit_unavailable: [^\n]*no space left[^\n]*nothing was sent",
		"FREE", "ok /after", "chain whole",
	}
	expect(t, out, "(?s)"+strings.Join(inOrder, ".*"), "!\nfault")
	for _, r := range w.requests() {
		expect(t, out, `"path":"`+r.URL.Path+`"`)
		expect(t, r.Header.Get("Authorization"), "first-value")
	}
}

func TestAnUnloggedOutcomeSaysThatTheCallWasSent(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	s := w.serve()
	cases := []struct {
		path  string
		reply http.HandlerFunc
		want  string
	}{
		{
			path:  "/answered",
			reply: typed("text/plain", "made"),
			want:  "^HTTP 200(?s).*made\n.*was carried out, but its outcome could not be logged",
		},
		{
			path:  "/hung-up",
			reply: rawReply(""),
			want:  "may have been carried out.*could not be logged",
		},
	}
	for _, c := range cases {
		w.routes.HandleFunc(c.path, func(rw http.ResponseWriter, r *http.Request) {
			w.spoilLog()
			c.reply(rw, r)
		})
		expect(t, s.call("api POST "+c.path), c.want)
		w.mendLog()
		expect(t, w.ok("audit", "--last", "1"), "unfinished.*"+c.path)
	}
	expect(t, s.call("api GET /next"), "ok /next$")
}

func TestADrippingOrDeepReplyEndsAndTheNextCallWorks(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto", "--timeout", "1")
	w.preset("patient", "auto")
	w.routes.HandleFunc("/drip", func(rw http.ResponseWriter, r *http.Request) {
		for r.Context().Err() == nil {
			_, _ = io.WriteString(rw, ".")
			_ = http.NewResponseController(rw).Flush()
			time.Sleep(10 * time.Millisecond)
		}
	})
	w.routes.Handle("/deep", typed("application/json", strings.Repeat("[", 1<<18)+strings.Repeat("]", 1<<18)))
	s := w.serve()
	expect(t, s.call("api GET /drip"), "^ERROR warden: upstream_failed: .*within 1s")
	expect(t, s.call("patient GET /deep", `"fields":["a"]`), "^HTTP 200(?s).*fields")
	expect(t, s.call("patient GET /next"), "ok /next$")
}

// rawServer is `warden mcp` with nothing that reads or keeps its replies.
func (w *world) rawServer() (cmd *exec.Cmd, in io.Writer, out *bufio.Reader) {
	cmd = w.command("warden", "mcp")
	cmd.Stderr = w
	stdin, _ := cmd.StdinPipe()
	stdout, _ := cmd.StdoutPipe()
	keychaintest.Start(w, cmd)
	return cmd, stdin, bufio.NewReader(stdout)
}

// exchange sends count calls, and reads their replies only once ready has returned.
func exchange(t *testing.T, in io.Writer, out *bufio.Reader, count int, ready func()) {
	t.Helper()
	go func() {
		for id := range count {
			_, _ = io.WriteString(in, proxyCall(id, "GET", "/a"))
		}
	}()
	ready()
	for range count {
		if line, err := out.ReadString('\n'); !strings.Contains(line, "ok /a") {
			t.Fatal(line, err)
		}
	}
}

func TestAClientThatStopsReadingHoldsItsCallsUp(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	_, in, out := w.rawServer()
	exchange(t, in, out, 3000, func() {
		eventually(t, "the first call", func() bool { return len(w.requests()) > 0 })
		// The calls have stopped once a second brings no more.
		seen := 0
		for seen != len(w.requests()) {
			seen = len(w.requests())
			time.Sleep(time.Second)
		}
		if seen > 1000 {
			t.Errorf("%d replies wait in memory", seen)
		}
		expect(t, w.ok("call", "api", "GET", "/other"), "ok /other")
	})
}

var soakCalls = flag.Int("calls", 0, "how many calls TestManyCallsLeaveTheServerFlat makes")

func TestManyCallsLeaveTheServerFlat(t *testing.T) {
	if *soakCalls == 0 {
		keychaintest.Stress(t)
	}
	half := cmp.Or(*soakCalls, 10_000) / 2
	w := newWorld(t)
	w.preset("api", "auto")
	cmd, in, out := w.rawServer()
	after := func(calls int) (kib, descriptors int) {
		for range calls / 16 {
			exchange(t, in, out, 16, func() {})
		}
		open, err := os.ReadDir(fmt.Sprint("/proc/", cmd.Process.Pid, "/fd"))
		must(t, err)
		return peakKiB(t, cmd.Process.Pid), len(open)
	}
	warmKiB, warmDescriptors := after(half)
	kib, descriptors := after(half)
	must(t, cmd.Process.Signal(syscall.SIGQUIT)) // This makes it print its goroutines.
	_ = cmd.Wait()
	goroutines := strings.Count(w.transcript.String(), "\ngoroutine ")
	t.Logf("halfway: %d KiB, %d descriptors", warmKiB, warmDescriptors)
	t.Logf("at the end: %d KiB, %d descriptors, %d goroutines", kib, descriptors, goroutines)
	if kib > warmKiB*5/4 {
		t.Error("the memory grew")
	}
	if descriptors > warmDescriptors+16 {
		t.Error("descriptors leaked")
	}
	if goroutines == 0 || goroutines > 200 {
		t.Error("goroutines leaked, or were not printed")
	}
}

func TestDoctorCountsTheRecordsThatAPruneLeaves(t *testing.T) {
	w := newWorld(t)
	w.ok("audit", "prune", "--all", "--yes")
	expect(t, w.ok("doctor"), " 1 records, chain whole")
	expect(t, w.ok("audit", "verify"), "chain of 1 records")
}
