package gitconfig_test

import (
	"bytes"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/warden/warden/cmd/warden/internal/sandbox/git/gitconfig"
	"github.com/warden/warden/keychain/keychaintest"
)

var samples = []string{
	"", "[core]\n\tbare = false\n", "\xef\xbb\xbf[Core]\r\nPager=less\r\n", "\xef\xbb[a]", "top = 1\n[a]b\n",
	"[a \"B.c\"] x = 1 # why\n[a.B]y;\n", "[a.B]y=;\n[a \"\"]z\n[ \"s\"]k=v", `[a "q\"\\\n"]k="x ; y" z \t\b\n`,
	"[a]x = 1\\\n[core]pager=x\n", "[a]x = 1 # \\\n[core]pager=x\n", "[a]x=\"1\n\"", "[a]x=\\q",
	"[a]x=1\\", "[a]x=1\\\r\n2",
	"[a]x=1\r[core]pager=x", "#\r[core]pager=x", "[a]\rx\r=1", "[a\r\"b\"]x=\"\r\"", "[a]x= \"\" b\t c \"\" ",
	"[]", "[a",
	"[a \"b\" ]", "[a\n\"b\"]", "[a]1x=1", "[a]x_y=1", "[a]x=\v\f\xff", "[a][b] [c]\n; end",
	"[a.]x\n[.]y\n[a.b \"C\"]z=",
}

// listByGit returns what git makes of a file, or false if git refuses it.
func listByGit(t *testing.T, data []byte) (string, bool) {
	t.Helper()
	keychaintest.Need(t, "git")
	cmd := exec.Command("git", "config", "--file", "-", "--no-includes", "-z", "--list")
	cmd.Dir = t.TempDir()
	cmd.Env = []string{"GIT_CONFIG_NOSYSTEM=1"}
	cmd.Stdin = bytes.NewReader(data)
	out, err := cmd.Output()
	return evenBlanks(string(out)), err == nil
}

// evenBlanks hides the one difference between versions of git.
var evenBlanks = strings.NewReplacer("\t", " ", "\r", " ").Replace

func list(entries []gitconfig.Entry) string {
	var out strings.Builder
	for _, entry := range entries {
		out.WriteString(string(entry.Key))
		if !entry.NoValue {
			out.WriteString("\n" + entry.Value)
		}
		out.WriteByte(0)
	}
	return evenBlanks(out.String())
}

func parse(t *testing.T, text string) *gitconfig.File {
	t.Helper()
	file, err := gitconfig.Parse([]byte(text))
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return file
}

func FuzzAFileMeansWhatItMeansToGit(f *testing.F) {
	for _, sample := range samples {
		f.Add([]byte(sample))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := gitconfig.Parse(data)
		want, isValid := listByGit(t, data)
		if (err == nil) != (isValid && !bytes.Contains(data, []byte{0})) {
			t.Fatalf("git accepts it: %v; Parse: %v", isValid, err)
		}
		if err != nil {
			return
		}
		if got := list(file.Entries()); got != want {
			t.Fatalf("got %q, git has %q", got, want)
		}
		if !bytes.Equal(file.Bytes(), data) {
			t.Fatalf("written back as %q", file.Bytes())
		}
		if got, _ := listByGit(t, gitconfig.Format(file.Entries())); got != want {
			t.Fatalf("formatted, git has %q and not %q", got, want)
		}
	})
}

func FuzzAnEditChangesOneKey(f *testing.F) {
	for i, sample := range samples {
		f.Add(sample, samples[(i+1)%len(samples)])
		f.Add(sample, sample)
	}
	f.Fuzz(func(t *testing.T, text, edits string) {
		file, err := gitconfig.Parse([]byte(text))
		source, sourceErr := gitconfig.Parse([]byte(edits))
		if err != nil || sourceErr != nil {
			return
		}
		for i, entry := range source.Entries() {
			isEdited := func(other gitconfig.Entry) bool { return other.Key == entry.Key }
			others := slices.DeleteFunc(file.Entries(), isEdited)
			want := slices.Repeat([]gitconfig.Entry{entry}, (i+1)%3)
			file.Set(entry.Key, want)
			written := parse(t, string(file.Bytes()))
			rest := slices.DeleteFunc(written.Entries(), isEdited)
			if !slices.Equal(written.Get(entry.Key), want) || !slices.Equal(rest, others) {
				t.Fatalf("setting %v gave %q", want, file.Bytes())
			}
		}
	})
}

func TestAnEditKeepsCommentsAndLayout(t *testing.T) {
	file := parse(t, "# mine\n[a] ; first\n  x=1 # why\n[gone]\ny=1\n\n[b]\n# empty\nz=1")
	file.Set("gone.y", nil)
	file.Set("b.z", nil)
	file.Set("a.x", []gitconfig.Entry{{Key: "a.x", Value: "1"}, {Key: "a.x", Value: "#2"}})
	file.Set("c.D.e", []gitconfig.Entry{{Key: "c.D.e", NoValue: true}})
	const want = "# mine\n[a] ; first\n  x=1 # why\n\tx = \"#2\"\n[b]\n# empty\n[c \"D\"]\n\te\n"
	if got := string(file.Bytes()); got != want {
		t.Errorf("got %q", got)
	}
}

func TestWithoutTokens(t *testing.T) {
	file := parse(t, `# url = https://canary@old.example
		[user] name = A ; canary
		[remote "a"] url = https://me:can@ary@example.com/a@b
		pushurl = ssh://git:canary@example.com/a
		proxy = me:canary@proxy
		[url "HTTPS://canary@example.com/"] insteadOf = git@example.com:
		[http "https://example.com"] extraHeader = Authorization: canary
		cookieFile = canary
		[credential] helper = "!echo password=canary"
		[sendemail] smtpPass = canary
		[github] oauth-token = canary-4f9a81c2d7
		[imap] pass = canary
		[alias] up = push https://canary@example.com/b`)
	const want = "user.name\nA\x00remote.a.url\nhttps://example.com/a@b\x00" +
		"remote.a.pushurl\nssh://git@example.com/a\x00" +
		"url.HTTPS://example.com/.insteadof\ngit@example.com:\x00alias.up\npush https://example.com/b\x00"
	shown := file.WithoutTokens()
	if got, _ := listByGit(t, shown); got != want || bytes.Contains(shown, []byte("canary")) {
		t.Errorf("got %q", shown)
	}
}
