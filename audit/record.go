// Package audit is the append-only, hash-chained log that a home's processes share.
package audit

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const formatVersion = 1

// Decision says what let a call through, or stopped it.
type Decision string

// The decisions. A change that a person makes from the command line has none.
const (
	Auto     Decision = "auto"
	Approved Decision = "approved"
	Windowed Decision = "windowed"
	Denied   Decision = "denied"
	Pending  Decision = "pending"
	Refused  Decision = "refused"
)

// Decisions lists them all.
var Decisions = []Decision{Auto, Approved, Windowed, Denied, Pending, Refused}

// Size stands in for a value that is not logged.
type Size struct {
	Name  string `json:"name"`
	Bytes int    `json:"bytes"`
}

// Intent is what someone set out to do.
type Intent struct {
	Action    string   `json:"action,omitempty"`
	Client    string   `json:"client,omitempty"`
	ClientID  string   `json:"client_id,omitempty"`
	Actor     string   `json:"actor,omitempty"` // the person on whose behalf a secret or the policy is touched
	Env       string   `json:"env,omitempty"`
	Preset    string   `json:"preset,omitempty"`
	Secret    string   `json:"secret,omitempty"`
	Method    string   `json:"method,omitempty"`
	Host      string   `json:"host,omitempty"`
	Path      string   `json:"path,omitempty"`
	Query     []Size   `json:"query,omitempty"`
	Headers   []Size   `json:"headers,omitempty"`
	BodyBytes int      `json:"body_bytes,omitzero"`
	Decision  Decision `json:"decision,omitempty"`
	Approval  string   `json:"approval,omitempty"` // the id of the request that a person answered
	Via       string   `json:"via,omitempty"`      // where they answered it
	Detail    string   `json:"detail,omitempty"`
}

// Outcome is how it ended.
type Outcome struct {
	Status        int     `json:"status,omitzero"`
	ResponseBytes int     `json:"response_bytes,omitzero"`
	Redactions    int     `json:"redactions,omitzero"`
	Millis        float64 `json:"ms,omitzero"`
	Code          string  `json:"code,omitempty"`
	Error         string  `json:"error,omitempty"`
}

// A record is one line: an intent, its outcome, or both at once.
type record struct {
	Version int       `json:"v"`
	Seq     uint64    `json:"seq"`
	Time    time.Time `json:"time"`
	Open    bool      `json:"open,omitzero"` // an outcome is to follow
	Ref     uint64    `json:"ref,omitzero"`  // the intent that this is the outcome of
	Intent
	Outcome
}

// Mark is a place in the chain: a record's number and hash, and where its line ends.
type Mark struct {
	Seq  uint64 `json:"seq"`
	Hash string `json:"hash"`
	End  int64  `json:"end"`
}

// A line ends in its own hash: SHA-256 of the previous line's hash, in hex,
// followed by this line up to the hash's key.
const (
	hashKey    = `,"hash":"`
	hashEnd    = "\"}\n"
	suffixSize = len(hashKey) + 2*sha256.Size + len(hashEnd)
)

func link(previous string, content []byte) string {
	hash := sha256.New()
	hash.Write([]byte(previous))
	hash.Write(content)
	var sum [sha256.Size]byte
	return hex.EncodeToString(hash.Sum(sum[:0]))
}

// seal returns r as the line that follows tip, and the new tip.
func seal(r *record, tip Mark) ([]byte, Mark, error) {
	r.Version, r.Seq, r.Time = formatVersion, tip.Seq+1, time.Now().UTC()
	line, err := json.Marshal(r, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil, tip, err
	}
	line = line[:len(line)-len("}")]
	hash := link(tip.Hash, line)
	line = append(line, hashKey+hash+hashEnd...)
	return line, Mark{Seq: r.Seq, Hash: hash, End: tip.End + int64(len(line))}, nil
}

// frame is a line taken apart without decoding its JSON, which would be most of a walk's cost.
type frame struct {
	seq     uint64
	content []byte
	hash    string
}

var errNotRecord = errors.New("it is not a record that this warden can read")

func unframe(line []byte) (frame, error) {
	rest, ok := bytes.CutPrefix(line, []byte(`{"v":1,"seq":`))
	cut := len(line) - suffixSize
	if !ok || cut < len(line)-len(rest) || !bytes.HasPrefix(line[cut:], []byte(hashKey)) || !bytes.HasSuffix(line, []byte(hashEnd)) {
		return frame{}, errNotRecord
	}
	f := frame{content: line[:cut], hash: string(line[cut+len(hashKey) : len(line)-len(hashEnd)])}
	for _, digit := range rest {
		if digit < '0' || digit > '9' {
			break
		}
		f.seq = f.seq*10 + uint64(digit-'0')
	}
	return f, nil
}
