package gitpush

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

var (
	none = strings.Repeat("0", 40)
	one  = strings.Repeat("1", 40)
	two  = strings.Repeat("2", 40)

	create = none + " " + one + " refs/heads/a"
	update = one + " " + two + " refs/heads/a"
	remove = one + " " + none + " refs/heads/b"
)

// packets frames each line. An empty one is a flush.
func packets(lines ...string) string {
	var all []byte
	for _, line := range lines {
		if line == "" {
			all = append(all, flush...)
		} else {
			all = appendPacket(all, line)
		}
	}
	return string(all)
}

func signed(lines ...string) string {
	head := packets("push-cert\x00report-status", "certificate version 0.1\n")
	return head + packets(lines...) + packets("push-cert-end\n", "")
}

const signature = "-----BEGIN SSH SIGNATURE-----\n"

func mustRead(t *testing.T, request string) *Push {
	t.Helper()
	source := strings.NewReader(request + "PACK")
	push, refusal := Read(source)
	if refusal != nil {
		t.Fatalf("%q: %v", request, refusal)
	}
	if rest, _ := io.ReadAll(source); string(rest) != "PACK" {
		t.Fatalf("%q: %q is left", request, rest)
	}
	return push
}

var readable = map[string]string{
	flush:               "no ref",
	packets(create, ""): "create refs/heads/a",
	packets("shallow "+one+"\n", update+"\x00 report-status agent=git/2\n", remove+"\n", ""): "" +
		"delete refs/heads/b, update refs/heads/a",
	packets(none+" "+none+" refs/tags/é", ""):                    `delete "refs/tags/\u00e9"`,
	packets(update+"\x00push-options", "", "ci.skip", "a=b", ""): "update refs/heads/a, with push options",
	packets(strings.Repeat("0", 64)+" "+strings.Repeat("a", 64)+" refs/heads/a\x00object-format=sha256", ""): "" +
		"create refs/heads/a",
	signed("\n", update+"\n", signature, "\n", "abc\n"): "update refs/heads/a",
}

func TestReadTakesTheCommandsAndNoMore(t *testing.T) {
	for request, want := range readable {
		if got := mustRead(t, request).summary(refsInSentence); got != want {
			t.Errorf("%q: got %q, want %q", request, got, want)
		}
	}
}

var unreadable = []string{
	"", "00", "0001", "0004" + flush, "+03f", "ffff", packets(create),
	packets(create, remove+"\x00push-options", ""),
	packets(create, update, ""),
	packets(create+"\x00future", ""),
	packets(create+"\x00agent=x\tpush-options", ""),
	packets(create+"\x00object-format=sha256", ""),
	packets(create+"\x00push-options", ""),
	packets(create+"\x00push-options", "", "a\x00b", ""),
	packets(create+"\n"+remove, ""),
	packets(create+"/../main", ""),
	packets(create+" ", ""),
	packets(create+"\xff", ""),
	packets(one+" "+two+" HEAD", ""),
	packets(one+" "+strings.Repeat("A", 40)+" refs/heads/a", ""),
	packets("shallow "+create, ""),
	packets(create, "push-cert", ""),
	signed("\n", update+"\n"),
	signed("\n", update+"\n", signature, remove+"\n", signature),
	signed("\n", update+"\n", "-----BEGIN OTHER-----\n", remove+"\n"),
	signed("pusher x\n\n"+remove+"\n", "\n", update+"\n", signature),
	signed("push-option merge\n", "\n", update+"\n", signature),
	strings.TrimSuffix(signed("\n", update+"\n", signature), flush) + packets(remove, ""),
}

func TestReadRefusesWhatAServerCouldReadOtherwise(t *testing.T) {
	for _, request := range unreadable {
		if push, refusal := Read(strings.NewReader(request)); refusal == nil || refusal.Code != preset.InvalidRequest {
			t.Errorf("%q: got %v, %v", request, push, refusal)
		}
	}
}

func manyTags(count int) string {
	var lines []string
	for i := range count {
		lines = append(lines, fmt.Sprint(none, " ", one, " refs/tags/v", i))
	}
	return packets(lines...)
}

func TestALongPushIsSummedUpOrRefused(t *testing.T) {
	action := mustRead(t, manyTags(8000)+packets(remove, "")).Describe(kind.Action{}, "o/r")
	if !strings.HasPrefix(action.Note, "8001 refs (delete 1, update 0, create 8000): delete refs/heads/b, ") {
		t.Error(action.Note)
	}
	if len(action.Details[0].Fields) != 8001 {
		t.Error("not every ref is shown")
	}
	_, refusal := Read(strings.NewReader(manyTags(12000) + flush))
	if refusal == nil || refusal.Code != preset.TooLarge {
		t.Error(refusal)
	}
}

