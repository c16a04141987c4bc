package shape_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/warden/warden/broker/internal/shape"
)

func TestSelect(t *testing.T) {
	for _, c := range []struct{ body, fields, want string }{
		{`[{"id": 9007199254740993, "x": 1, "owner": {"login": "a", "id": 2}}, {"owner": null}]`, "id owner.login", `[{"id":9007199254740993,"owner":{"login":"a"}},{"owner":null}] []`},
		{`{"items": [[{"a": 1.10, "b": 2}]], "n": 1}`, "items[].a nope", `{"items":[[{"a":1.10}]]} [nope]`},
		{`{"a": {"b": [1, "\u00e9"], "c": 2}}`, "a.b a", `{"a":{"b":[1,"\u00e9"],"c":2}} []`},
		{`{"owner": "a secret", "list": ["secret", {"id": 1}]}`, "owner.login list.id", `{"list":[{"id":1}]} [owner.login]`},
		{`{"@odata.nextLink": "u", "\u0069d": 1}`, "@odata.nextLink id", `{"@odata.nextLink":"u","\u0069d":1} []`},
		{`"secret"`, "id", " []"}, {`{"id": 1} {"secret": 2}`, "id", " []"}, {`{"id": 1`, "id", " []"}, {strings.Repeat("[", 1<<20), "id", " []"},
	} {
		selected, missing, err := shape.Select([]byte(c.body), strings.Fields(c.fields))
		if got := fmt.Sprint(string(selected), " ", missing); got != c.want || (err != nil) != (selected == nil) {
			t.Errorf("%s of %.80s: got %s, %v", c.fields, c.body, got, err)
		}
	}
}

func TestOutline(t *testing.T) {
	for body, want := range map[string]string{
		`[{"id":1,"owner":{"login":"a","deep":{"x":1}}},{"extra":[{"k":1}]}]`: "id, owner, extra, owner.login, owner.deep, extra.k",
		`[]`: "", `text`: "", `{"a":`: "",
	} {
		if got := shape.Outline([]byte(body)); got != want {
			t.Errorf("%s: got %q", body, got)
		}
	}
}

// obvious keeps a.b of a decoded value.
func obvious(value any, path ...string) (any, bool) {
	if len(path) == 0 {
		return value, true
	}
	switch value := value.(type) {
	case map[string]any:
		kept := map[string]any{}
		if member, ok := value[path[0]]; ok {
			if member, ok = obvious(member, path[1:]...); ok {
				kept[path[0]] = member
			}
		}
		return kept, true
	case []any:
		kept := []any{}
		for _, item := range value {
			if item, ok := obvious(item, path...); ok {
				kept = append(kept, item)
			}
		}
		return kept, true
	default:
		return nil, value == nil
	}
}

func FuzzSelect(f *testing.F) {
	f.Add(`[{"a":[{"b":{"c":1},"c":2},3,null],"b":4}]`)
	f.Add(`{"a":"text"}`)
	f.Fuzz(func(t *testing.T, body string) {
		shape.Outline([]byte(body))
		selected, _, err := shape.Select([]byte(body), []string{"a.b"})
		var whole, got any
		// A dotted or repeated name is read in more than one way.
		if err != nil || json.Unmarshal([]byte(body), &whole) != nil || strings.ContainsAny(body, `.\`) || strings.Count(body, `"a"`) > 1 {
			return
		}
		want, _ := obvious(whole, "a", "b")
		if err := json.Unmarshal(selected, &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s became %s", body, selected)
		}
	})
}
