//go:build linux

package main

import (
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestInboxAnswersTwoServers(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "prompt", "--window", "90")
	expect(t, w.fails("approve"), "needs a person")
	inbox := w.onScreen("approve")
	inbox.shows("Nothing is waiting")
	press := func(selected, key string) {
		inbox.shows(`│ Call +` + regexp.QuoteMeta(selected))
		time.Sleep(pastGuard)
		inbox.tmux("send-keys", key)
	}
	one := w.serve()
	two := w.serve()
	first := one.start("api POST /first", `"body":"\u001b[2J`+strings.Repeat(`line\n`, 40)+`the end"`)
	inbox.shows("1 waiting")
	second := two.start("api GET /second/.*")
	inbox.shows(`(?s)2 waiting.*▸ 1 .*/first.*  2 .*/second.*Folder +/.*Body +\\x1b\[2Jline.*↓ \d+ more lines`)
	inbox.tmux("send-keys", "End")
	inbox.shows(`(?s)↑ \d+ more lines.*the end`)
	inbox.tmux("send-keys", "Home")
	inbox.shows("│ Client")
	inbox.tmux("send-keys", "Space")
	inbox.shows(`(?s)↑ \d+ more lines.*↓ \d+ more lines`)
	inbox.tmux("send-keys", "b")
	press("POST /first", "n")
	expect(t, one.text(first), "approval_denied")

	third := one.start("api GET /second/other")
	inbox.shows("2 waiting")
	inbox.shows(`(?s)w allows for 90 s this client's reads.*a always allows this exact request, for all agents`)
	press("GET /second/.*", "a")
	expect(t, two.text(second), "^HTTP 200")
	inbox.shows("Always allowing")
	expect(t, one.call("api GET /second/.*"), "^HTTP 200")

	press("GET /second/other", "y")
	expect(t, one.text(third), "^HTTP 200")
	fourth := two.start("api DELETE /fourth")
	press("DELETE /fourth", "a")
	inbox.shows("(?s)w allows for 90 s this client's later DELETE to any path.*Only a read")
	inbox.tmux("send-keys", "w")
	expect(t, two.text(fourth), "^HTTP 200")
	inbox.shows(`(?s)Window +api: DELETE to any path by agent +1:[23]\d left.*approved +200 api DELETE /fourth`)

	inbox.tmux("send-keys", "L")
	inbox.shows("LOCKED")
	expect(t, two.call("api GET /a"), "warden: locked")
	w.expectSent(4)
}

func TestTheInboxHidesNoTextAndTakesNoPaste(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "prompt")
	inbox := w.onScreen("approve")
	inbox.shows("Nothing is waiting")
	s := w.serve()
	// An emoji with a skin tone takes two columns or four, depending on who measures it.
	reply := s.start("api POST /a", `"body":"`+strings.Repeat("👍🏽", 25)+`the end"`)
	inbox.shows("the end")

	time.Sleep(pastGuard)
	inbox.tmux("set-buffer", "y")
	inbox.tmux("paste-buffer", "-p")
	inbox.tmux("send-keys", "n")
	expect(t, s.text(reply), "approval_denied")
	w.expectSent(0)
}
