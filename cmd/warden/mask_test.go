//go:build linux

package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/warden/warden/keychain/keychaintest"
)

// inProjectOnHost runs a script in the project, outside any sandbox. It can use git, and the helpers of onHost.
func (w *world) inProjectOnHost(script string) string {
	w.Helper()
	keychaintest.Need(w, "git")
	return w.onHost(`git config --global user.name Me; git config --global user.email me@example.com; cd project
		` + script)
}

// findProjectCanaries is a script that prints each line with a canary that the project or its history holds.
const findProjectCanaries = `grep -r canary . 2>/dev/null
	git cat-file --batch-all-objects --batch 2>/dev/null | grep canary; `

func TestSecretsInTheProjectsFilesAreMasked(t *testing.T) {
	w := newWorld(t)
	w.pipe("stored canary", "secret", "add", "unused")
	w.inProjectOnHost(`
		printf 'PORT=3000\r\nAPI_KEY="canary1" # mine\r\nNOTE=stored canary\r\n' >.env
		put apps/web/.env.local DB=postgres://app:canary2@db/app
		put deploy/prod.env '# PASSWORD=canary3'
		put config/shared TOKEN=canary4; ln -s ../config/shared apps/.dev.vars
		put .npmrc $'@acme:registry=https://npm.example\n//npm.example/:_authToken=canary5'
		put .mcp.json '{"mcpServers": {"a": {"command": "a", "env": {"A_KEY": "canary6"}}}}'
		put .codex/config.toml 'mcp_servers.a.args = ["--token", "canary7"]'
		printf 'K\0E\0Y\0=canary8' >.env.odd
		put ../extra/.envrc 'export SECRET=canary9'`)
	const show = "cat .env apps/web/.env.local apps/.dev.vars .npmrc ../extra/.envrc"
	out := w.sh("--write "+w.dir+"/extra", findProjectCanaries+show)
	expect(t, out, "!canary", "PORT=3000\r\nAPI_KEY=\"warden-placeholder-\\d+\" # mine\r\n",
		"DB=postgres://app:warden-placeholder-\\d+@db/app", "TOKEN=warden-placeholder-\\d+",
		"@acme:registry=https://npm.example", "export SECRET=warden-placeholder-\\d+")
	expect(t, w.sh("--pass API_KEY", "cat .env"), "canary1", "!stored canary")
	expect(t, w.ok("run", "--workdir", w.dir+"/project", "--explain"), "!canary",
		`(?s)placeholders for their secrets.*\n  apps/web/.env.local\n`, `\.env\.odd is shown empty`)
}

func TestAFolderThatIsOnlyReadIsMaskedToo(t *testing.T) {
	w := newWorld(t)
	w.onHost(`put code/main/.env $'A=1\nKEY=canary1'; put code/app/b.env KEY=canary2; ln -s ../main/.env code/app/`)
	const inApp = "--workdir ../code/app "
	expect(t, w.sh(inApp, "cat .env"), `^\.env links to ~/code/main/\.env, which is hidden`, "No such file")
	for _, folder := range []string{"/code/main", "/code"} {
		out := w.sh(inApp+"--read "+w.dir+folder, "cat .env; echo B=2 >>b.env; "+findCanaries+tryWrites(".env"))
		expect(t, out, "^A=1\nKEY=warden-placeholder-\\d+\n\nexit")
	}
	expect(t, w.onHost("cat code/app/b.env"), "^KEY=canary2\nB=2\nB=2\n$")
	expect(t, w.sh(inApp+"--read "+w.dir+"/code/main/.env", "cat .env"), "canary1")
}

