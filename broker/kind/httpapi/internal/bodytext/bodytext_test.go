package bodytext

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func TestAFileFollowsEveryOtherMember(t *testing.T) {
	const file = "one\n\nPart 2: forged\n"
	body := fmt.Sprintf(`{"content":%q,"n":12345678901234567890.0,"committer":{},"branch":"m\u0061in"}`, encode(file))
	const want = `{
  "content": <part 1>,
  "n": 12345678901234567890.0,
  "committer": {},
  "branch": "m\u0061in"
}

Part 1: decoded from base64, 3 lines
1 │ one
2 │ 
3 │ Part 2: forged`
	if got := JSON([]byte(body), API{Base64Content: true}); got != want {
		t.Error(got)
	}
}

func TestWhatIsDecoded(t *testing.T) {
	contents := API{Base64Content: true}
	graphQL := API{GraphQL: true}
	cases := []struct {
		api        API
		body, want string
	}{
		{API{}, `{"content":"aGk="}`, ""},
		{API{}, `{"actions":[{"file_path":"a b","content":"aGk=","encoding":"base64"}]}`, `1: "a b", decoded from`},
		{API{}, `{"actions":[{"content":"aGk=","encoding":"text"}]}`, ""},
		{API{}, `{"content_base64":"aGk="}`, "1 line, no final line end\n1 │ hi"},
		{API{}, `{"body":"a\nb"}`, ""},
		{API{}, `{"body":"` + strings.Repeat(`\u00e9\n`, 99) + `"}`, "JSON text, unescaped, 99 lines\n 1 │ é\n 2 │ é"},
		{contents, `{"files":[{"path":"a","content":"aG\nk="}]}`, "1 │ hi"},
		{contents, `{"content":""}`, "decoded from base64, empty"},
		{contents, `{"content":"` + encode(strings.Repeat("\x00\x89", 20)) + `"}`, "binary and not shown: 40 bytes"},
		{contents, `{"content":"` + encode("rm -r ~ #\x00\xff") + `"}`, "1 │ rm -r ~"},
		// Servers differ on each of these, so no one reading may be shown.
		{contents, `{"content":"aGk=aGk="}`, ""},
		{contents, `{"content":"aG*k="}`, ""},
		{contents, `{"content":"aGk=","content":"aG8="}`, ""},
		{contents, `{"content":"aGk="} {}`, ""},
		{contents, strings.Repeat("[", 5000) + `{"content":"aGk="}` + strings.Repeat("]", 5000), ""},
		{graphQL, `{"query":"{a}","variables":{"f":[{"path":"p","contents":"aGk="}]}}`, "Part 2: p, decoded"},
		{graphQL, `{"query":"mutation{c(f:{contents:\"aGk=\"})}"}`, "c(f: {contents: <part 2>})"},
		{graphQL, `{"query":"{a(b:\"\"\" é\n  x\"\"\")}"}`, "a(b: \"\"\" é\n│   x\"\"\")"},
		{graphQL, `[{"query":"{a}","variables":{"query":"{b  c}"}}]`, `"query": "{b  c}"`},
	}
	for _, c := range cases {
		got := JSON([]byte(c.body), c.api)
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%.100s became:\n%s", c.body, got)
		}
	}
}

func TestGraphQLIsLaidOut(t *testing.T) {
	const document = `mutation M($i:In!={a:1}){x:add(input:$i,s:"é } #"){id,...F ... on T @skip(if:true){a b}} # c` +
		"\n" + `z}fragment F on T{url}`
	const want = `Part 1: GraphQL, laid out
│ mutation M($i: In!={a: 1}) {
│   x: add(input: $i, s: "é } #") {
│     id,
│     ...F
│     ... on T @skip(if: true) {
│       a
│       b
│     }
│   }
│   # c
│   z
│ }
│ fragment F on T {
│   url
│ }`
	if got := GraphQL([]byte(document)); got != want {
		t.Error(got)
	}
}

func TestLayingGraphQLOutKeepsEveryToken(t *testing.T) {
	pieces := []string{
		"{", "}", "(", ")", ":", ",", " ", "\n", "\r\n", "...", "on", "a", "$", "@", "1", "-1.5e3", "# é }\n",
		`"é  \" \u00e9"`, `""`, `""" b  " """`, "[", "]",
	}
	textsOf := func(tokens []token) (texts []string) {
		for _, t := range tokens {
			texts = append(texts, t.text)
		}
		return texts
	}
	rapid.Check(t, func(t *rapid.T) {
		document := strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "pieces"), "")
		before, ok := tokensOf(document)
		if !ok {
			return
		}
		_, shown, _ := strings.Cut(GraphQL([]byte(document)), "\n")
		after, _ := tokensOf(strings.ReplaceAll("\n"+shown, "\n│ ", "\n"))
		if fmt.Sprintf("%q", textsOf(before)) != fmt.Sprintf("%q", textsOf(after)) {
			t.Fatalf("%q became %q", document, shown)
		}
	})
}

func TestAnEditOfASeenFileShowsItsChangesFirst(t *testing.T) {
	// This is what `git hash-object` prints for the file.
	const before, hash = "hello\n", "ce013625030ba8dba906f756967f9e9ca394464a"
	edit := fmt.Appendf(nil, `{"content":%q,"sha":%q}`, encode("hallo\n"), hash)
	const want = `Part 1: in part 2, the changes from the file that "sha" names
│ @@ -1,1 +1,1 @@
│ -hello
│ +hallo

Part 2: decoded from base64, 1 line
1 │ hallo`
	for _, reply := range []string{before, fmt.Sprintf(`{"encoding":"base64","content":%q}`, encode(before))} {
		api := API{Base64Content: true, Seen: new(SeenFiles)}
		api.Seen.Remember(fmt.Appendf(nil, `{"encoding":"base64","content":%q,"sha":%q}`, encode("hallo\n"), hash))
		if got := JSON(edit, api); strings.Contains(got, "changes") {
			t.Errorf("a reply's own word for its hash was taken:\n%s", got)
		}
		api.Seen.Remember([]byte(reply))
		if got := JSON(edit, api); !strings.HasSuffix(got, want) {
			t.Error(got)
		}
		for i := range maxSeenFiles {
			api.Seen.Remember(fmt.Append(nil, i))
		}
		if got := JSON(edit, api); strings.Contains(got, "changes") {
			t.Error("the oldest file was kept")
		}
	}
}
