package ssh

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

const sixLines = `type = 'ssh'
host = 'box.example.com'
user = 'deploy'
secret = 'key'
host_keys = ['box.example.com ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl']
window = 60
`

func checkWith(t testing.TB, keys string) func(command string) (kind.Action, *preset.Refusal) {
	p, err := kind.Set{Kind}.Parse("box", []byte(sixLines+keys))
	if err != nil {
		t.Fatal(err)
	}
	return func(command string) (kind.Action, *preset.Refusal) {
		_, action, refusal := p.Check(&execRequest{command: command}, time.Now())
		return action, refusal
	}
}

func TestWithNoListEachCommandAsksAndOpensNoWindow(t *testing.T) {
	for _, approval := range []string{"auto", "auto-reads", "prompt"} {
		check := checkWith(t, "read_commands = ['uptime']\napproval = '"+approval+"'")
		for _, command := range []string{"id", "uptime; id", "uptime\nid"} {
			action, refusal := check(command)
			asksAnew := action.Approval == preset.Prompt && action.Scope == ""
			if refusal != nil || !asksAnew || !action.NeedsWhole || action.Read {
				t.Errorf("with %s, %q gave %+v, %v", approval, command, action, refusal)
			}
		}
	}
}

func TestALineBreakIsNotShownAsItsEscapeAlone(t *testing.T) {
	check := checkWith(t, "")
	escaped, _ := check(`true # \n id`)
	broken, _ := check("true # \n id")
	if escaped.Body != nil || broken.Readable() != broken.Object || !strings.Contains(broken.Effect, "2 lines") {
		t.Errorf("the actions are %+v and %+v", escaped, broken)
	}
}

func TestAWindowCoversOnlyTheSameCommand(t *testing.T) {
	check := checkWith(t, "allowed_commands = ['ls .*']")
	first, _ := check("ls a")
	same, _ := check(" ls  a")
	other, _ := check("ls a b")
	if first.Scope == "" || first.Scope != same.Scope || first.Scope == other.Scope {
		t.Errorf("the scopes are %q, %q and %q", first.Scope, same.Scope, other.Scope)
	}
}

func TestAForgeIsNotAskedForAToken(t *testing.T) {
	check := checkWith(t, "")
	for _, command := range []string{
		"git-lfs-authenticate a.git upload", "git lfs-authenticate a.git upload", `"personal_access_token" a api`,
		"personal_access_token\ta", `2fa_recovery\_codes`, "/usr/bin/git-lfs-authenticate a",
	} {
		if _, refusal := check(command); refusal == nil {
			t.Errorf("%q was admitted", command)
		}
	}
	if _, refusal := check("grep personal_access_token log"); refusal != nil {
		t.Error(refusal)
	}
}

func TestAFaultInAFileNamesItsLine(t *testing.T) {
	const first = "[[command]]\nname = 'a'\ntemplate = 'a'\n[[command]]\n"
	for keys, want := range map[string]string{
		"port = 70000":                     "7.*port",
		"jump = ['a:b:c@d']":               "7.*jump",
		"allowed_commands = ['(']":         "7.*allowed_commands",
		"jump = ['gate']":                  "5.*no key for gate",
		"ssh_agent = true":                 "4.*either",
		"[env.prod]\nhost = 'other'":       "no key for other",
		first + "name = 'a'\ntemplate='b'": "11.*another command",
		first + "name = 'b'\ntemplate = 'b \"{x}\"'\nparams.x = {}":              "12.*template",
		first + "name = 'b'\ntemplate = 'b {x}'\nparams.x = {type = 'float'}":    "13.*text, int or enum",
		first + "name = 'b'\ntemplate = 'b {x}'\n[command.params.x]\nmin = -1\n": "13.*negative",
	} {
		_, err := kind.Set{Kind}.Parse("box", []byte(sixLines+keys))
		if err == nil || !regexp.MustCompile(want).MatchString(err.Error()) {
			t.Errorf("%s\ngave %v; want %s", keys, err, want)
		}
	}
}

func FuzzCheckCommand(f *testing.F) {
	for _, seed := range []string{"uptime", "uptime; id", "ls $(id)", "a  b=c %d", "a\u00a0é", "A=b c", "a\r\nb"} {
		f.Add(seed)
	}
	check := checkWith(f, "allowed_commands = ['(?s).*']")
	f.Fuzz(func(t *testing.T, command string) {
		action, refusal := check(command)
		if refusal != nil {
			return
		}
		sent := action.Object
		program, _, _ := strings.Cut(sent, " ")
		if strings.ContainsAny(sent, "\x00\t\r\n;&|<>()$`\\\"'*?[]{}#~!^") || strings.Contains(program, "=") {
			t.Errorf("%q has shell syntax", sent)
		}
		if sent != strings.Join(strings.Fields(command), " ") || action.Exact != sent {
			t.Errorf("%q became %q", command, sent)
		}
	})
}