func TestBrokenJSONIsShownUnlessItMayHoldASecret(t *testing.T) {
	w := newWorld(t)
	w.inProjectOnHost(`put .vscode/settings.json '{"editor.tabSize": 2 "files.eol": "lf"}'
		put a/mcp.json '{"a": 1 "apiKey" : "canary"}'; put b/mcp.json '{"args": ["--token" "canary"]}'
		put c/mcp.json '{ // "odd quote
			password: canary,'`)
	expect(t, w.sh("", "cat .vscode/settings.json */mcp.json"), `"files.eol": "lf"`, "!canary",
		"!settings.json is shown empty", "b/mcp.json is shown empty")
}

func TestAPlaceholderFromAnEnvFileWorksThroughTheProxy(t *testing.T) {
	w := newWorld(t)
	keychaintest.Need(t, "curl")
	w.preset("api", "auto", "--token-env", "ACME")
	w.inProjectOnHost(`put .env ACME=canary`)
	expect(t, w.sh("", `. ./.env; echo $ACME; curl -s -H "Authorization: Bearer $ACME" `+w.api.URL+"/a"), "!canary")
	expect(t, w.last().Header.Get("Authorization"), "^Bearer "+regexp.QuoteMeta(token)+"$")
}

func TestEditsToAMaskedFileReachTheHost(t *testing.T) {
	w := newWorld(t)
	w.inProjectOnHost(`put .env $'A=1\nKEY=canary1\nURL=db://u:canary2@h/d'`)
	w.sh("", `echo B=2 >>.env; sed -i s/A=1/A=3/ .env; grep KEY .env | sed s/KEY/COPY/ >>.env; echo C=4 >>.env
		cp .env .env.copy; mkdir -p sub/.env; echo OWN_KEY=mine >sub/test.env`)
	expect(t, w.readUserFile("project/.env"),
		"^A=3\nKEY=canary1\nURL=db://u:canary2@h/d\nB=2\nCOPY=warden-placeholder-\\d+\nC=4\n$")
	expect(t, w.inProjectOnHost("cat .env.copy sub/test.env; ls -d sub/.env/"), "!canary", "OWN_KEY=mine")
}

func TestTheLossOfAMaskedValueWaitsForTheUser(t *testing.T) {
	w := newWorld(t)
	w.inProjectOnHost(`put .env $'A=1\nKEY=canary1\nURL=db://u:canary2@h/d'; put b.env TOKEN=canary3`)
	w.sh("", `sed -i 's/A=1/A=2/; s/KEY=.*/KEY=new/; s/@h/@elsewhere/' .env; rm b.env`)
	expect(t, w.inProjectOnHost("cat .env b.env"), "^A=2\nKEY=canary1\nURL=db://u:canary2@h/d\nTOKEN=canary3\n$")
	expect(t, w.sh("", findProjectCanaries), "!canary")
}

func TestAnAcceptedRenameKeepsEveryValue(t *testing.T) {
	w := newWorld(t)
	w.inProjectOnHost(`put .env $'KEY=canary1\nURL=db://u:canary2@h/d'; chmod 600 .env`)
	w.sh("", `{ echo OWN_KEY=mine; sed s/^KEY/TOKEN/ .env; } >next; mv next .env`)
	expect(t, w.inProjectOnHost("warden review --accept"), "!canary")
	expect(t, w.inProjectOnHost("cat .env; stat -c %a .env"),
		"^OWN_KEY=mine\nTOKEN=canary1\nURL=db://u:canary2@h/d\n600\n$")
}

func TestMovingAMaskedFileRevealsNothing(t *testing.T) {
	w := newWorld(t)
	w.inProjectOnHost(`git init -q; for d in a b c/d e; do put $d/.env KEY=canary; done
		put f/real KEY=canary; ln -s real f/.env
		put g/.env $'KEY="a\ncanary"'; ln -s .env g/.npmrc
		put h/real //h/:_authToken=canary; ln -s real h/.npmrc; ln -s real h/z.env`)
	w.sh("", `git add -A; git commit -qm all; mv a/.env a/notes; ln b/.env b/linked; mv b moved
		mkdir node_modules; mv c node_modules/; chmod 0 e; rm f/.env`)
	expect(t, w.sh("", "chmod 700 e; "+findProjectCanaries), "!canary")
	expect(t, w.inProjectOnHost("chmod 700 e; grep -r canary . | wc -l"), "^7\n$")
}

