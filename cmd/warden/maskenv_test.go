//go:build linux

package main

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
)

func TestVariablesThatLookLikeCredentialsDoNotPass(t *testing.T) {
	w := newWorld(t)
	w.onHost(`program bin/claude env`)
	w.putOnPath("bin")
	w.env = append(w.env, "DEPLOY_TOKEN=canary1", "DATABASE_URL=postgres://app:canary2@db/app", "MAX_TOKENS=4096",
		"ANTHROPIC_API_KEY=model", "OPENAI_API_KEY=canary3", "PIP_INDEX_URL=https://me:canary4@pypi.example/simple",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=http.extraHeader", "GIT_CONFIG_VALUE_0=Authorization: Basic canary5")
	expect(t, w.sh("", "env"), "!canary", "!DEPLOY_TOKEN=", "!DATABASE_URL=", "!=model", "MAX_TOKENS=4096",
		"PIP_INDEX_URL=https://me:warden-placeholder@pypi.example/simple", "GIT_CONFIG_VALUE_0=")
	expect(t, w.sh("--pass DEPLOY_TOKEN", "env"), "DEPLOY_TOKEN=canary1", "!canary[2-5]")
	expect(t, w.ok("run", "--workdir", w.dir+"/project", "--", "claude"), "ANTHROPIC_API_KEY=model", "!canary")
	expect(t, w.ok("run", "--workdir", w.dir+"/project", "--explain"), "\n  DATABASE_URL\n  DEPLOY_TOKEN\n", "!canary")
}

func TestVariablesThatPointOutOfTheSandboxDoNotPass(t *testing.T) {
	w := newWorld(t)
	listener, err := net.Listen("unix", w.dir+"/editor.sock")
	must(t, err)
	defer listener.Close()
	w.env = append(w.env, "DISPLAY=:77", "EDITOR_IPC="+w.dir+"/editor.sock", "ftp_proxy=127.0.0.1:1", "TRUST_PROXY=1")
	expect(t, w.sh("", "env"), "!DISPLAY", "!EDITOR_IPC", "!ftp_proxy", "TRUST_PROXY=1")
}

func TestAVariableThatHoldsAStoredSecretDoesNotPass(t *testing.T) {
	w := newWorld(t)
	w.pipe("open canary", "secret", "add", "unused")
	w.ok("secret", "add", "fetched", "--from-command", "--", "sh", "-c", "touch "+w.dir+"/ran; echo value")
	_ = os.Remove(w.dir + "/ran")
	w.env = append(w.env, "GREETING=open canary", "LONGER=sayopen canarynow", "OTHER=open door")
	expect(t, w.sh("", "env"), "!canary", "OTHER=open door")
	if _, err := os.Stat(w.dir + "/ran"); err == nil {
		t.Error("a secret's command was run")
	}
}

func TestAStoredSecretIsRecognisedWithNoPrompt(t *testing.T) {
	w := bareWorld(t)
	keyring := w.withBus().StartPromptingKeyring()
	w.pipe("first canary", "secret", "add", "first")
	w.pipe("second canary", "secret", "add", "second")
	w.env = append(w.env, "A=first canary", "B=second canary")
	keyring.Guard("secret/first")
	expect(t, w.sh("", "env"), "!canary")
	expect(t, w.read("fingerprints"), "!first", "!canary")

	// An earlier version kept no fingerprints. What the keyring gives out unasked is learnt, and remembered.
	must(t, os.Remove(w.home+"/fingerprints"))
	expect(t, w.sh("", "env"), "!second canary")
	keyring.Guard("secret/second")
	expect(t, w.sh("", "env"), "!second canary")
	if keyring.IsPrompting() {
		t.Error("the keyring prompted")
	}
}

func TestALargeFileStoreIsRecognisedByItsFingerprints(t *testing.T) {
	w := newWorld(t)
	var entries strings.Builder
	for i := range 200 {
		fmt.Fprintf(&entries, "S%d=canary number %d.\n", i, i)
	}
	w.writeUserFile("all", entries.String())
	w.ok("secret", "import", w.dir+"/all")
	w.env = append(w.env, "A=canary number 7.")
	for _, content := range []string{w.read("fingerprints"), "damaged"} {
		w.write("fingerprints", content)
		expect(t, w.sh("", "env"), "!canary", "PATH=")
		expect(t, w.read("fingerprints"), "!damaged", "!canary")
	}
}

func TestARotatedSecretIsRecognisedByItsNewValue(t *testing.T) {
	w := bareWorld(t)
	w.withBus().StartKeyring()
	w.pipe("old value", "secret", "add", "key")
	stale := w.read("fingerprints")
	w.pipe("new canary", "secret", "rotate", "key")
	w.write("fingerprints", stale)
	w.env = append(w.env, "A=old value", "B=new canary")
	expect(t, w.sh("", "env"), "A=old value", "!canary")
}
