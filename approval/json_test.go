package approval

import (
	"strings"
	"testing"
)

func TestDetailsAreTopLevelKeysInTheirPlace(t *testing.T) {
	q := Question{
		Target: "h", Verb: "GET", Object: "/a",
		Details: []Detail{
			{Key: "query", Label: "Query", Values: []string{"a=1", "b=\xff"}},
			{Key: "headers", Label: "Header"},
		},
	}
	const want = `{"id":"","time":"0001-01-01T00:00:00Z","client":"","client_id":"","folder":"","preset":"",` +
		`"host":"h","method":"GET","path":"/a","query":["a=1","b=` + "\ufffd" + `"],"headers":[],` +
		`"body":"","body_bytes":0,"read":false,"window_seconds":0,"stamp":{"policy":"","edits":0}}` + "\n"
	for _, value := range []any{q, &q, Waiting{Question: q}} {
		var got strings.Builder
		if err := writeJSON(&got, value); err != nil {
			t.Fatal(err)
		}
		if got.String() != want {
			t.Errorf("%T became %s", value, &got)
		}
	}
}

func TestABodyEncodedInPiecesIsTheSameJSON(t *testing.T) {
	for shift := range 5 {
		q := Question{Object: `/,"body":"`}
		q.Body = strings.Repeat("x", shift) +
			strings.Repeat("😀", 5000) +
			strings.Repeat("\x80", 20_000) +
			strings.Repeat("\"\n\x00é\xf0\x9f", 5000)
		var whole, pieces strings.Builder
		if err := writeJSON(&whole, q); err != nil {
			t.Fatal(err)
		}
		if err := writeQuestion(&pieces, q, []byte(q.Body)); err != nil {
			t.Fatal(err)
		}
		if whole.String() != pieces.String() {
			t.Errorf("shifted by %d, they differ", shift)
		}
	}
}
