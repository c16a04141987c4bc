package mask

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/warden/warden/cmd/warden/internal/sandbox/guard"
)

func file(text string) guard.Version {
	return guard.Version{Exists: true, Mode: 0o600, Data: []byte(text)}
}

// changeOf returns a change in which nobody has done anything yet.
func changeOf(t *testing.T, j guard.Judge, path, text string) guard.Change {
	t.Helper()
	shown, err := j.Show(path, file(text))
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return guard.Change{Path: path, Base: file(text), Shown: shown, Edited: shown, Host: file(text)}
}

func divide(t *testing.T, j guard.Judge, change guard.Change) guard.Verdict {
	t.Helper()
	verdict, err := j.Divide(change)
	if err != nil {
		t.Fatalf("%q: %v", change.Edited.Data, err)
	}
	return verdict
}

// In these cases, ① and ② are the placeholders of KEY and URL, and "|" ends a line.
var spell = strings.NewReplacer("①", placeholderFor("KEY"), "②", placeholderFor("URL"), "|", "\n").Replace

func TestDividesAnEdit(t *testing.T) {
	const base = "A=1|# mine|KEY=abc|URL=db://u:pw@h/d|"
	for name, c := range map[string]struct{ edited, host, harmless, whole, held string }{
		"adds and changes": {
			edited:   "A=2|URL=db://u:②@h/d|export KEY=① # moved|NEW_KEY=x",
			harmless: "A=2|URL=db://u:pw@h/d|export KEY=abc # moved|NEW_KEY=x",
		},
		"copies": {
			edited:   "B=①|# ①|KEY=①|URL=db://u:②@h/d|URL=db://u:②@evil/d|",
			harmless: "B=①|# ①|KEY=abc|URL=db://u:pw@h/d|URL=db://u:②@evil/d|",
		},
		"removes": {
			edited: "A=2|# mine|URL=db://u:②@h/d|", harmless: "A=2|# mine|KEY=abc|URL=db://u:pw@h/d|",
			whole: "A=2|# mine|URL=db://u:pw@h/d|", held: "removes the masked value of KEY",
		},
		"replaces": {
			edited: "A=2|KEY=new|URL=db://u:②@h/d|", harmless: "A=2|KEY=abc|URL=db://u:pw@h/d|",
			whole: "A=2|KEY=new|URL=db://u:pw@h/d|", held: "replaces the masked value of KEY",
		},
		"overwrites": {
			edited: "B=1", harmless: "KEY=abc|URL=db://u:pw@h/d|B=1", whole: "B=1",
			held: "removes the masked value of KEY; removes the masked value of URL",
		},
		"renames to a secret's name": {
			edited: "TOKEN=①|URL=db://u:②@h/d|", harmless: "KEY=abc|TOKEN=①|URL=db://u:pw@h/d|",
			whole: "TOKEN=abc|URL=db://u:pw@h/d|", held: "moves the masked value of KEY to TOKEN",
		},
		"renames to a plain name": {
			edited: "B=①|URL=db://u:②@h/d|", harmless: "KEY=abc|B=①|URL=db://u:pw@h/d|",
			whole: "B=①|URL=db://u:pw@h/d|", held: "removes the masked value of KEY",
		},
		"changes the host": {
			edited: "KEY=①|URL=db://u:②@evil/d|", harmless: "KEY=abc|URL=db://u:pw@h/d|",
			whole: "KEY=abc|URL=db://u:pw@evil/d|", held: "changes what stands around the masked value of URL",
		},
		"merges": {
			edited: "A=2|# mine|KEY=①|URL=db://u:②@h/d|C=3|", host: "A=1|KEY=rotated|URL=db://u:pw@h/d|D=4",
			harmless: "A=2|KEY=rotated|URL=db://u:pw@h/d|C=3|D=4",
		},
		"conflicts": {
			edited: "A=2|# mine|KEY=①|URL=db://u:②@h/d|C=3|", host: "A=9|# mine|KEY=abc|",
			harmless: "A=9|# mine|KEY=abc|C=3|", whole: "A=2|# mine|KEY=abc|C=3|",
			held: "sets A, which you have changed meanwhile",
		},
	} {
		j := Masker{}.Judge(nil)
		change := changeOf(t, j, ".env", spell(base))
		change.Edited = file(spell(c.edited))
		if c.host != "" {
			change.Host = file(spell(c.host))
		}
		if c.whole == "" {
			c.whole = c.harmless
		}
		v := divide(t, j, change)
		if string(v.Harmless.Data) != spell(c.harmless) || string(v.Whole.Data) != spell(c.whole) ||
			strings.Join(v.Held, "; ") != c.held {
			t.Errorf("%s:\nharmless %q\nwhole %q\nheld %q", name, v.Harmless.Data, v.Whole.Data, v.Held)
		}
	}
}

