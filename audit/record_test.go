package audit_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warden/warden/audit"
)

func TestDetailsAreKeysOfTheRecord(t *testing.T) {
	path := newPath(t)
	log := open(t, path)
	params := []audit.Size{{Name: "id", Bytes: 3}}
	details := audit.Details{"params": params, "empty": nil}
	must(t, log.Note(audit.Intent{Verb: "V", Target: "T", Object: "O", Details: details}, audit.Outcome{Reason: "R"}))

	const want = `"method":"V","host":"T","path":"O","params":[{"name":"id","bytes":3}],"reason":"R","hash"`
	if line := string(readFile(t, path)); !strings.Contains(line, want) {
		t.Errorf("the line is %s", line)
	}
	got := read(t, log, audit.Filter{}).Rows[0].Details
	if !reflect.DeepEqual(got, audit.Details{"params": params}) {
		t.Errorf("read back %+v", got)
	}
	if len(details) != 2 {
		t.Error("the caller's map was changed")
	}
}

func TestDetailsCannotTakeTheLogsOwnKeys(t *testing.T) {
	log := open(t, newPath(t))
	for _, key := range []string{"seq", "ref", "hash", "path", "status", "unfinished"} {
		intent := audit.Intent{Details: audit.Details{key: {{Name: "a"}}}}
		if _, err := log.Begin(intent, false); !errors.Is(err, audit.ErrUnwritable) {
			t.Errorf("%s: got %v", key, err)
		}
	}
	note(t, log, "later")
	expectActions(t, log, audit.Anchor{}, "later")
}

func TestUnknownKeysAreNotDamage(t *testing.T) {
	path := newPath(t)
	log := fill(t, path, "p", 1)
	const unknown = `,"a":1,"b":"text","c":{"d":[]},"e":["f"],"g":[{"h":1}],"i":null,"unfinished":[{"name":"j"}]`
	line := bytes.Replace(readFile(t, path), []byte(`,"hash"`), []byte(unknown+`,"hash"`), 1)
	must(t, os.WriteFile(path, line, 0o600))

	page := read(t, log, audit.Filter{})
	if page.Damaged != 0 || len(page.Rows) != 1 || len(page.Rows[0].Details) != 0 {
		t.Errorf("read %+v", page)
	}
}

// A field of another type, such as a list of strings, would be bounded only by the limit for the whole line.
func TestEveryFieldIsOfATypeThatIsClipped(t *testing.T) {
	kinds := []reflect.Kind{reflect.String, reflect.Bool, reflect.Int, reflect.Uint64, reflect.Float64}
	types := []reflect.Type{reflect.TypeFor[time.Time](), reflect.TypeFor[audit.Details](), reflect.TypeFor[*int64]()}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[audit.Record]()) {
		if !field.Anonymous && !slices.Contains(kinds, field.Type.Kind()) && !slices.Contains(types, field.Type) {
			t.Errorf("clip does not bound %s, which is a %s", field.Name, field.Type)
		}
	}
}

// setEveryText gives text to every string field of the struct that target points to.
func setEveryText(target any, text string) {
	for _, field := range reflect.ValueOf(target).Elem().Fields() {
		if field.Kind() == reflect.String {
			field.SetString(text)
		}
	}
}

func TestEveryTextIsClipped(t *testing.T) {
	long := strings.Repeat("\x01", 100_000) // Each of these bytes takes six in JSON.
	sizes := slices.Repeat([]audit.Size{{Name: long, Bytes: 1}}, 1000)
	intent := audit.Intent{Details: audit.Details{"first": sizes, "second": sizes}}
	var outcome audit.Outcome
	setEveryText(&intent, long)
	setEveryText(&outcome, long)
	path := newPath(t)
	log := open(t, path)
	must(t, log.Note(intent, outcome))

	if size := len(readFile(t, path)); size > 150_000 {
		t.Errorf("the line has %d bytes", size)
	}
	row := read(t, log, audit.Filter{}).Rows[0]
	for limit, texts := range map[int][]string{
		64:   {row.Details["first"][0].Name},
		128:  {row.Client, row.ClientID, row.Verb, row.Via, row.Code},
		512:  {row.Reason, row.Error},
		2048: {row.Target, row.Detail},
		8192: {row.Object},
	} {
		for i, text := range texts {
			if text != long[:limit]+"… (100000 bytes)" {
				t.Errorf("text %d of those with the limit %d has %d bytes", i, limit, len(text))
			}
		}
	}
	kept := row.Details["second"]
	if len(kept) != 65 || kept[64].Name != "… (936 more)" {
		t.Errorf("%d sizes were kept", len(kept))
	}
}

func TestALineThatCouldNotBeReadBackIsNotWritten(t *testing.T) {
	details := audit.Details{}
	for i := range 1000 {
		details[fmt.Sprint("list", i)] = slices.Repeat([]audit.Size{{Name: "name"}}, 64)
	}
	log := open(t, newPath(t))
	if _, err := log.Begin(audit.Intent{Details: details}, false); !errors.Is(err, audit.ErrUnwritable) {
		t.Errorf("got %v", err)
	}
	note(t, log, "later")
	expectActions(t, log, audit.Anchor{}, "later")
}
