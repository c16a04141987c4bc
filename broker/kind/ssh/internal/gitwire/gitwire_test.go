package gitwire

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/warden/warden/broker/internal/scrub"
)

func TestACommandIsRebuiltFromItsPath(t *testing.T) {
	for sent, want := range map[string]string{
		`git-upload-pack 'acme/shop.git'`:           `git-upload-pack 'acme/shop.git'`,
		`git-upload-pack '/acme/shop'`:              `git-upload-pack '/acme/shop'`,
		`git receive-pack '~ann/my shop'`:           `git-receive-pack '~ann/my shop'`,
		` git-upload-archive  "läden/a..b" `:        `git-upload-archive 'läden/a..b'`,
		`/opt/evil/git-receive-pack acme/shop`:      `git-receive-pack 'acme/shop'`,
		`git-upload-pack 'v3/acme/My%20Shop/shop'`:  `git-upload-pack 'v3/acme/My%20Shop/shop'`,
		`git-lfs-authenticate acme/shop.git upload`: `git-lfs-authenticate 'acme/shop.git'`,
		`git-lfs-transfer '/a b' download`:          `git-lfs-transfer '/a b'`,
	} {
		if command, err := ParseCommand(sent); err != nil || command.String() != want {
			t.Errorf("%s became %s, %v", sent, command, err)
		}
	}
}

func TestAnythingButOnePathIsRefused(t *testing.T) {
	for _, rest := range []string{
		``, `''`, `'a'; id`, `'a' 'b'`, `a b`, `'a'\''b'`, `"$(id)"`, "'a\nb'", `'a`, `--help`, `'-c'`, `'/-c'`,
		`--strict 'a'`, `'acme/shop/../other'`, `'..'`, `'acme/.. /x'`, `'acme/...git'`, `'acme/%2e%2e/x'`,
		`'acme\..\x'`, "'a\xff'", "'a\u202eb'", strings.Repeat("a", 2000),
	} {
		text := "git-receive-pack " + rest
		if command, err := ParseCommand(text); err == nil || !IsCommand(text) {
			t.Errorf("%q became %s", text, command)
		}
	}
	for _, other := range []string{"git status", "git-upload-packs 'a'", "echo git-upload-pack 'a'"} {
		if IsCommand(other) {
			t.Errorf("%q was taken for git's", other)
		}
	}
}

const secret = "hunter2-Hunter2"

func packet(data string) string { return fmt.Sprintf("%04x%s", len(data)+lengthBytes, data) }

func inBand(band byte, data []byte, size int) string {
	var packets strings.Builder
	for part := range slices.Chunk(data, size) {
		packets.WriteString(packet(string(band) + string(part)))
	}
	return packets.String()
}

func relay(server string, dataIsText bool) (string, error) {
	var client bytes.Buffer
	reply := Reply{Scrubber: scrub.New(secret), DataIsText: dataIsText}
	err := reply.Copy(&client, iotest.HalfReader(strings.NewReader(server)))
	return client.String(), err
}

func noise(length int) []byte {
	data := make([]byte, length)
	_, _ = rand.Read(data)
	return data
}

func TestAPackPassesAsItWasCut(t *testing.T) {
	pack := append([]byte(PackSignature), noise(1<<20)...)
	for _, server := range []string{
		packet("packfile\n") + inBand(dataBand, pack, 8191) + "0000" + "0001" + "0002" + "0004",
		packet("\x01acknowledgments\n") + packet("\x01NAK\n") + "0000",
		packet("NAK\n") + string(pack),
	} {
		if got, err := relay(server, false); err != nil || got != server {
			t.Errorf("%d bytes of %d passed: %v", len(got), len(server), err)
		}
	}
}

func TestAPackWithTheSecretIsRefused(t *testing.T) {
	// Some of these places lie across the edge of what is searched at one time.
	for at := 256<<10 - 3*8192; at < 256<<10+8192; at += 4093 {
		pack := slices.Concat([]byte(PackSignature), noise(at), []byte(secret), noise(300<<10))
		for _, server := range []string{inBand(dataBand, pack, 7) + Flush, string(pack)} {
			got, err := relay(server, false)
			if !errors.Is(err, ErrSecretInPack) || len(got) > at*12/7 {
				t.Fatalf("at %d, %d bytes passed: %v", at, len(got), err)
			}
		}
	}
}

func TestTextIsScrubbedHoweverItIsCut(t *testing.T) {
	line := []byte("it is " + secret + "\n")
	server := packet("ERR "+secret) + inBand(messageBand, line, 3) + packet("\x03"+secret) + Flush
	want := packet("ERR [redacted]*****") + packet("\x02it is [redacted]*****\n") +
		packet("\x03[redacted]*****") + Flush
	if got, err := relay(server, false); err != nil || got != want {
		t.Errorf("got %q, %v", got, err)
	}
	want = inBand(dataBand, []byte("it is [redacted]*****\n"), 3) + Flush
	if got, err := relay(inBand(dataBand, line, 3)+Flush, true); err != nil || got != want {
		t.Errorf("the report is %q, %v", got, err)
	}
}

func TestABrokenReplyGivesNoPartOfTheSecret(t *testing.T) {
	start := secret[:10]
	for _, server := range []string{packet("\x02" + start), packet("\x01" + start), "0020" + start, start} {
		if got, err := relay(server, true); strings.Contains(got+fmt.Sprint(err), start[:4]) {
			t.Errorf("%q gave %q, %v", server, got, err)
		}
	}
}

// If an answer were held back, this would never end.
func TestAnAnswerGoesBeforeTheServerSaysMore(t *testing.T) {
	fromServer, server := io.Pipe()
	client, toClient := io.Pipe()
	reply := Reply{Scrubber: scrub.New(secret)}
	go func() { toClient.CloseWithError(reply.Copy(toClient, fromServer)) }()
	defer server.Close()
	for _, answer := range []string{
		packet("ACK " + strings.Repeat("1f", 20) + "\n"), Flush, packet("\x01"), packet("\x02Counting: 1%\r"),
		packet("\x01NAK\n") + Flush,
	} {
		_, _ = io.WriteString(server, answer)
		got := make([]byte, len(answer))
		if _, err := io.ReadFull(client, got); err != nil || string(got) != answer {
			t.Fatalf("%q came as %q, %v", answer, got, err)
		}
	}
}
