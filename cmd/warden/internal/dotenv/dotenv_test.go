package dotenv_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/warden/warden/cmd/warden/internal/dotenv"
)

const pem = "-----BEGIN KEY-----\nProc-Type: 4,ENCRYPTED\n\nab+/\ncd=\n-----END KEY-----"

func read(t *testing.T, text string) dotenv.File {
	t.Helper()
	file, err := dotenv.Read(strings.NewReader(text))
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return file
}

func last(t *testing.T, file dotenv.File, name string) dotenv.Entry {
	t.Helper()
	for _, entry := range file.Entries {
		if entry.Name == name && entry.ReplacedOn == 0 {
			return entry
		}
	}
	t.Fatalf("%q has no entry %s", file.Text, name)
	return dotenv.Entry{}
}

func utf16(text string) string {
	encoded := []byte{0xff, 0xfe}
	for _, r := range text {
		encoded = append(encoded, byte(r), byte(r>>8))
	}
	return string(encoded)
}

func TestValuesAreTheSameHoweverTheFileIsSaved(t *testing.T) {
	oneLinePEM := strings.ReplaceAll(pem, "\n", `\n`)
	for text, want := range map[string]string{
		"K=abc # prod # rotate in March":         "abc",
		"K=abc\t# tab":                           "abc",
		"K= # fill me in":                        "",
		"K=''":                                   "",
		"K=pa#ss":                                "pa#ss",
		`K="a # b" # "c"`:                        "a # b",
		"export K='a b'":                         "a b",
		"  export\tK = a b \u00a0":               "a b",
		"K: a":                                   "a",
		"K=ab==":                                 "ab==",
		"K=it's é":                               "it's é",
		`K={"a":"b"}`:                            `{"a":"b"}`,
		"K=pg://h/d?a=1&b=2;c":                   "pg://h/d?a=1&b=2;c",
		`K=C:\Users\me`:                          `C:\Users\me`,
		`K='a\n\\$B"'`:                           `a\n\\$B"`,
		`K="abc\\"`:                              `abc\`,
		`K="a\"b\""`:                             `a"b"`,
		`K="\$A \\n"`:                            `$A \n`,
		"K=a$!b$":                                "a$!b$",
		`K="` + pem + `"`:                        pem,
		`K='` + pem + `'`:                        pem,
		`K="` + oneLinePEM + `"`:                 pem,
		"A=1\nK=\"$A-${A}\"":                     "1-1",
		"A=\nK=a${A}b":                           "ab",
		"host=db\nK=pg://${host}/x":              "pg://db/x",
		"A='pa$S'\nK=u:${A}@h":                   "u:pa$S@h",
		"K=a\nK=${K}b":                           "ab",
		"A=1\nK=$A\nA=2":                         "1",
		"my-key=1\nK=abc":                        "abc",
		"FOO\nK=abc":                             "abc",
		"A=\"open\nK=\"abc\"":                    "abc",
		"A=1\n\uFEFFK=abc":                       "abc",
		"A=-----BEGIN X-----\nK=-----END X-----": "-----END X-----",
	} {
		crlf := strings.ReplaceAll(text+"\n", "\n", "\r\n")
		cr := strings.ReplaceAll(text+"\n", "\n", "\r")
		for _, saved := range []string{text, text + "\n", crlf, cr, "\uFEFF" + text, utf16(crlf)} {
			if got := last(t, read(t, saved), "K"); got.Value != want || got.Skipped != nil {
				t.Errorf("%q gave %q (%v), want %q", saved, got.Value, got.Skipped, want)
			}
		}
	}
}

func TestWhatHasTwoReadingsIsSkipped(t *testing.T) {
	t.Setenv("SWORD", "from the environment")
	for text, reason := range map[string]string{
		`K="ab\cd9"`:                  "backslash",
		`K="C:\Users\me"`:             "backslash",
		`K="a\tb"`:                    "backslash",
		`K=a\ b`:                      "backslash",
		`K='a\'`:                      "at its end",
		"K=pa$SWORD":                  `"$"`,
		"K=pa$sword":                  `"$"`,
		"K=pa$$":                      `"$"`,
		"K=$2b$10":                    `"$"`,
		"K=$(id)":                     `"$"`,
		"K=${A":                       `"$"`,
		"K=$A\nA=1":                   `"$"`,
		"A=1\nK=${A:-x}":              `"$"`,
		"A=pa$SWORD\nK=pg://u:${A}@h": "line 1, which is skipped",
		"K=caf\xe9":                   "UTF-8",
		"K=#abc":                      "comment",
		"K=`abc`":                     "backticks",
		"K=“abc”":                     "curly",
		`K="abc`:                      "quote",
		`K="a"b`:                      "quote",
		`K='it\'s'`:                   "quote",
		"K=\"a\nK=inner\nb\" c":       "takes in 3 lines",
		"K=good\nK='open":             "quote",
		"K=abc\\\ndef":                "several lines",
		"K={\n\"a\": 1\n}":            "several lines",
		"K=" + pem:                    "several lines",
	} {
		got := last(t, read(t, text+"\nNEXT=1\n"), "K")
		if got.Value != "" || got.Skipped == nil || !strings.Contains(got.Skipped.Error(), reason) {
			t.Errorf("%q gave %q (%v), want it skipped for %s", text, got.Value, got.Skipped, reason)
		}
		if next := last(t, read(t, text+"\nNEXT=1\n"), "NEXT"); next.Value != "1" {
			t.Errorf("the entry after %q is %+v", text, next)
		}
	}
}

func TestEntriesKnowTheirPlace(t *testing.T) {
	file := read(t, "\uFEFF# top\r\n export A = 'x\r\ny' # why\r\n\r\nhttps://u:p@h\r\n"+
		"B="+pem+"\n"+pem+"\nA= # later\n")
	var got []string
	for _, e := range file.Entries {
		whole := file.Text[e.Span.Start:e.Span.End]
		value := file.Text[e.ValueSpan.Start:e.ValueSpan.End]
		got = append(got, fmt.Sprintf("%d|%d|%s|%s|%s", e.Line, e.ReplacedOn, e.Name, whole, value))
	}
	want := []string{
		"2|18|A|export A = 'x\r\ny'|'x\r\ny'",
		"5|0||https://u:p@h|https://u:p@h",
		"6|0|B|B=" + pem + "|" + pem,
		"12|0||" + pem + "|" + pem,
		"18|0|A|A=|",
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzRead(f *testing.F) {
	f.Add("# c\nexport A='x\ny' # d\r\nB: \"$A\\n\"\nC=" + pem + "\nodd\nD=a #b")
	f.Fuzz(func(t *testing.T, text string) {
		file, err := dotenv.Read(strings.NewReader(text))
		if err != nil {
			return
		}
		end := 0
		for _, e := range file.Entries {
			inOrder := end <= e.Span.Start && e.Span.Start <= e.ValueSpan.Start && e.ValueSpan.Start <= e.Span.End
			if !inOrder || e.ValueSpan.End != e.Span.End {
				t.Fatalf("%+v is out of place", e)
			}
			end = e.Span.End
			written := file.Text[e.ValueSpan.Start:e.ValueSpan.End]
			if e.Skipped == nil && !strings.ContainsAny(written, `"'$`) && e.Value != written {
				t.Fatalf("%q was read as %q", written, e.Value)
			}
		}
	})
}
