package signing

import (
	"bytes"
	"crypto/sha256"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/kindtest"
	"github.com/warden/warden/broker/kind/ssh/sshtest"
	"github.com/warden/warden/broker/kind/sshkey"
	"github.com/warden/warden/keychain"
	"github.com/warden/warden/keychain/keychaintest"
)

const commit = "tree 4b825dc6\nauthor Dev <d@e.test> 1 +0000\ncommitter Dev <d@e.test> 1 +0000\n\nMend it\n\nnonce 1\n"

func TestMain(m *testing.M) {
	kindtest.RunHelper()
	os.Exit(m.Run())
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A world is a home with the preset "sign", and a program's connection to its socket.
type world struct {
	*testing.T
	home *kindtest.Home
	key  sshtest.Key
	conn net.Conn
}

// newWorld has the key in the secret "signer". source is the preset's line that says where it is to look.
func newWorld(t *testing.T, key sshtest.Key, source string) *world {
	t.Helper()
	kinds := kind.Set{Kind}
	w := &world{T: t, home: kindtest.NewHome(t, kinds), key: key}
	value := keychain.NewSecret(strings.TrimSpace(key.PEM))
	_, err := w.home.AddSecret(home.SecretChange{SecretID: home.SecretID{Name: "signer"}, Value: value})
	must(t, err)
	w.home.Add("sign", "type = 'signing'\napproval = 'auto'\npublic_key = '"+sshkey.Line(key.PublicKey())+"'\n"+source)

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	client := broker.Client{ID: "run", Name: "run", ApprovalWait: time.Minute}
	door := kindtest.NewBroker(t, w.home.Dir, kinds).DoorFor(client, Kind)
	t.Cleanup(Serve(listener, door, "sign", key.PublicKey()))
	w.conn, err = net.Dial("tcp", listener.Addr().String())
	must(t, err)
	return w
}

func storedWorld(t *testing.T, keyType string) *world {
	t.Helper()
	t.Parallel()
	return newWorld(t, sshtest.NewKey(t, keyType), "secret = 'signer'")
}

// signCommit returns the signature, or why there is none.
func (w *world) signCommit() string {
	signature, err := SignText(w.conn, w.key.PublicKey(), []byte(commit))
	if err != nil {
		return err.Error()
	}
	return string(signature)
}

func (w *world) expect(got, pattern string) {
	w.Helper()
	if !regexp.MustCompile(pattern).MatchString(got) {
		w.Fatalf("want %q in:\n%s", pattern, got)
	}
}

func (w *world) expectLogged(decision audit.Decision, code string) {
	w.Helper()
	rows := w.home.Calls(Kind.Type)
	if row := rows[len(rows)-1]; row.Decision != decision || row.Code != code || row.Preset != "sign" {
		w.Fatalf("want %s and %q in the log, got %+v", decision, code, row)
	}
}

// No tool leads to this kind, so these stand for the suite in kindtest.
func TestASignatureGoesThroughThePipeline(t *testing.T) {
	w := storedWorld(t, ssh.KeyAlgoED25519)
	w.expect(w.signCommit(), "^-----BEGIN SSH SIGNATURE")
	w.expectLogged(audit.Auto, "")

	w.home.Set("sign", "approval", "prompt")
	w.expect(w.signCommit(), "^approval_pending: .* while it waits")
	w.home.AnswerAll("approve")
	w.expect(w.signCommit(), "^-----BEGIN SSH SIGNATURE")
	w.expectLogged(audit.Approved, "")

	w.home.AnswerAll("deny")
	w.expect(w.signCommit(), "^approval_denied: ")
	w.expectLogged(audit.Denied, "approval_denied")

	must(t, w.home.Lock(""))
	w.expect(w.signCommit(), "^locked: ")
	w.expectLogged(audit.Refused, "locked")

	log, err := os.ReadFile(w.home.Path("audit.jsonl"))
	must(t, err)
	if bytes.Contains(log, []byte("Mend it")) {
		t.Fatal("the log has the commit's message")
	}
}

func TestNothingIsSignedThatCannotBeLogged(t *testing.T) {
	w := storedWorld(t, ssh.KeyAlgoED25519)
	w.home.SpoilLog()
	w.expect(w.signCommit(), "^audit_unavailable: ")
}

func TestALockDuringASlowSecretSignsNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, sshtest.NewKey(t, ssh.KeyAlgoED25519), "secret = '"+kindtest.SecretName+"'")
	w.expect(w.signCommit(), "^secret_unavailable: the secret is not a private key[^/]*$")
	await, finish := w.home.SlowSecret()
	got := make(chan string)
	go func() { got <- w.signCommit() }()
	await()
	must(t, w.home.Lock(""))
	finish()
	w.expect(<-got, "^locked: ")
}

// A slowAgent signs when it is told to, as a hardware key does.
type slowAgent struct {
	agent.Agent
	asked, touched chan struct{}
}

func (a slowAgent) Sign(key ssh.PublicKey, data []byte) (*ssh.Signature, error) {
	close(a.asked)
	<-a.touched
	return a.Agent.Sign(key, data)
}

