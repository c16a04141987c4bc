//go:build linux

package main

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/warden/warden/keychain/keychaintest"
)

func proxyCall(id int, method, path string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"proxy_http","arguments":{"preset":"api","method":%q,"path":%q},`+
		`"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}`+"\n", id, method, path)
}

// A killer runs commands, and kills most of them at some point of their usual life.
type killer struct {
	*world
	random *rand.Rand
	life   time.Duration
	kills  *atomic.Int32
}

// try reports whether the command succeeded. It may be killed, or be a confirm that another change overtakes.
func (k *killer) try(stdin string, args ...string) bool {
	cmd := k.command("warden", args...)
	var out strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &out
	if err := cmd.Start(); err != nil {
		k.Error(err)
		return false
	}
	defer time.AfterFunc(time.Duration(k.random.Float64()*float64(k.life)), func() { _ = cmd.Process.Kill() }).Stop()
	err := cmd.Wait()
	if cmd.ProcessState.ExitCode() > 0 && !strings.Contains(out.String(), "the policy changed while you were reading") {
		k.Errorf("warden %v: %s", args, &out)
	}
	if cmd.ProcessState.Exited() { // so that two in three die, on a slow machine too
		k.life = k.life * 100 / 144
	} else {
		k.life = k.life * 120 / 100
		k.kills.Add(1)
	}
	return err == nil
}

func TestProcessesKilledAtRandomLoseNothing(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	w.preset("edited", "auto", "--timeout", "1")
	w.pipe("rotating-0", "secret", "add", "turning")
	w.preset("turning", "auto", "--auth-bearer", "turning")
	edited := w.read("presets/edited.toml")

	calls := func(k *killer, id int) bool {
		var lines strings.Builder
		for i := range 8 {
			lines.WriteString(proxyCall(i, []string{"GET", "POST"}[i%2], fmt.Sprint("/", id, "/", i)))
		}
		return k.try(lines.String(), "mcp")
	}
	jobs := []func(k *killer, id int) bool{
		func(k *killer, id int) bool {
			return k.try(fmt.Sprint("added-value-", id), "secret", "add", fmt.Sprint("s", id))
		},
		func(k *killer, id int) bool { return k.try(fmt.Sprint("rotating-", id), "secret", "rotate", "turning") },
		func(k *killer, id int) bool {
			return k.try("", "preset", "add", fmt.Sprint("p", id), "--base-url", w.api.URL, "--auth-bearer", "key", "--allowed-paths", "/a", "--approval", "auto", "--confirm-auto")
		},
		func(k *killer, id int) bool {
			w.write("presets/edited.toml", strings.Replace(edited, "timeout = 1", fmt.Sprint("timeout = ", id), 1))
			return k.try("", "confirm", "edited", "--yes")
		},
		calls, calls, calls, calls,
	}
	var kills, ids atomic.Int32
	var workers sync.WaitGroup
	done := make([][]int, len(jobs))
	for i, job := range jobs {
		workers.Go(func() {
			k := &killer{world: w, random: rand.New(rand.NewPCG(1, uint64(i))), life: 200 * time.Millisecond, kills: &kills}
			for !t.Failed() && (kills.Load() < 250 || len(done[i]) == 0) {
				if id := int(ids.Add(1)); job(k, id) {
					done[i] = append(done[i], id)
				}
			}
		})
	}
	workers.Wait()

	w.ok("confirm", "edited", "--yes")
	expect(t, w.ok("doctor"), "chain whole", "!fault")
	log := w.ok("audit", "--json")
	for _, r := range w.requests() {
		expect(t, log, `"method":"`+r.Method+`",[^\n]*"path":"`+r.URL.Path+`"`)
	}
	s, secrets := w.serve(), w.ok("secret", "list", "--json")
	for _, id := range done[0] {
		expect(t, secrets, fmt.Sprintf(`"s%d"`, id))
	}
	for _, id := range done[2] {
		expect(t, s.call(fmt.Sprintf("p%d GET /a", id)), "ok /a")
	}
	s.call("turning GET /a")
	var rotation int
	if _, err := fmt.Sscanf(w.last().Header.Get("Authorization"), "Bearer rotating-%d", &rotation); err != nil || rotation < done[1][len(done[1])-1] {
		t.Fatalf("rotation %d is in force after %v: %v", rotation, done[1], err)
	}
}

