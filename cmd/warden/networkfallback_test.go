//go:build linux

package main

import (
	"os/exec"
	"runtime"
	"slices"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/warden/warden/cmd/warden/internal/sandbox/trap"
)

// outputUnder runs cmd under a seccomp filter that gives verdict to one system call. The filter has a listener while
// it notifies.
func outputUnder(t *testing.T, cmd *exec.Cmd, call, verdict uint32) string {
	t.Helper()
	program, err := trap.Assemble(slices.Concat(
		[]bpf.Instruction{trap.Load(trap.NumberOffset)},
		trap.When(call, bpf.RetConstant{Val: verdict}),
		[]bpf.Instruction{bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}},
	))
	must(t, err)
	output := make(chan string)
	go func() {
		runtime.LockOSThread() // The filter is this thread's alone.
		// The thread must not end. It may have started another test's server, which would die with it.
		defer func() { select {} }()
		_ = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
		listener, err := trap.Install(program)
		if err != nil {
			output <- err.Error()
			return
		}
		defer listener.Close()
		if verdict != unix.SECCOMP_RET_USER_NOTIF {
			_ = listener.Close()
		}
		out, _ := cmd.CombinedOutput()
		output <- string(out)
	}()
	return <-output
}

func TestWithoutTheTrapTheVariablesServe(t *testing.T) {
	systems := map[string]struct{ call, verdict uint32 }{
		"another listener":  {unix.SYS_ACCT, unix.SECCOMP_RET_USER_NOTIF},
		"no reading memory": {unix.SYS_PROCESS_VM_READV, unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		"no borrowing":      {unix.SYS_PIDFD_GETFD, unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
	}
	for name, system := range systems {
		t.Run(name, func(t *testing.T) {
			w := secureWorld(t)
			w.pipe(token, "secret", "add", "second")
			w.ok("preset", "add", "local", "--base-url", w.api.URL, "--auth-bearer", "second",
				"--allowed-paths", "/b", "--approval", "auto", "--confirm-auto")
			service := w.greeter("hello")
			cmd := w.inProject("--allow-host "+service, `curl -sS https://{,other.}example.com/a `+w.api.URL+`/b
				head -1 </dev/tcp/127.0.0.1/`+portOf(service))
			out := outputUnder(t, cmd, system.call, system.verdict)
			expect(t, out, "only programs that heed HTTPS_PROXY", "ok /aok /aok /bhello\n")
			expect(t, w.requests()[0].Header.Get("Authorization"), "Bearer canary")
			expect(t, w.last().Header.Get("Authorization"), "Bearer canary")

			cmd = w.inProject("--preset api --allow-host 127.0.0.1", "curl -sS "+w.api.URL+"/any-port")
			expect(t, outputUnder(t, cmd, system.call, system.verdict), "ok /any-port")
		})
	}
}
