package redis

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/warden/warden/broker/kind/db"
)

// endless repeats a text, and counts what has been read of it.
type endless struct {
	text  string
	count int
}

func (e *endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = e.text[(e.count+i)%len(e.text)]
	}
	e.count += len(p)
	return len(p), nil
}

func TestLittleMoreThanTheLimitIsRead(t *testing.T) {
	const limit = 100_000
	for start, item := range map[string]string{
		"$500000000\r\n":        "a",
		"*100000000\r\n":        "$1\r\na\r\n",
		"*1\r\n*100000000\r\n":  ":1\r\n",
		"*1\r\n*1000000000\r\n": "*0\r\n",
	} {
		rest := &endless{text: item}
		r := newReader(io.MultiReader(strings.NewReader(start), rest))
		err := r.copyReply([]string{"value"}, db.NewResult(limit, nil))
		if !errors.Is(err, db.ErrFull) || rest.count > 3*limit {
			t.Errorf("%q: got %v after %d bytes", start, err, rest.count)
		}
	}
}

func FuzzAReplyBecomesJSONOrFails(f *testing.F) {
	for _, seed := range []string{
		"+OK\r\n", "-ERR no\r\n", "$-1\r\n", "*3\r\n:-1\r\n$2\r\n\xff\x00\r\n*2\r\n-E\r\n*-1\r\n", "$1\r\nab\r\n",
		"$-2\r\n", "*9223372036854775807\r\n", strings.Repeat("*1\r\n", 99), "\r\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, reply string) {
		const limit = 200
		r := newReader(strings.NewReader(reply))
		r.pending = 1
		result := db.NewResult(limit, nil)
		if err := r.copyReply([]string{"value"}, result); err != nil {
			return
		}
		if body := result.Body(); !jsontext.Value(body).IsValid() || len(body) > limit+4 || r.pending != 0 {
			t.Fatalf("got %s, with %d pending", body, r.pending)
		}
	})
}
