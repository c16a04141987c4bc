package shell

import (
	"flag"
	"os"
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

func TestOnlyPlainWordsAreAPlainCommand(t *testing.T) {
	for _, command := range []string{
		"uptime; id", "echo $(id)", "echo `id`", "a && b", "a | b", "a > f", "a < f", "a\nb", "a\tb", "a 'b'", `a "b"`,
		`a \b`, "ls *", "ls ?", "ls [a]", "ls ~", "a #b", "a !b", "a {b,c}", "a $B", "(a)", "a &", "A=b c", "a =b",
		"a %self", "a ^b", "a\u00a0b", "a \u202eb", "a \xff",
	} {
		if plain, err := PlainCommand(command); err == nil {
			t.Errorf("%q passed, as %q", command, plain)
		}
	}
	plain, err := PlainCommand("date  +%F --file=/tmp/é,a@b:1")
	if err != nil || plain != "date +%F --file=/tmp/é,a@b:1" {
		t.Errorf("got %q, %v", plain, err)
	}
}

func TestAPlaceholderMustStandWhereQuotingHolds(t *testing.T) {
	for _, source := range []string{
		`a "{x}"`, `a '{x}'`, `a \{x}`, `a ${x}`, "a `b {x}`", `a $(b {x})`, `a $(({x}))`, `a # {x}`, "a <<E\n{x}\nE",
		`[[ {x} -eq 1 ]]`, `a $'\'' {x}`, `a '\' {x}`, `a {x} "`, `a {x} {y}`, `a`,
		`a[{x}]=1`, `echo $a[{x}]`,
	} {
		if _, err := ParseTemplate(source, []string{"x"}); err == nil {
			t.Errorf("%s was accepted", source)
		}
	}
	for _, source := range []string{`a {x} | awk '{print}'`, `docker ps --format '{{.ID}}' -f name={x}`, `${HOME}/a`} {
		var params []string
		if strings.Contains(source, "{x}") {
			params = []string{"x"}
		}
		if _, err := ParseTemplate(source, params); err != nil {
			t.Errorf("%s: %v", source, err)
		}
	}
}

// installedShells returns sh and bash, and the others that this machine has.
func installedShells() []string {
	shells := []string{"sh", "bash"}
	for _, name := range []string{"dash", "ksh", "zsh", "fish", "tcsh"} {
		if _, err := exec.LookPath(name); err == nil {
			shells = append(shells, name)
		}
	}
	return shells
}

func TestARealShellReadsAPlainCommandAsItsWords(t *testing.T) {
	pieces := rapid.SampledFrom(append(strings.Split(plainMarks+"=%a1éà", ""), "self", "sh"))
	shells := installedShells()
	rapid.Check(t, func(t *rapid.T) {
		word := strings.Join(rapid.SliceOfN(pieces, 1, 5).Draw(t, "word"), "")
		command, err := PlainCommand("env printf :%s: " + word)
		if err != nil {
			return
		}
		got, err := exec.Command(rapid.SampledFrom(shells).Draw(t, "shell"), "-c", command).Output()
		if err != nil || string(got) != ":"+word+":" {
			t.Fatalf("%s gave %s, %v", command, got, err)
		}
	})
}

func TestARealShellReadsAValueAsOneWord(t *testing.T) {
	template, err := ParseTemplate(`printf '<%s>' {x} a={x} {x}{x}`, []string{"x"})
	if err != nil {
		t.Fatal(err)
	}
	pieces := rapid.SampledFrom(append(strings.Split(`'"\ $;&|<>()*?[]{}~#!=%^-+a1éà@,:`+"`", ""), "$(id)", "{x}"))
	shells := installedShells()
	rapid.Check(t, func(t *rapid.T) {
		value := strings.Join(rapid.SliceOfN(pieces, 1, 6).Draw(t, "value"), "")
		if CheckValue(value) != nil {
			return
		}
		command, _ := template.Fill(map[string]string{"x": value})
		shell := rapid.SampledFrom(shells).Draw(t, "shell")
		got, err := exec.Command(shell, "-c", command).Output()
		if want := "<" + value + "><a=" + value + "><" + value + value + ">"; err != nil || string(got) != want {
			t.Fatalf("%s gave %s, %v", command, got, err)
		}
	})
}
