package main

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"log"
	mathrand "math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/tabwriter"

	"github.com/warden/warden/keychain/keychaintest"
)

// A rig is a scratch folder, the binaries, and a local API.
type rig struct {
	rounds   int
	out      *tabwriter.Writer
	dir      string
	token    string
	api      *httptest.Server
	cleanups []func()
	bodies   sync.Map
}

// These let keychaintest run its bus and keyring for the rig.
func (*rig) Helper()                             {}
func (r *rig) Cleanup(f func())                  { r.cleanups = append(r.cleanups, f) }
func (r *rig) Skip(args ...any)                  { r.Fatal(args...) }
func (r *rig) Fatalf(format string, args ...any) { r.Fatal(fmt.Sprintf(format, args...)) }

func (r *rig) Fatal(args ...any) {
	r.close()
	log.Fatal(args...)
}

func (r *rig) must(err error) {
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) close() {
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
}

func (r *rig) setUp() {
	var err error
	r.dir, err = os.MkdirTemp("", "bench")
	r.must(err)
	r.Cleanup(func() { _ = os.RemoveAll(r.dir) })
	const module = "github.com/warden/warden/cmd/"
	build := exec.Command("go", "build", "-o", r.dir+"/bin/", module+"warden", module+"bench/passthrough")
	build.Env = append(os.Environ(), "CGO_ENABLED=0") // as releases are built
	r.run(build)
	r.token = "ghp_" + rand.Text() + rand.Text()[:10]
	r.api = httptest.NewServer(r)
	r.Cleanup(r.api.Close)
}

func (r *rig) run(cmd *exec.Cmd) []byte {
	var errors bytes.Buffer
	cmd.Stderr = &errors
	out, err := cmd.Output()
	if err != nil {
		r.Fatal(cmd, ": ", err, "\n", errors.String())
	}
	return out
}

// body returns JSON such as a code host's, of about size bytes. It is the same in every run.
func (r *rig) body(size int) []byte {
	if known, ok := r.bodies.Load(size); ok {
		return known.([]byte)
	}
	random := mathrand.New(mathrand.NewPCG(1, 2))
	words := strings.Fields(`fix add the a of parser cache when empty request café \"quoted\" 100% R&D release\n test https://example.com/a%20b`)
	body := []byte("[")
	for len(body) < size-150 {
		var title []string
		for range 4 + random.IntN(10) {
			title = append(title, words[random.IntN(len(words))])
		}
		body = fmt.Appendf(body, `{"id":%d,"sha":"%016x%016x","title":"%s","owner":{"login":"user%d","url":"https://api.example.com/users/%[5]d"},"open":true},`,
			random.Int64(), random.Uint64(), random.Uint64(), strings.Join(title, " "), random.IntN(9999))
	}
	body[len(body)-1] = ']'
	r.bodies.Store(size, body)
	return body
}

// ServeHTTP answers /SIZE, and /SIZE/open to those who have no token.
func (r *rig) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	size, open := strings.CutSuffix(request.URL.Path[1:], "/open")
	if !open && request.Header.Get("Authorization") != "Bearer "+r.token {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	count, _ := strconv.Atoi(size)
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(r.body(count))))
	_, _ = w.Write(r.body(count))
}

// get fetches a body of size bytes.
func (r *rig) get(client *http.Client, url string, size int) contender {
	var body bytes.Buffer
	return func() func() {
		response, err := client.Get(url)
		r.must(err)
		defer response.Body.Close()
		body.Reset()
		_, err = io.Copy(&body, response.Body)
		return func() {
			if err != nil || !bytes.Equal(body.Bytes(), r.body(size)) {
				r.Fatalf("a wrong reply from %s: %.200s", url, &body)
			}
		}
	}
}

// A user is a scratch home, and the environment that leads to it.
type user struct {
	*rig
	home string
	env  []string
}

func (r *rig) newUser(bus string) user {
	home, err := os.MkdirTemp(r.dir, "user")
	r.must(err)
	return user{r, home, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "WARDEN_HOME=" + home + "/warden", bus}}
}

func (u user) warden(args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(u.dir, "bin", "warden"), args...)
	cmd.Env, cmd.Dir = u.env, u.home
	return cmd
}

func (u user) addSecret(name string) {
	add := u.warden("secret", "add", name)
	add.Stdin = strings.NewReader(u.token)
	u.run(add)
}

func (u user) addPreset(name, baseURL string) user {
	u.addSecret(name)
	u.run(u.warden("preset", "add", name, "--base-url", baseURL, "--auth-bearer", name, "--allowed-paths", `/user,/repos/[^/]+/[^/]+,/\d+`,
		"--denied-paths", "/admin(/.*)?", "--approval", "auto", "--confirm-auto", "--max-response-bytes", "20000000"))
	return u
}

func (r *rig) fileHome() user {
	u := r.newUser(keychaintest.NoBus)
	r.run(u.warden("init", "--store", "file"))
	return u.addPreset("api", r.api.URL)
}

func (r *rig) keyringHome() user {
	bus := keychaintest.NewBus(r)
	bus.StartKeyring()
	return r.newUser("DBUS_SESSION_BUS_ADDRESS="+bus.Address).addPreset("api", r.api.URL)
}