func TestAFullDiskSendsNothingUnloggedAndLosesNothing(t *testing.T) {
	w := bareWorld(t)
	keychaintest.Need(t, "bwrap")
	must(t, os.MkdirAll(w.home, 0o700))
	out, err := w.command("bwrap", "--dev-bind", "/", "/", "--size", "1048576", "--perms", "0700", "--tmpfs", w.home, "sh", "-c", `
		warden init --store file; echo first-value | warden secret add key
		warden preset add api --base-url "$2" --auth-bearer key --allowed-paths '/.*' --approval auto --confirm-auto
		cat /dev/zero >"$1/filler"
		echo FULL
		echo second-value | warden secret rotate key || echo NOT ROTATED
		warden approval api deny || echo NOT CHANGED
		n=0; while warden call api GET /$n >/dev/null; do n=$((n+1)); done
		rm "$1/filler"
		echo FREE
		warden call api GET /after; warden doctor; warden audit --json`, "sh", w.home, w.api.URL).CombinedOutput()
	must(t, err)
	expect(t, string(out), "(?s)FULL.*no space left.*NOT ROTATED.*no space left.*NOT CHANGED.*audit_unavailable: [^\n]*no space left[^\n]*nothing was sent.*FREE.*ok /after.*chain whole", "!\nfault")
	for _, r := range w.requests() {
		expect(t, string(out), `"path":"`+r.URL.Path+`"`)
		expect(t, r.Header.Get("Authorization"), "first-value")
	}
}

func TestAnUnloggedOutcomeSaysThatTheCallWasSent(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	log := w.home + "/audit.jsonl"
	s := w.serve()
	for path, c := range map[string]struct {
		then http.HandlerFunc
		want string
	}{
		"/answered": {typed("text/plain", "made"), "^HTTP 200(?s).*made\n.*was carried out, but its outcome could not be logged"},
		"/hung-up":  {rawReply(""), "may have been carried out.*could not be logged"},
	} {
		w.routes.HandleFunc(path, func(rw http.ResponseWriter, r *http.Request) {
			if err := errors.Join(os.Rename(log, log+".aside"), os.Mkdir(log, 0o700)); err != nil {
				t.Error(err)
			}
			c.then(rw, r)
		})
		expect(t, s.call("api POST "+path), c.want)
		must(t, errors.Join(os.Remove(log), os.Rename(log+".aside", log)))
		expect(t, w.ok("audit", "--last", "1"), "unfinished.*"+path)
	}
	expect(t, s.call("api GET /next"), "ok /next$")
}

func TestADrippingOrDeepReplyEndsAndTheNextCallWorks(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto", "--timeout", "1")
	w.preset("patient", "auto")
	w.routes.HandleFunc("/drip", func(rw http.ResponseWriter, r *http.Request) {
		for ; r.Context().Err() == nil; time.Sleep(10 * time.Millisecond) {
			_, _ = io.WriteString(rw, ".")
			_ = http.NewResponseController(rw).Flush()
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
		for seen := 0; seen != len(w.requests()); time.Sleep(time.Second) {
			seen = len(w.requests())
		}
		if seen := len(w.requests()); seen > 1000 {
			t.Errorf("%d replies wait in memory", seen)
		}
		expect(t, w.ok("call", "api", "GET", "/other"), "ok /other")
	})
}

var soakCalls = flag.Int("calls", 10_000, "how many calls TestManyCallsLeaveTheServerFlat makes")

func TestManyCallsLeaveTheServerFlat(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	cmd, in, out := w.rawServer()
	after := func(calls int) (kib, descriptors int) {
		for range calls / 16 {
			exchange(t, in, out, 16, func() {})
		}
		open, err := os.ReadDir(fmt.Sprint("/proc/", cmd.Process.Pid, "/fd"))
		must(t, err)
		return procStatus(t, cmd.Process.Pid, "VmHWM"), len(open)
	}
	warmKiB, warmDescriptors := after(*soakCalls / 2)
	kib, descriptors := after(*soakCalls / 2)
	must(t, cmd.Process.Signal(syscall.SIGQUIT))
	_ = cmd.Wait()
	goroutines := strings.Count(w.transcript.String(), "\ngoroutine ")
	t.Logf("%d KiB and %d descriptors halfway; %d KiB, %d descriptors and %d goroutines at the end", warmKiB, warmDescriptors, kib, descriptors, goroutines)
	if kib > warmKiB*5/4 || descriptors > warmDescriptors+16 || goroutines == 0 || goroutines > 200 {
		t.Fail()
	}
}

func TestDoctorCountsTheRecordsThatAPruneLeaves(t *testing.T) {
	w := newWorld(t)
	w.ok("audit", "prune", "--all", "--yes")
	expect(t, w.ok("doctor")+w.ok("audit", "verify"), " 1 records, chain whole", "chain of 1 records")
}
