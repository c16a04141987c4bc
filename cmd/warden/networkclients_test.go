//go:build linux

package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warden/warden/keychain/keychaintest"
)

const javaClient = `class Get {
	public static void main(String[] urls) throws Exception {
		for (var url : urls) java.net.URI.create(url).toURL().openStream().transferTo(System.out);
	}
}`

const goClient = `package main
import ("io"; "net/http"; "os")
func main() {
	for _, url := range os.Args[1:] {
		reply, err := http.Get(url)
		if err != nil { panic(err) }
		io.Copy(os.Stdout, reply.Body)
	}
}`

// The first URL is a preset's, and needs the run's CA. The second is tunnelled, and needs that of ca_file.
func TestClientsNeedNoSettings(t *testing.T) {
	// With env -i, a program has only the system's files to go by.
	const bare = `env -i PATH="$PATH" `
	clients := map[string]string{
		"curl":    bare + "curl -sS",
		"wget":    bare + "wget -qO-",
		"java":    bare + "java Get.java",
		"go":      bare + "./get",
		"python3": `python3 -c 'import sys, urllib.request as r; [print(r.urlopen(u).read()) for u in sys.argv[1:]]'`,
		"node":    `node -e 'for (const u of process.argv.slice(1)) https.get(u, r => r.pipe(process.stdout))'`,
	}
	for program, command := range clients {
		t.Run(program, func(t *testing.T) {
			w := secureWorld(t)
			keychaintest.Need(t, program)
			w.writeUserFile("project/Get.java", javaClient)
			if program == "go" {
				w.compile("get.go", goClient, "go", "build", "-o", "get")
			}
			expect(t, w.sh("", command+" https://example.com/preset https://other.example.com/tunnel"),
				"ok /preset", "ok /tunnel", "exit status 0$")
			for _, request := range w.requests() {
				hasToken := strings.Contains(request.Header.Get("Authorization"), token)
				if hasToken != (request.URL.Path == "/preset") {
					t.Errorf("%s: the token was sent: %t", request.URL.Path, hasToken)
				}
			}
		})
	}
}

// compile builds a program in the project, on the host.
func (w *world) compile(file, source, compiler string, args ...string) {
	w.Helper()
	keychaintest.Need(w, compiler)
	w.writeUserFile("project/"+file, source)
	cmd := exec.Command(compiler, append(args, file)...)
	cmd.Dir = filepath.Join(w.dir, "project")
	if out, err := cmd.CombinedOutput(); err != nil {
		w.Fatalf("%v:\n%s", err, out)
	}
}

func TestOpenSSLFindsTheAuthorityByItsHash(t *testing.T) {
	w := secureWorld(t)
	keychaintest.Need(t, "openssl")
	out := w.sh("", "env -i openssl s_client -no-CAfile -no-CAstore -CApath /etc/ssl/certs example.com:443 </dev/null")
	expect(t, out, "Verification: OK")
}

const muslClient = `#include <netdb.h>
#include <unistd.h>
int main(void) {
	struct addrinfo *found, hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_ADDRCONFIG};
	char line[64];
	if (getaddrinfo("musl.test", "22", &hints, &found)) return 1;
	int fd = socket(found->ai_family, SOCK_STREAM, 0);
	return connect(fd, found->ai_addr, found->ai_addrlen) || write(1, line, read(fd, line, sizeof line)) < 0;
}`

func TestResolversOtherThanGlibcs(t *testing.T) {
	w := newWorld(t)
	w.behindGreeters()
	keychaintest.Need(t, "node")
	w.compile("musl.c", muslClient, "musl-gcc", "-static", "-o", "musl")
	const cAres = `node -e 'dns.resolve4("ares.test", (_, [ip]) => net.connect(22, ip).once("data", line => {
		process.stdout.write(line, process.exit)
	}))'`
	expect(t, w.sh("", "./musl; "+cAres), "^musl.test:22\nares.test:22\n")
}

func TestWithNoSecurePresetTrustIsLeftAlone(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	for _, flags := range []string{"", "--no-sandbox"} {
		expect(t, w.sh(flags, "env"), "PATH=", "!SSL_CERT_FILE", "!NODE_EXTRA_CA_CERTS")
	}
}