func TestAFolderWithNothingToHideCanBeRenamed(t *testing.T) {
	w := newWorld(t)
	w.inProjectOnHost(`git init -q; put apps/a/.env.example PORT=1; put apps/a/.npmrc fund=false; git add -A
		put apps/secret/.env KEY=canary`)
	out := w.sh("", `git mv apps/a apps/b && git mv apps/b apps/a && git mv apps/a apps/c && echo B=2 >>apps/c/.npmrc
		mkdir new; echo API_KEY=mine >new/.env; mv new newer; echo A=1 >>newer/.env; cat newer/.env
		mv newer newest; rm -r newest; mv apps/secret apps/open`)
	expect(t, out, "^API_KEY=mine\nA=1\n.*apps/secret.*busy\n\nexit status 1$")
	expect(t, w.inProjectOnHost("ls . apps; cat apps/c/.npmrc"), "^.:\napps\n\napps:\nc\nsecret\nfund=false\nB=2\n$")
}

func TestOnlyACommittedValueGoesUnmasked(t *testing.T) {
	w := newWorld(t)
	w.inProjectOnHost(`git init -q; put .env.example DB_PASSWORD=local; put tracked.env OLD_KEY=known
		printf 'sealed\0' >.env.gpg; git add -A; git commit -qm first
		put .env $'DB_PASSWORD=local\nKEY=canary1'; echo NEW_KEY=canary2 >>tracked.env`)
	out := w.sh("", `cat .env tracked.env .env.gpg; git commit -qam more; echo A=1 >>tracked.env; git stash -q
		`+findProjectCanaries)
	const fromExample = `has the same: values in \.env \(DB_PASSWORD\)`
	expect(t, out, "!canary", "DB_PASSWORD=local\n", "OLD_KEY=known\n", "sealed", fromExample)
	expect(t, w.readUserFile("project/tracked.env"), "NEW_KEY=canary2")
	expect(t, w.ok("run", "--workdir", w.dir+"/project", "--explain"),
		`in a commit: values in tracked\.env \(OLD_KEY\)\.`, `Git tracks tracked\.env,`, fromExample)
	expect(t, w.sh("", "true"), "OLD_KEY", "!"+fromExample)

	w.inProjectOnHost("git add .env")
	expect(t, w.sh("", "cat .env"), "!canary")
}

func TestFilesThatTheHostSavesDuringTheRunAreMasked(t *testing.T) {
	w := newWorld(t)
	w.inProjectOnHost(`put .env $'A=1\nKEY=canary1'; put plain.env A=1`)
	// A file is covered a moment after it is saved, so the script waits for its mount and for the new content.
	run := w.inProject("", `touch started
		covered() { grep -q " $PWD/$1 " /proc/self/mountinfo && grep -q "$2" $1; }
		for _ in {1..200}; do
			[ -e saved ] && covered .env A=2 && covered plain.env TOKEN && covered new/deep/.env KEY && break
			sleep 0.05
		done
		echo MINE=1 >>.env; cat .env plain.env new/deep/.env`)
	var out strings.Builder
	run.Stdout = &out
	must(t, run.Start())
	keychaintest.Eventually(t, "the command's start", func() bool {
		_, err := os.Stat(w.dir + "/project/started")
		return err == nil
	})
	w.inProjectOnHost(`put next $'A=2\nKEY=canary2'; mv next .env; echo TOKEN=canary3 >>plain.env
		put new/deep/.env KEY=canary4; touch saved`)
	must(t, run.Wait())
	expect(t, out.String(), "!canary", "(?s)A=2.*TOKEN=warden-placeholder.*KEY=warden-placeholder")
	expect(t, w.readUserFile("project/.env"), "^A=2\nKEY=canary2\nMINE=1\n$")
}