func TestHoldsTheLossOfAFileOnlyIfItHasSecrets(t *testing.T) {
	j := Masker{}.Judge(nil)
	link := guard.Version{Exists: true, Mode: fs.ModeSymlink, Data: []byte("other")}
	for _, edited := range []guard.Version{{}, link} {
		change := changeOf(t, j, ".env", "KEY=abc\n")
		change.Edited = edited
		if v := divide(t, j, change); !sameContent(v.Harmless, change.Host) || len(v.Held) == 0 {
			t.Errorf("%+v", v)
		}
	}
	change := changeOf(t, j, ".env", "A=1\n")
	change.Edited = guard.Version{}
	if v := divide(t, j, change); v.Harmless.Exists || len(v.Held) > 0 {
		t.Errorf("%+v", v)
	}
}

func TestALaterRunWithOtherOptionsJudgesAlike(t *testing.T) {
	earlier := Masker{Pass: []string{"A_KEY"}, Served: []string{"URL"}}
	change := changeOf(t, earlier.Judge(nil), ".env", "A_KEY=a\nURL=b\n")
	change.Edited = file(spell("URL=②|C=c|"))
	if v := divide(t, Masker{}.Judge(nil), change); string(v.Harmless.Data) != "URL=b\nC=c\n" || len(v.Held) > 0 {
		t.Errorf("%q %q", v.Harmless.Data, v.Held)
	}
}

func TestJudgesAnEditThatFollowsASettledOne(t *testing.T) {
	settled := file(spell("COPY=①|KEY=abc|OWN_KEY=x|"))
	change := guard.Change{Path: ".env", Base: settled, Host: settled}
	change.Shown = file(spell("COPY=①|KEY=①|OWN_KEY=x|"))
	change.Edited = file(spell("KEY=①|OWN_KEY=y|"))
	v := divide(t, Masker{}.Judge(nil), change)
	if string(v.Harmless.Data) != "KEY=abc\nOWN_KEY=y\n" || len(v.Held) > 0 {
		t.Errorf("%q %q", v.Harmless.Data, v.Held)
	}
}

func TestAHeldEditMeansTheSameOnceItsHarmlessPartIsOnTheHost(t *testing.T) {
	j := Masker{}.Judge(nil)
	edited := file(spell("OWN_KEY=x|URL=db://u:②@h/d|TOKEN=①|"))
	host := spell("KEY=abc|URL=db://u:pw@h/d|")
	for range 3 {
		change := changeOf(t, j, ".env", host)
		change.Edited = edited
		v := divide(t, j, change)
		if string(v.Whole.Data) != spell("OWN_KEY=x|URL=db://u:pw@h/d|TOKEN=abc|") ||
			strings.Join(v.Held, "; ") != "moves the masked value of KEY to TOKEN" {
			t.Fatalf("%q %q", v.Whole.Data, v.Held)
		}
		host = string(v.Harmless.Data)
	}
}

// holdAll stands for the judge of a file that the host runs.
type holdAll struct{}

func (holdAll) Show(_ string, host guard.Version) (guard.Version, error) { return host, nil }
func (holdAll) Divide(c guard.Change) (guard.Verdict, error) {
	return hold(c.Host, c.Edited, "changes it"), nil
}

