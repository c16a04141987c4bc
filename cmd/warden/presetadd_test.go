//go:build linux

package main

import (
	"os"
	"slices"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/warden/warden/keychain/keychaintest"
	"github.com/warden/warden/preset"
)

func TestEveryTemplateCanBeAdded(t *testing.T) {
	w := newWorld(t)
	if len(preset.TemplateNames()) < 20 {
		t.Error("there are fewer than 20 templates")
	}
	listed := w.ok("preset", "templates")
	for _, name := range preset.TemplateNames() {
		expect(t, listed, "(?m)^"+name+" ")
		args := []string{"preset", "add", name}
		template, _ := preset.FindTemplate(name)
		for _, flag := range template.Needs {
			expect(t, w.exit(exitUsage, "", args...), "needs .*"+flag)
			value := "mine"
			if flag == "--base-url" {
				value = "https://mine.invalid"
			}
			args = append(args, flag, value)
		}
		expect(t, w.ok(args...), "Token: ")
	}
}

func TestFlagsReplaceATemplatesKeys(t *testing.T) {
	w := newWorld(t)
	w.ok("preset", "add", "own", "--template", "github-read", "--base-url", "https://ghe.invalid/api/v3",
		"--auth-basic", "key", "-H", "X-A: b")
	expect(t, w.read("presets/own.toml"), "^# ", `auth_basic = "key"`, `X-A = "b"`)
	expect(t, w.read("presets/own.toml"), "!auth_bearer", "!service_origins =")
}

func TestATemplatesNameMeansThatTemplate(t *testing.T) {
	w := newWorld(t)
	add := []string{"preset", "add", "gitea-write", "--base-url", w.api.URL}
	for _, flags := range [][]string{nil, {"--auth-bearer", "key"}, {"--allowed-paths", "/repos/a/.*"}} {
		expect(t, w.ok(append(add, flags...)...), "!every path")
		expect(t, w.ok("preset", "show", "gitea-write"), "auth_bearer", w.api.URL+"/api/v1")
		w.ok("preset", "test", "gitea-write", "POST", "/repos/a/b/issues")
		w.fails("preset", "test", "gitea-write", "GET", "/admin/users")
		w.ok("preset", "remove", "gitea-write")
	}

	// With a base URL, a credential and paths, the flags make a preset of the user's own.
	w.ok(append(add, "--auth-bearer", "key", "--allowed-paths", "/version")...)
	expect(t, w.read("presets/gitea-write.toml"), "!rule", "!/api/v1", "!denied_query", "!description")
	w.fails("preset", "test", "gitea-write", "POST", "/repos/a/b/issues")
}

func TestHeaderFlagsOnATemplate(t *testing.T) {
	w := newWorld(t)
	add := []string{"--template", "stripe-read", "--base-url", w.api.URL, "--auth-bearer", "key",
		"--allowed-paths", "/a", "--approval", "auto", "--confirm-auto"}
	addAs := func(name string, flags ...string) []string {
		return slices.Concat([]string{"preset", "add", name}, add, flags)
	}
	w.ok(addAs("fixed", "--header", "STRIPE-version: 1")...)
	expect(t, w.read("presets/fixed.toml"), `\[headers\]\nSTRIPE-version = "1"`, "!Stripe-Version")
	w.ok("call", "fixed", "GET", "/a")
	expect(t, w.last().Header.Get("Stripe-Version"), "^1$")

	w.ok(addAs("soft", "--default-header", "stripe-version: 2", "--default-header", "X-B: c")...)
	w.ok("call", "soft", "GET", "/a", "-H", "X-B: mine")
	expect(t, w.last().Header.Get("Stripe-Version"), "^2$")
	expect(t, w.last().Header.Get("X-B"), "^mine$")

	both := addAs("both", "--default-header", "X-B: c", "-H", "x-b: d")
	expect(t, w.fails(both...), "--default-header: x-b is fixed")
}

func TestGivingUpAtTheTokenPromptLeavesNothing(t *testing.T) {
	w := newWorld(t)
	add := []string{"preset", "add", "aws-s3-read", "--base-url", w.api.URL, "--aws-region", "eu-west-1"}
	const first, second = "aws_access_key_id (hidden)", "aws_secret_access_key (hidden)"
	before := w.read("manifest.json") + w.read("secrets.age")
	const interrupted, leftEmpty = "half\x03", "\r"
	for _, keys := range []string{interrupted, leftEmpty} {
		shown := w.onTerminal(add...).reply(first, "AKID\r").reply(second, keys).ends(1)
		expect(t, shown, "preset aws-s3-read was not added")
		expect(t, w.ok("preset", "list"), "!aws-s3-read")
		if w.read("manifest.json")+w.read("secrets.age") != before {
			t.Fatalf("%q changed the home", keys)
		}
	}

	w.onTerminal(add...).reply(first, "AKID\r").reply(second, "whole\r").reply("[y/N]", "\r").ends(0)
	expect(t, w.ok("secret", "list"), "aws_access_key_id .*"+w.api.URL, "aws_secret_access_key .*"+w.api.URL)
	again := w.onTerminal("preset", "add", "aws-s3-read", "--template", "github-read")
	expect(t, again.ends(1), "already exists", "!hidden")
}

func TestASignalAtTheTokenPromptRestoresTheTerminal(t *testing.T) {
	w := newWorld(t)
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		screen, tty, err := pty.Open()
		must(t, err)
		t.Cleanup(func() {
			_ = screen.Close()
			_ = tty.Close()
		})
		echoes := func() bool {
			modes, err := unix.IoctlGetTermios(int(tty.Fd()), unix.TCGETS)
			must(t, err)
			return modes.Lflag&unix.ECHO != 0
		}
		cmd := w.command("warden", "preset", "add", "github-read")
		cmd.Stdin = tty
		cmd.Stderr = tty
		keychaintest.Start(w, cmd)
		eventually(t, "the prompt", func() bool { return !echoes() })
		must(t, cmd.Process.Signal(signal))
		if cmd.Wait() == nil || !echoes() {
			t.Errorf("after %v: %v, and echo is %t", signal, cmd.ProcessState, echoes())
		}
		expect(t, w.ok("preset", "list"), "!github-read")
	}
}
