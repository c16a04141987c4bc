package mask

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/warden/warden/cmd/warden/internal/credential"
)

// token is made up.
const token = "ghp_q7Zr2LxV9bKd4TnW8sYh3MfC6pJg1AeU"

// marked takes a text with its secrets between « and », and returns it as the host has it and as it is to be shown.
func marked(text string) (host, shown string) {
	for strings.Contains(text, "«") {
		before, rest, _ := strings.Cut(text, "«")
		secret, rest, _ := strings.Cut(rest, "»")
		host += before + secret
		shown += before + "warden-placeholder-"
		text = rest
	}
	return host + text, shown + text
}

// unnumbered takes the numbers off the placeholders in a text, which may be UTF-16.
func unnumbered(data []byte) string {
	return regexp.MustCompile(`(r\x00?-\x00?)(\d\x00?){6}`).ReplaceAllString(string(data), "$1")
}

func checkShown(t *testing.T, m Masker, path, text string) {
	t.Helper()
	host, want := marked(text)
	got, err := m.Text(path, []byte(host))
	if err != nil || unnumbered(got) != want {
		t.Errorf("%s: %v\n got %q\nwant %q", path, err, got, want)
	}
}

func TestMasksOnlyTheSecretsOfAnEnvFile(t *testing.T) {
	for _, text := range []string{
		"",
		"\uFEFFAPI_KEY=«abc»\r\nPORT=3000\r\n\r\n# end",
		"export  TOKEN = \"«a b»\"  # work\nPASSWORD='«$ABC»'\nSECRET: «x»\nEMPTY_KEY=\nOTHER_KEY=${TOKEN}\n",
		"DB_PASSWORD=«postgres»\nURL=postgres://postgres:«postgres»@db/app\nCOPY=postgres://u:${DB_PASSWORD}@db\n",
		"KEY=\"«-----BEGIN PRIVATE KEY-----\nabc\n-----END PRIVATE KEY-----\n»\"\nA=1\n",
		"KEY=«-----BEGIN PRIVATE KEY-----\nabc=\n-----END PRIVATE KEY-----»\nA=1\n",
		"# KEY=\"«-----BEGIN PRIVATE KEY-----\n# abc\n# -----END PRIVATE KEY-----»\"\nA=1\n",
		"#PASSWORD=«a;b c»\n## export OLD_TOKEN='«x»'\n# it was «" + token + "» once\nA=1 # PASSWORD=«x»\n",
		"PASSWORD=«\"never closed\nsecond line»\nA=1\n",
		"PASSWORD=«a\\\nb»\nA=1\n",
		"GOOGLE_CREDENTIALS=«{\n  \"type\": \"account\",\n  \"x\": \"y\"\n}»\nA=1\n",
		"A=«\"stray\nPASSWORD=a;b\nB=c\"d»\n",
		"«hunter2»\nHOME\nX=«" + token + "»\n",
		"J=\"«{\\\"pass\\\": \\\"x\\\"}»\"\nDIR=C:\\work\n",
		"PASSWORD=«correct-horse-battery»\nCMD=mysql -p«correct-horse-battery» app\n",
		"PASSWORD=«caf\xe9»\nNAME=Ren\xe9\n",
		"use flake\nif has x; then\n  export API_KEY=«abc»\n  declare -x TOKEN=«abc»\nfi\nexport KEY=$(pass show x)\n",
	} {
		checkShown(t, Masker{}, ".env", text)
	}
}

func TestMasksOtherFormats(t *testing.T) {
	for path, text := range map[string]string{
		".npmrc": "@acme:registry=https://npm.acme.example/\r\n//npm.acme.example/:_authToken=«abc»\r\n" +
			"; _password = \"«x»\"\n//b.example/:_authToken=${NPM_TOKEN}\nalways-auth=true\nproxy=http://me:«pw»@p:1",
		".yarnrc.yml": "nodeLinker: pnp\nnpmScopes:\n  acme:\n    npmAuthToken: \"«a #b»\" # mine\n" +
			"    npmAlwaysAuth: true\n  b: {npmAuthToken: \"«x»\"}\n" +
			"npmAuthIdent: >-\n  «me:pw»\n# npmAuthToken: «old»\n",
		".mcp.json": `{"mcpServers": { // "token": "«old»"
			"a": {"command": "npx", "args": ["-y", "pkg", "--api-key", "«k»", "--token=«t»", "postgres://u:«p»@h/d",
				"--header", "Authorization: Bearer «b»"], "env": {"GH_TOKEN": "«a\"b»", "MODE": "dev", "KEY": "${K}"}},
			"b": {"url": "https://x.example/mcp?key=«q»", "headers": {"Authorization": "Bearer «h»"},},
			"c": {"url": "«https:\/\/u:p@x.example»", "maxTokens": 12345678, "token": null}}} // end`,
		"config.toml": "model = \"m\" # token = \"«old»\"\nmax_tokens = 12345678\nat = 1979-05-27 07:32:00Z\n" +
			"[mcp_servers.\"a.b\"]\nargs = [\n \"--token\", '«t»', # why\n]\n" +
			"env = { A_KEY = \"«a\\\"b»\", B = \"c\" }\n" +
			"[[x]]\nhttp_headers.Authorization = \"\"\"Bearer «h\"»\"\"\"\nbearer_token_env_var = \"MY_TOKEN\"\n",
	} {
		checkShown(t, Masker{}, path, text)
	}
}

func TestOptionsDecideWhatIsMasked(t *testing.T) {
	m := Masker{
		Pass:   []string{"OWN_TOKEN"},
		Served: []string{"ACME"},
		Stored: func(text string) []credential.Span {
			if at := strings.Index(text, "sesame"); at >= 0 {
				return []credential.Span{{Start: at, End: at + len("sesame")}}
			}
			return nil
		},
		Committed: func(_, secret string) bool { return secret == "known" },
	}
	checkShown(t, m, ".env", "OWN_TOKEN="+token+"\nB=«"+token+"»\nACME=«x»\nGREETING=open «sesame»\nKEY=known\n")

	result, _ := m.File(".env", []byte("KEY=known\nTOKEN=new\n# "+token))
	if got := fmt.Sprint(result.Masked, result.Committed); got != "[TOKEN line 3] [KEY]" {
		t.Error(got)
	}
}

func TestKeepsUTF16(t *testing.T) {
	encoder := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	host, shown := marked("NAME=é\r\nTOKEN=«abc»\r\n")
	host, _ = encoder.String(host)
	shown, _ = encoder.String(shown)
	if got, err := (Masker{}).Text(".env", []byte(host)); err != nil || unnumbered(got) != shown {
		t.Errorf("%q, %v", got, err)
	}
}

func TestShowsNothingOfAFileThatCannotBeRead(t *testing.T) {
	for path, text := range map[string]string{
		".env":       "T\x00O\x00K\x00=\x00" + token,
		"odd.env":    "\xff\xfeT\x00O",
		".env.large": strings.Repeat("#\n", 1<<20) + token,
		".env.many":  strings.Repeat("TOKEN=a\n", 1000),
		"a.json":     `{"token": ` + token,
		"deep.json":  strings.Repeat("[", 1<<22),
		"deep.toml":  "a = " + strings.Repeat("[", 1<<22),
		"long.toml":  strings.Repeat("a.", 1<<20) + "a = 1",
		"a.toml":     "token = " + token,
	} {
		got, err := Masker{}.Text(path, []byte(text))
		if err == nil || len(got) > 0 || strings.Contains(err.Error(), "ghp") {
			t.Errorf("%s: %.40q, %v", path, got, err)
		}
	}
}