func TestWrapsAnotherJudge(t *testing.T) {
	j := Masker{}.Judge(holdAll{})
	change := changeOf(t, j, ".mcp.json", `{"a": {"env": {"KEY": "abc"}}}`)
	change.Edited = file("{\n  \"b\": {},\n  " + string(change.Shown.Data[1:]))
	v := divide(t, j, change)
	if !sameContent(v.Harmless, change.Host) || !strings.Contains(string(v.Whole.Data), `"abc"`) || len(v.Held) != 1 {
		t.Errorf("%q %q %q", v.Harmless.Data, v.Whole.Data, v.Held)
	}
}

// randomFile returns a .env file as people write them, and its secrets.
func randomFile(random *rand.Rand) (text string, secrets []string) {
	forms := []string{
		"N=%d\nKEY=%s", "export TOKEN_%d=\"%s\" # note", "# PASSWORD_%d=%s", "SECRET_%d='a\nb %s'", "PASS%d=%s#x $y",
		"URL_%d=db://u:%s@h/d?x=1", "URL_%d=\"https://h/?token=%s&a=b\"", "OPTS_%d=-v --password %s", "KEY_%d=\"%s",
	}
	plain := []string{"", "PORT=1", "# a comment", "  NAME='a b'", "junk line", spell("COPY=①")}
	lineEnd := []string{"\n", "\r\n"}[random.IntN(2)]
	text = []string{"", byteOrderMark}[random.IntN(2)]
	for i := range random.IntN(8) {
		text += plain[random.IntN(len(plain))] + lineEnd
		secret := fmt.Sprintf("z%dq", 1000+random.IntN(9000)*10+i)
		secrets = append(secrets, secret)
		text += fmt.Sprintf(forms[random.IntN(len(forms))], i, secret) + lineEnd
	}
	return text, secrets
}

func checkHidden(t *testing.T, secrets []string, shown, source []byte) {
	t.Helper()
	for _, secret := range secrets {
		if strings.Contains(string(shown), secret) {
			t.Fatalf("%s is shown in\n%s\nmade from\n%s", secret, shown, source)
		}
	}
}

func TestMaskingHidesEverySecretAndUnmaskingUndoesIt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	j := Masker{}.Judge(nil)
	for range 1000 {
		text, secrets := randomFile(random)
		change := changeOf(t, j, ".env", text)
		checkHidden(t, secrets, change.Shown.Data, change.Base.Data)
		v := divide(t, j, change)
		if string(v.Harmless.Data) != text || string(v.Whole.Data) != text || len(v.Held) > 0 {
			t.Fatalf("%q became %q: %q", text, v.Harmless.Data, v.Held)
		}
	}
}

func TestNoEditLosesOrRevealsASecret(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	j := Masker{}.Judge(nil)
	insertions := strings.Split(spell(`# ," ,',|,|B=,|NEXT_PUBLIC_B=",\,①,|C=②|,_URL,@evil/,${`), ",")
	for range 2000 {
		text, secrets := randomFile(random)
		change := changeOf(t, j, ".env", text)
		edited := string(change.Shown.Data)
		for range 1 + random.IntN(3) {
			start := random.IntN(len(edited) + 1)
			end := min(start+random.IntN(2)*random.IntN(30), len(edited))
			edited = edited[:start] + insertions[random.IntN(len(insertions))] + edited[end:]
		}
		change.Edited = file(edited)
		if random.IntN(2) == 0 {
			change.Host = file(text + "USERS_KEY=z1z1z1\n")
			secrets = append(secrets, "z1z1z1")
		}
		v := divide(t, j, change)
		for _, secret := range secrets {
			if !strings.Contains(string(v.Harmless.Data), secret) {
				t.Fatalf("%s is lost from %q by %q", secret, text, edited)
			}
		}
		checkHidden(t, secrets, changeOf(t, j, ".env", string(v.Harmless.Data)).Shown.Data, change.Edited.Data)
		checkHidden(t, secrets, []byte(strings.Join(v.Held, "")), change.Edited.Data)
	}
}
