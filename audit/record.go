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

// Intent is what someone set out to do. It holds no secret, and none of the values in a request.
// Each text is cut to the length in its `max` tag, or else to 128 bytes.
type Intent struct {
	Action   string `json:"action,omitempty"`
	Client   string `json:"client,omitempty"`
	ClientID string `json:"client_id,omitempty"`
	// Actor is the person on whose behalf a secret or the policy is touched.
	Actor  string `json:"actor,omitempty"`
	Env    string `json:"env,omitempty"`
	Preset string `json:"preset,omitempty"`
	Secret string `json:"secret,omitempty"`

	// Verb, Target and Object say what is done, where, and to what. Their keys are the ones that scripts rely on.
	Verb      string  `json:"method,omitempty"`
	Target    string  `json:"host,omitempty" max:"2048"`
	Object    string  `json:"path,omitempty" max:"8192"`
	Details   Details `json:",embed"`
	BodyBytes int     `json:"body_bytes,omitzero"`

	Decision Decision `json:"decision,omitempty"`
	// Approval is the id of the question that a person answered, and Via is where they answered it.
	Approval string `json:"approval,omitempty"`
	Via      string `json:"via,omitempty"`
	// Detail is whatever else a person needs in order to understand the record.
	Detail string `json:"detail,omitempty" max:"2048"`
}

// Outcome is how an intent ended. Its texts are cut as an Intent's are.
type Outcome struct {
	Status        int     `json:"status,omitzero"`
	ResponseBytes int     `json:"response_bytes,omitzero"`
	Redactions    int     `json:"redactions,omitzero"`
	Millis        float64 `json:"ms,omitzero"`
	Code          string  `json:"code,omitempty"`
	// Reason says why a call was refused, in words that hold none of the request's values.
	Reason string `json:"reason,omitempty" max:"512"`
	Error  string `json:"error,omitempty" max:"512"`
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
	// Hash is empty until the record is read back, since seal adds the hash to the encoded line.
	Hash string `json:"hash,omitempty"`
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

// A linker reuses its memory, since a walk hashes millions of lines.
type linker struct{ buffer []byte }

// link's result is valid until its next call.
func (k *linker) link(previous, content []byte) []byte {
	k.buffer = append(append(k.buffer[:0], previous...), content...)
	sum := sha256.Sum256(k.buffer)
	k.buffer = hex.AppendEncode(k.buffer[:0], sum[:])
	return k.buffer
}

// seal returns r as the line that follows tip, and the new tip.
func (k *linker) seal(r *record, tip Mark) ([]byte, Mark, error) {
	r.Version, r.Seq, r.Time = formatVersion, tip.Seq+1, time.Now().UTC()
	line, err := json.Marshal(r, jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
	if err != nil {
		return nil, tip, err
	}
	line = line[:len(line)-len("}")]
	if len(line)+suffixSize > maxLine {
		return nil, tip, errLongLine
	}
	hash := string(k.link([]byte(tip.Hash), line))
	line = append(line, hashKey+hash+hashEnd...)
	return line, Mark{Seq: r.Seq, Hash: hash, End: tip.End + int64(len(line))}, nil
}

// frame is a line taken apart without decoding its JSON, which would be most of a walk's cost.
type frame struct {
	seq, ref              uint64
	second, content, hash []byte
}

func (f frame) mark(end int64) Mark { return Mark{Seq: f.seq, Hash: string(f.hash), End: end} }

const secondLayout = "2006-01-02T15:04:05"

// second writes a time as a record's starts, in which form times compare as text.
func second(t time.Time) string { return t.UTC().Format(secondLayout) }

var errNotRecord = errors.New("a line is not a record that this warden can read")

func unframe(line []byte) (frame, error) {
	cut := len(line) - suffixSize
	if cut < 0 || !bytes.HasPrefix(line[cut:], []byte(hashKey)) || !bytes.HasSuffix(line, []byte(hashEnd)) {
		return frame{}, errNotRecord
	}
	f := frame{seq: seqOf(line), content: line[:cut], hash: line[cut+len(hashKey) : len(line)-len(hashEnd)]}
	_, rest, _ := bytes.Cut(f.content, []byte(`,"time":"`))
	stamp, rest, _ := bytes.Cut(rest, []byte(`"`))
	if f.seq == 0 || len(stamp) < len(secondLayout) {
		return frame{}, errNotRecord
	}
	f.second, f.ref = stamp[:len(secondLayout)], numberAfter(`,"ref":`, rest)
	return f, nil
}

func seqOf(line []byte) uint64 { return numberAfter(`{"v":1,"seq":`, line) }

// numberAfter returns 0 unless text starts with prefix.
func numberAfter(prefix string, text []byte) (number uint64) {
	digits, ok := bytes.CutPrefix(text, []byte(prefix))
	for i := 0; ok && i < len(digits) && '0' <= digits[i] && digits[i] <= '9'; i++ {
		number = number*10 + uint64(digits[i]-'0')
	}
	return number
}