// agentWorld has the key in a slowAgent, which heeds no flags.
func agentWorld(t *testing.T, keyType string) (*world, slowAgent) {
	t.Helper()
	t.Parallel()
	key := sshtest.NewKey(t, keyType)
	held := slowAgent{Agent: agent.NewKeyring(), asked: make(chan struct{}), touched: make(chan struct{})}
	must(t, held.Add(agent.AddedKey{PrivateKey: key.Private}))
	dir, err := os.MkdirTemp("", "a") // A test's own folder can have too long a name for a socket.
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	listener, err := net.Listen("unix", filepath.Join(dir, "s"))
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_ = agent.ServeAgent(held, conn)
		}
	}()
	return newWorld(t, key, "ssh_agent = true\nagent_socket = '"+listener.Addr().String()+"'"), held
}

func TestALockWhileAnAgentWaitsSignsNothing(t *testing.T) {
	w, held := agentWorld(t, ssh.KeyAlgoED25519)
	got := make(chan string)
	go func() { got <- w.signCommit() }()
	<-held.asked
	must(t, w.home.Lock(""))
	close(held.touched)
	w.expect(<-got, "^locked: ")
}

func TestAProgramThatHangsUpEndsItsRequest(t *testing.T) {
	w, held := agentWorld(t, ssh.KeyAlgoED25519)
	defer close(held.touched)
	go w.signCommit()
	<-held.asked
	must(t, w.conn.Close())
	keychaintest.Eventually(t, "the request's end", func() bool { return !w.home.Calls(Kind.Type)[0].Unfinished })
}

func TestRSANeverSignsWithSHA1(t *testing.T) {
	w, held := agentWorld(t, ssh.KeyAlgoRSA)
	close(held.touched)
	w.expect(w.signCommit(), "^upstream_failed: .*no valid signature with rsa-sha2-512")
	if _, err := agent.NewClient(w.conn).Sign(w.key.PublicKey(), envelopeOf(nil).bytes()); err == nil {
		t.Fatal("a request with no flag was signed")
	}
	w.expectLogged(audit.Refused, "invalid_request")
}

func TestTheSocketSignsOnlyAnEnvelopeForGit(t *testing.T) {
	w := storedWorld(t, ssh.KeyAlgoED25519)
	client := agent.NewClient(w.conn)
	good := envelopeOf([]byte(commit))
	short := sha256.Sum256(nil)
	for _, data := range [][]byte{good.bytes(), envelope{"git", "", "sha256", short[:]}.bytes()} {
		signature, err := client.Sign(w.key.PublicKey(), data)
		must(t, err)
		must(t, w.key.PublicKey().Verify(data, signature))
	}
	for name, data := range map[string][]byte{
		"nothing":         nil,
		"no magic":        ssh.Marshal(good),
		"namespace file":  envelope{"file", "", "sha512", good.Hash}.bytes(),
		"namespace gitea": envelope{"gitea", "", "sha512", good.Hash}.bytes(),
		"reserved":        envelope{"git", "x", "sha512", good.Hash}.bytes(),
		"another hash":    envelope{"git", "", "md5", good.Hash}.bytes(),
		"a short hash":    envelope{"git", "", "sha512", short[:]}.bytes(),
		"more at its end": append(good.bytes(), 0),
		"cut short":       good.bytes()[:20],
	} {
		if _, err := client.Sign(w.key.PublicKey(), data); err == nil {
			t.Fatalf("%s: it was signed", name)
		}
		w.expectLogged(audit.Refused, "invalid_request")
	}

	other := sshtest.NewKey(t, ssh.KeyAlgoED25519)
	_, withOtherKey := client.Sign(other.PublicKey(), good.bytes())
	_, extension := client.Extension("query", nil)
	for name, err := range map[string]error{
		"another key": withOtherKey, "extension": extension,
		"add":    client.Add(agent.AddedKey{PrivateKey: other.Private}),
		"remove": client.RemoveAll(), "lock": client.Lock([]byte("x")),
	} {
		if err == nil {
			t.Errorf("%s: it was done", name)
		}
	}
	keys, err := client.List()
	must(t, err)
	if len(keys) != 1 || !bytes.Equal(keys[0].Blob, w.key.PublicKey().Marshal()) {
		t.Fatalf("the socket lists %v", keys)
	}

	_, err = w.conn.Write([]byte{0xff, 0xff, 0xff, 0xff})
	must(t, err)
	if rest, _ := io.ReadAll(w.conn); len(rest) > 0 {
		t.Fatalf("an endless message got the answer %q", rest)
	}
}

func TestAQuestionSaysWhatIsKnown(t *testing.T) {
	t.Parallel()
	const window = "signatures of any commit or tag"
	for _, c := range []struct{ text, sentence, scope string }{
		{commit, `Sign the commit "Mend it"`, window},
		{"tree 1\n\n\x1b[2J\"", `Sign the commit "\x1b[2J\""`, window},
		{"object 1\ntype commit\ntag v1\n\nOne\n", "Sign the tag v1", window},
		{"certificate version 0.1\npusher Dev\n\n0 1 refs/heads/main\n", "Sign a push certificate", ""},
		{"tree 1\nnonce 5\n\n0 1 refs/heads/main\n", "Sign a push certificate", ""},
		{"hello", "Sign for git a text that is no commit, tag or push certificate", ""},
	} {
		action := describeText([]byte(c.text))
		if action.Sentence != c.sentence || action.Scope != c.scope || string(action.Body) != c.text {
			t.Errorf("%q is described as %+v", c.text, action)
		}
	}
	if describeHash(envelopeOf(nil)).Scope == window {
		t.Error("a window for commits covers a bare hash")
	}
}