func TestAWindowCoversTheSameRefsOnly(t *testing.T) {
	scope := func(repository string, lines ...string) string {
		return mustRead(t, packets(lines...)).Describe(kind.Action{Scope: "wide"}, repository).Scope
	}
	opened := scope("o/r", create, "")
	if opened == "" || scope("o/r", update, "") != opened {
		t.Error("a branch's creation does not cover its update")
	}
	others := []string{scope("o/s", update, ""), scope("o/r", update+"2", ""), scope("o/r", update, create+"2", "")}
	if slices.Contains(others, opened) {
		t.Error("it covers another push: ", others)
	}
	if scope("o/r", update, remove, "")+scope("o/r", update+"\x00push-options", "", "ci.skip", "") != "" {
		t.Error("a deletion or an option has a window")
	}
}

func TestRefs(t *testing.T) {
	refs, err := CompileRefs([]string{" feature/.* ", "v1.0", "refs/tags/v.*", "refs/heads/docs"})
	if err != nil {
		t.Fatal(err)
	}
	for ref, want := range map[string]bool{
		"refs/heads/feature/a/b": true, "refs/heads/v1.0": true, "refs/tags/v2": true, "refs/heads/docs": true,
		"refs/heads/main": false, "refs/tags/feature/a": false, "refs/heads/x/feature/a": false,
		"refs/heads/v1x0": false, "refs/heads/refs/tags/v2": false, "refs/heads/Docs": false,
	} {
		if got := refs.Check("p", ref) == nil; got != want {
			t.Errorf("%s: got %v", ref, got)
		}
	}
	if branches, _ := CompileRefs([]string{".*"}); branches.Allows("refs/tags/v1") || !Refs(nil).Allows("refs/x/y") {
		t.Error(`".*" is every branch, and no list is every ref`)
	}
	for _, entries := range [][]string{{}, {""}, {"feature/*"}, {"feature/"}, {"tags/v.*"}, {"a b"}, {"/a.*"}, {"("}} {
		if _, err := CompileRefs(entries); err == nil {
			t.Errorf("%q was taken", entries)
		}
	}
}

func TestReport(t *testing.T) {
	refusal := RefNotAllowed.Refuse("no\n\x1b")
	const reason = " warden: ref_not_allowed: no  \n"
	plain := packets("unpack ok\n", "ng refs/heads/a"+reason, "ng refs/heads/b"+reason, "")
	for capabilities, want := range map[string]string{
		"quiet": "", "report-status": plain, "report-status-v2 side-band-64k": packets("\x01"+plain, ""),
	} {
		push := mustRead(t, packets(update+"\x00"+capabilities, remove, ""))
		if got := string(push.Report(refusal)); got != want {
			t.Errorf("%s: got %q", capabilities, got)
		}
	}
}

func TestAPushThatCannotBeReadIsReportedToo(t *testing.T) {
	push, refusal := Read(strings.NewReader(packets(update+"\x00future report-status", "")))
	if got := string(push.Report(refusal)); !strings.Contains(got, "unpack warden: invalid_request: ") {
		t.Errorf("got %q", got)
	}
}

// FuzzRead compares Read with a lenient server, which takes any line that looks like a command for one.
func FuzzRead(f *testing.F) {
	for request := range readable {
		f.Add([]byte(request))
	}
	for _, request := range unreadable {
		f.Add([]byte(request))
	}
	looksLikeCommand := preset.LazyRegexp(`(?m)^(?i:([0-9a-f]{40,64}) ([0-9a-f]{40,64})) ([^\x00\n]*)`)
	f.Fuzz(func(t *testing.T, request []byte) {
		push, refusal := Read(bytes.NewReader(request))
		if refusal != nil {
			return
		}
		var found []Command
		lenient := packetReader{source: bytes.NewReader(request), left: MaxBytes}
		inCommands := !push.Signed
		for packet, _ := lenient.next(); packet != ""; packet, _ = lenient.next() {
			if push.Signed && strings.HasPrefix(packet, "-----BEGIN ") {
				break
			}
			inCommands = inCommands || packet == "\n"
			for _, match := range looksLikeCommand().FindAllStringSubmatch(packet, -1) {
				if inCommands {
					found = append(found, Command{Old: match[1], New: match[2], Ref: match[3]})
				}
			}
		}
		if !slices.Equal(found, push.Commands) {
			t.Fatalf("a server finds %v, and Warden %v", found, push.Commands)
		}
		if push.Describe(kind.Action{}, "o/r").Scope != "" && push.count(Delete) > 0 {
			t.Fatal("a deletion has a window")
		}
		push.Report(RefNotAllowed.Refuse("no"))
	})
}
