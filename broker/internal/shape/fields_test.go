package shape_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/warden/warden/broker/internal/shape"
)

func TestSelect(t *testing.T) {
	for _, c := range []struct{ body, fields, want, missing string }{
		{
			body:   `[{"id": 9007199254740993, "x": 1, "owner": {"login": "a", "id": 2}}, {"owner": null}]`,
			fields: "id owner.login",
			want:   `[{"id":9007199254740993,"owner":{"login":"a"}},{"owner":null}]`,
		},
		{
			body:    `{"items": [[{"a": 1.10, "b": 2}]], "n": 1}`,
			fields:  "items[].a nope",
			want:    `{"items":[[{"a":1.10}]]}`,
			missing: "nope",
		},
		{
			body:   `{"a": {"b": [1, "\u00e9"], "c": 2}}`,
			fields: "a.b a",
			want:   `{"a":{"b":[1,"\u00e9"],"c":2}}`,
		},
		{
			body:    `{"owner": "a secret", "list": ["secret", {"id": 1}]}`,
			fields:  "owner.login list.id",
			want:    `{"list":[{"id":1}]}`,
			missing: "owner.login",
		},
		{
			body:   `{"@odata.nextLink": "u", "\u0069d": 1}`,
			fields: "@odata.nextLink id",
			want:   `{"@odata.nextLink":"u","\u0069d":1}`,
		},
	} {
		selected, missing, err := shape.Select([]byte(c.body), strings.Fields(c.fields))
		if err != nil || string(selected) != c.want || strings.Join(missing, " ") != c.missing {
			t.Errorf("%s of %s: got %s without %v, %v", c.fields, c.body, selected, missing, err)
		}
	}
}

func TestSelectTakesOnlyOneObjectOrArray(t *testing.T) {
	for _, body := range []string{`"secret"`, `{"id": 1} {"secret": 2}`, `{"id": 1`, strings.Repeat("[", 1<<20)} {
		if selected, _, err := shape.Select([]byte(body), []string{"id"}); err == nil || selected != nil {
			t.Errorf("%.80s became %s", body, selected)
		}
	}
}

func TestOutline(t *testing.T) {
	const records = `[{"id":1,"owner":{"login":"a","deep":{"x":1}}},{"extra":[{"k":1}]}]`
	for body, want := range map[string]string{
		records: "id, owner, extra, owner.login, owner.deep, extra.k",
		`[]`:    "",
		`text`:  "",
		`{"a":`: "",
	} {
		if got := shape.Outline([]byte(body)); got != want {
			t.Errorf("%s: got %q", body, got)
		}
	}
}

// obvious keeps one path of a decoded value, in the plainest way that can be written.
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
		if err != nil || json.Unmarshal([]byte(body), &whole) != nil {
			return
		}
		// A dotted or repeated name is read in more than one way.
		if strings.ContainsAny(body, `.\`) || strings.Count(body, `"a"`) > 1 {
			return
		}
		want, _ := obvious(whole, "a", "b")
		if err := json.Unmarshal(selected, &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s became %s", body, selected)
		}
	})
}
