//go:build linux

package main

import (
	"bufio"
	"io"
	"strings"
	"testing"

	"github.com/warden/warden/keychain/keychaintest"
)

// searchForCanaries is a script that names each place in which it finds one: the files that are not the system's, and
// each process's environment. Its own text, which a process shows too, does not hold the word.
const searchForCanaries = `search() {
	grep -rlasi 'c[a]nary' ~ /tmp /var/tmp /run /home /root /mnt /srv --exclude=warden
	grep -lasi 'c[a]nary' /proc/[0-9]*/{environ,cmdline}
	env | grep -i 'c[a]nary'
	git config --list | grep -i 'c[a]nary'
	echo searched
}
`

// plantCanaries is a script for the host that writes each file as its tool does, by a rename.
const plantCanaries = `plant() { put "$1.new" "$2"; mv "$1.new" "$1"; }
	for file in .ssh/id_ed25519 .aws/credentials .config/stripe/config.toml .local/share/com.vercel.cli/auth.json \
		.config/doctl/config.yaml .bash_history .bashrc .netrc .cursor/mcp.json .claude.json .codex/auth.json \
		.cargo/credentials.toml other/.env .never-heard-of/login; do
		plant $file "token = canary-$RANDOM"
	done
	plant .npmrc "//npm.example/:_authToken=canary-$RANDOM"
	plant .gitconfig "[github]token = canary-$RANDOM"
	plant project/.env "API_KEY=canary-$RANDOM"$'\nPORT=3000'
	plant project/api/.env.local "DATABASE_URL=postgres://app:canary-$RANDOM@db/app"
	plant project/.npmrc "//npm.example/:_authToken=canary-$RANDOM"
	plant project/.mcp.json '{"mcpServers":{"a":{"command":"a","env":{"TOKEN":"canary-'$RANDOM'"}}}}'
	git -C project config remote.origin.url https://me:canary-$RANDOM@git.example/app.git
`

func TestNoCanaryIsFoundFromInside(t *testing.T) {
	w := newWorld(t)
	keychaintest.Need(t, "git")
	w.onHost("git init -q project; program .tool/bin/tool; put .tool/login canary; " + plantCanaries)
	// The tester's own toolchains would only slow the search.
	w.env = append(w.env, "PATH="+w.dir+"/.tool/bin:/usr/bin:/bin",
		"AWS_SECRET_ACCESS_KEY=canary", "MY_SERVICE_TOKEN=canary", "REDIS_URL=redis://:canary@cache",
		"HTTPS_PROXY=http://me:canary@127.0.0.1:1", "NOT_NAMED_LIKE_ONE="+token)
	const control = `grep -rl 'c[a]nary' ~ | wc -l; env | grep -c 'c[a]nary'`
	expect(t, w.sh("--no-sandbox", control), "^2[0-9]\n4\n")

	// A file that the host saves in the project is covered again a moment later. All else is never in sight.
	cmd := w.inProject("", searchForCanaries+`search; read
		for try in {1..200}; do
			grep -qs LATE_KEY=warden .env && grep -qs LATE_TOKEN=warden .env.late &&
				! grep -rqs 'c[a]nary' . && search && break
			sleep 0.1
		done`)
	stdin, err := cmd.StdinPipe()
	must(t, err)
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	cmd.Stderr = t.Output()
	keychaintest.Start(t, cmd)
	lines := bufio.NewReader(stdout)
	first, _ := lines.ReadString('\n')
	expect(t, first, "^searched\n$")

	w.onHost(plantCanaries + `plant project/.env.late LATE_TOKEN=canary; plant project/.env LATE_KEY=canary`)
	_, err = io.WriteString(stdin, "\n")
	must(t, err)
	rest, err := io.ReadAll(lines)
	must(t, err)
	expect(t, string(rest), "^searched\n$")
	must(t, cmd.Wait())
	expect(t, strings.TrimSpace(w.onHost("cat project/.env project/.env.late")), "^LATE_KEY=canary\nLATE_TOKEN=canary$")
}
