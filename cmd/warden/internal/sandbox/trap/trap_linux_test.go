package trap

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/warden/warden/keychain/keychaintest"
)

// runTrapped runs a Python program in a folder of its own, with handlers on its calls, and returns what it printed.
func runTrapped(t *testing.T, code string, handlers ...Handler) string {
	t.Helper()
	t.Parallel()
	keychaintest.Need(t, "python3")
	program, err := Program(handlers)
	if err != nil {
		t.Fatal(err)
	}
	const prelude = "import ctypes, errno, mmap, os, threading\n" +
		"libc = ctypes.CDLL(None, use_errno=True)\n" +
		"def mkdirat(path, fd=-100):\n" +
		"	return errno.errorcode[ctypes.get_errno()] if libc.mkdirat(fd, path, 0) else 'ok'\n"
	cmd := exec.Command("python3", "-B", "-c", prelude+code)
	cmd.Dir = t.TempDir()
	var out []byte
	served := make(chan error, 1)
	ran := make(chan error)
	go func() {
		runtime.LockOSThread() // The thread ends with this goroutine, and the filter with it.
		_ = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
		listener, err := Install(program)
		if err == nil {
			go func() { served <- Serve(listener, handlers) }()
			out, err = cmd.CombinedOutput()
		}
		ran <- err
	}()
	if err := <-ran; err != nil {
		t.Fatalf("%v:\n%s", err, out)
	}
	if err := <-served; err != nil {
		t.Errorf("Serve ended with %v", err)
	}
	return strings.Join(strings.Fields(string(out)), " ")
}

// This keeps the tests' goroutines off the first thread, which does not end with its goroutine.
func init() { runtime.LockOSThread() }

func onMkdir(handle func(*Call)) Handler {
	return Handler{Rules: []Rule{{Number: unix.SYS_MKDIRAT}}, Handle: handle}
}

func expectOutput(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEachAnswerReachesTheCaller(t *testing.T) {
	const code = `
for name in b"continue", b"succeed", b"errno", b"other", b"later":
	print(mkdirat(name))
print(*os.listdir())`
	out := runTrapped(t, code, onMkdir(func(call *Call) {
		switch path, _ := call.Path(1); path {
		case "continue":
			call.Continue()
		case "succeed":
			call.Return(nil)
		case "errno":
			call.Return(&os.PathError{Err: unix.EROFS})
		case "other":
			call.Return(errors.New("no errno"))
		default:
			go call.Return(unix.EBUSY)
		}
	}))
	expectOutput(t, out, "ok ok EROFS EIO EBUSY continue")
}

func TestAPathIsReadUpToTheEndOfItsMemory(t *testing.T) {
	const code = `
size = mmap.PAGESIZE
pages = mmap.mmap(-1, 2 * size)
end = ctypes.addressof(ctypes.c_char.from_buffer(pages)) + size
libc.mprotect(ctypes.c_void_p(end), size, 0)
for last in b"abc\0", b"abcd":
	pages[size - 4:size] = last
	print(mkdirat(ctypes.c_void_p(end - 4)))
print(mkdirat(None), mkdirat(b"a" * 5000))`
	out := runTrapped(t, code, onMkdir(func(call *Call) {
		path, err := call.Path(1)
		if err == nil && path != "abc" {
			err = unix.EINVAL
		}
		call.Return(err)
	}))
	expectOutput(t, out, "ok ENAMETOOLONG EFAULT ENAMETOOLONG")
}

func TestAFileIsBorrowedFromAnyThread(t *testing.T) {
	const code = `
reader, writer = os.pipe()
thread = threading.Thread(target=mkdirat, args=(b"", writer))
thread.start()
thread.join()
print(os.read(reader, 9).decode(), mkdirat(b"", 999))`
	out := runTrapped(t, code, onMkdir(func(call *Call) {
		fd, err := call.Borrow(call.Int(0))
		if err == nil {
			_, err = unix.Write(fd, []byte("borrowed"))
			_ = unix.Close(fd)
		}
		call.Return(err)
	}))
	expectOutput(t, out, "borrowed EBADF")
}

func TestARuleWithFlagsTrapsOnlyThose(t *testing.T) {
	const code = `
for flags in os.O_CREAT, os.O_CREAT | os.O_EXCL:
	print(libc.openat(-100, b"flagged%d" % flags, flags, 0o600) >= 0)
print(mkdirat(b"a"))`
	exclusive := Handler{
		Rules: []Rule{{Number: unix.SYS_OPENAT, AnyOf: unix.O_EXCL, FlagsAt: 2}},
		Handle: func(call *Call) {
			if path, _ := call.Path(1); strings.HasPrefix(filepath.Base(path), "flagged") {
				call.Return(unix.EEXIST)
			} else {
				call.Continue()
			}
		},
	}
	out := runTrapped(t, code, exclusive, onMkdir(func(call *Call) { call.Return(unix.EROFS) }))
	expectOutput(t, out, "True False EROFS")
}

func TestNothingIsLearntFromACallerThatHasDied(t *testing.T) {
	const code = `
if os.fork() == 0:
	mkdirat(b"killed")
os.wait()
print(mkdirat(b"next"))`
	var killed *Call
	out := runTrapped(t, code, onMkdir(func(call *Call) {
		if killed == nil {
			killed = call
			_ = unix.Kill(call.Thread, unix.SIGKILL)
			return
		}
		_, readErr := killed.Path(1)
		_, borrowErr := killed.Borrow(0)
		if killed.IsWaiting() || readErr == nil || borrowErr == nil {
			t.Errorf("reading: %v; borrowing: %v", readErr, borrowErr)
		}
		killed.Return(unix.EPERM)
		call.Return(nil)
	}))
	expectOutput(t, out, "ok")
}
