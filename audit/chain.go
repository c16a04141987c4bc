package audit

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Every line has this form, where REST holds the record's other keys:
//
//	{"v":1,"seq":N,"time":"TIME"REST,"hash":"HEX"}
//
// HEX is the SHA-256 of the previous line's HEX, followed by this line up to `,"hash"`. So a line cannot be changed,
// removed or moved unless every later hash is changed too, and the anchor shows that.
const (
	seqPrefix  = `{"v":1,"seq":`
	timePrefix = `,"time":"`
	openMember = `,"open":true`
	refPrefix  = `,"ref":`
	hashPrefix = `,"hash":"`
	lineEnd    = "\"}\n"
	suffixSize = len(hashPrefix) + 2*sha256.Size + len(lineEnd)
)

var errNotRecord = errors.New("a line is not a record that this warden can read")

// Mark is a place in the chain: a record's number and hash, and the offset in its file at which its line ends.
type Mark struct {
	Seq  uint64 `json:"seq"`
	Hash string `json:"hash"`
	End  int64  `json:"end"`
}

// A hasher computes the chain's hashes. It reuses its memory, since a check of the log hashes millions of lines.
type hasher struct{ buffer []byte }

// next returns, in hex, the hash of the line with this content. The result is valid until the next call.
func (h *hasher) next(previousHash, content []byte) []byte {
	h.buffer = append(h.buffer[:0], previousHash...)
	h.buffer = append(h.buffer, content...)
	sum := sha256.Sum256(h.buffer)
	h.buffer = hex.AppendEncode(h.buffer[:0], sum[:])
	return h.buffer
}

// A sealer turns records into lines. It reuses its memory, since every call is logged twice.
type sealer struct {
	hasher hasher
	line   bytes.Buffer
	object bytes.Buffer
}

// seal numbers and dates r, and returns it as the line that follows tip, together with the new tip.
// The line is valid until the next call.
func (s *sealer) seal(r *record, tip Mark) ([]byte, Mark, error) {
	r.Seq = tip.Seq + 1
	r.Time = time.Now().UTC()

	s.beginLine(r)
	// Encoding costs time for each field, empty or not, so the part that a record cannot have is passed over.
	if r.Ref == 0 {
		if err := s.addMembers(&r.Intent); err != nil {
			return nil, tip, err
		}
	}
	if !r.Open {
		if err := s.addMembers(&r.Outcome); err != nil {
			return nil, tip, err
		}
	}
	hash := s.hasher.next([]byte(tip.Hash), s.line.Bytes())
	s.line.WriteString(hashPrefix)
	s.line.Write(hash)
	s.line.WriteString(lineEnd)
	if s.line.Len() > maxLine {
		return nil, tip, errLongLine
	}
	return s.line.Bytes(), Mark{Seq: r.Seq, Hash: string(hash), End: tip.End + int64(s.line.Len())}, nil
}

// beginLine writes the keys that place r in the chain, in the form that parseFrame reads.
func (s *sealer) beginLine(r *record) {
	s.line.Reset()
	head := append(s.line.AvailableBuffer(), seqPrefix...)
	head = strconv.AppendUint(head, r.Seq, 10)
	head = append(head, timePrefix...)
	head = r.Time.AppendFormat(head, time.RFC3339Nano)
	head = append(head, '"')
	if r.Open {
		head = append(head, openMember...)
	}
	if r.Ref != 0 {
		head = append(head, refPrefix...)
		head = strconv.AppendUint(head, r.Ref, 10)
	}
	s.line.Write(head)
}

var encoding = json.JoinOptions(jsontext.AllowInvalidUTF8(true), json.Deterministic(true))

// addMembers adds the members of a struct to the line.
func (s *sealer) addMembers(part any) error {
	s.object.Reset()
	if err := json.MarshalWrite(&s.object, part, encoding); err != nil {
		return err
	}
	withoutBraces := s.object.Bytes()[1 : s.object.Len()-1]
	if len(withoutBraces) > 0 {
		s.line.WriteByte(',')
		s.line.Write(withoutBraces)
	}
	return nil
}

// A frame is a line taken apart without decoding its JSON, which would be most of the cost of reading the log.
// Its slices point into the line.
type frame struct {
	seq uint64
	// ref is the number of the intent whose outcome this is, or 0.
	ref uint64
	// second is the record's time, as formatSecond writes it.
	second []byte
	// content is the part of the line that hash covers.
	content []byte
	hash    []byte
}

// parseFrame fails with errNotRecord unless line has the form that seal gives. It does not check the hash.
func parseFrame(line []byte) (frame, error) {
	contentSize := len(line) - suffixSize
	if contentSize < 0 {
		return frame{}, errNotRecord
	}
	content := line[:contentSize]
	hash, hasPrefix := bytes.CutPrefix(line[contentSize:], []byte(hashPrefix))
	hash, hasEnd := bytes.CutSuffix(hash, []byte(lineEnd))
	if !hasPrefix || !hasEnd {
		return frame{}, errNotRecord
	}

	seq := numberAfter(seqPrefix, content)
	_, fromTime, _ := bytes.Cut(content, []byte(timePrefix))
	timeText, afterTime, _ := bytes.Cut(fromTime, []byte(`"`))
	if seq == 0 || len(timeText) < len(secondLayout) {
		return frame{}, errNotRecord
	}
	return frame{
		seq:     seq,
		ref:     numberAfter(refPrefix, afterTime),
		second:  timeText[:len(secondLayout)],
		content: content,
		hash:    hash,
	}, nil
}

// mark returns the frame's place in the chain, given where its line ends.
func (f frame) mark(end int64) Mark {
	return Mark{Seq: f.seq, Hash: string(f.hash), End: end}
}

// numberAfter returns the number that follows prefix at the start of text, or 0 if there is none.
func numberAfter(prefix string, text []byte) uint64 {
	rest, ok := bytes.CutPrefix(text, []byte(prefix))
	if !ok {
		return 0
	}
	var number uint64
	for _, digit := range rest {
		if digit < '0' || digit > '9' {
			break
		}
		number = number*10 + uint64(digit-'0')
	}
	return number
}

const secondLayout = "2006-01-02T15:04:05"

// formatSecond writes t as a record's time begins. Times in this form can be compared as text.
func formatSecond(t time.Time) string {
	return t.UTC().Format(secondLayout)
}
