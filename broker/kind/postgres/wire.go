package postgres

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/warden/warden/broker/kind/db"
)

// The types of the server's messages that matter here.
const (
	commandComplete      = 'C'
	dataRow              = 'D'
	errorResponse        = 'E'
	noticeResponse       = 'N'
	parameterDescription = 't'
	readyForQuery        = 'Z'
	rowDescription       = 'T'
)

const (
	headerBytes = 5
	// maxMessageBytes is for all but a statement's rows. It fits the description of the most columns that there can be.
	maxMessageBytes = 256 << 10
)

var errProtocol = errors.New("the server's answer is not in PostgreSQL's protocol")

// A receiver is given a request's rows. What it is given is valid only during the call.
type receiver interface {
	columns([]pgproto3.FieldDescription) error
	// wants reports whether to read a row of this size. If it fails, the connection is given up.
	wants(size int) (bool, error)
	row(values [][]byte) error
}

// An answer is the rest of what the server said to a request.
type answer struct {
	// tags has the command tag of each statement that ended well.
	tags           []string
	parameterTypes []uint32
}

// queue adds a statement to the request. The extended protocol takes only one, whatever the text.
func (c *conn) queue(sql string, params ...[]byte) {
	c.out.SendParse(&pgproto3.Parse{Query: sql})
	c.out.SendBind(&pgproto3.Bind{Parameters: params})
	c.out.SendExecute(&pgproto3.Execute{})
}

// queueDescribed is queue for a statement whose columns are wanted.
func (c *conn) queueDescribed(sql string, params [][]byte) {
	c.out.SendParse(&pgproto3.Parse{Query: sql})
	c.out.SendBind(&pgproto3.Bind{Parameters: params})
	c.queuePortal("")
}

func (c *conn) queuePortal(name string) {
	c.out.SendDescribe(&pgproto3.Describe{ObjectType: 'P', Name: name})
	c.out.SendExecute(&pgproto3.Execute{Portal: name})
}

// endRequest ends a request. After an error, the server skips all that is left of it.
func (c *conn) endRequest() {
	c.out.SendSync(&pgproto3.Sync{})
	c.unanswered++
}

func (c *conn) flush() error {
	err := c.out.Flush()
	if err != nil {
		c.isSpent = true
	}
	return err
}

// exchange ends the request, sends it, and waits for its answer.
func (c *conn) exchange(to receiver) (answer, error) {
	c.endRequest()
	return c.send(to)
}

// send sends the requests that have been ended, and waits for the answer to the first.
func (c *conn) send(to receiver) (answer, error) {
	if err := c.flush(); err != nil {
		return answer{}, err
	}
	if c.woken != nil {
		<-c.woken
	}
	got, err := c.await(to)
	if _, isAnswer := errors.AsType[*db.ServerError](err); err != nil && !isAnswer {
		c.isSpent = true
	}
	return got, err
}

// query ends the request with a statement of Warden's own, and returns all the request's rows.
func (c *conn) query(sql string, params ...[]byte) ([]textRow, error) {
	c.queue(sql, params...)
	var all collector
	_, err := c.exchange(&all)
	return all.rows, err
}

// await reads the answer to one request. After a *db.ServerError the connection is fit for more, and after no other.
func (c *conn) await(to receiver) (answer, error) {
	var got answer
	var refused error
	var row pgproto3.DataRow
	for {
		sort, body, err := c.next(to)
		if err != nil {
			return got, err
		}
		switch sort {
		case dataRow:
			if row.Decode(body) != nil {
				return got, errProtocol
			}
			err = to.row(row.Values)
		case rowDescription:
			var description pgproto3.RowDescription
			if description.Decode(body) != nil {
				return got, errProtocol
			}
			err = to.columns(description.Fields)
		case parameterDescription:
			var description pgproto3.ParameterDescription
			err = description.Decode(body)
			got.parameterTypes = description.ParameterOIDs
		case commandComplete:
			got.tags = append(got.tags, string(bytes.TrimSuffix(body, []byte{0})))
		case errorResponse:
			refused, err = c.decodeError(body)
		case readyForQuery:
			c.unanswered--
			return got, refused
		}
		if err != nil {
			return got, err
		}
		c.hasHeard = true
	}
}

// next returns the next message, which is valid until the next read. It skips those that are not wanted, and gives no
// body for an error that is too large.
func (c *conn) next(to receiver) (sort byte, body []byte, err error) {
	for {
		header, err := c.take(headerBytes)
		if err != nil {
			return 0, nil, err
		}
		sort = header[0]
		size := int(binary.BigEndian.Uint32(header[1:])) - 4
		isWanted := size <= maxMessageBytes
		switch {
		case size < 0:
			return 0, nil, errProtocol
		case sort == dataRow:
			if isWanted, err = to.wants(size); err != nil {
				return 0, nil, err
			}
		case sort == noticeResponse:
			isWanted = false
		case !isWanted && sort != errorResponse:
			return 0, nil, errProtocol
		}
		if isWanted {
			body, err = c.take(size)
			return sort, body, err
		}
		if _, err = c.in.Discard(size); err != nil || sort == errorResponse {
			return sort, nil, err
		}
	}
}

func (c *conn) take(size int) ([]byte, error) {
	if size > c.in.Size() {
		body := make([]byte, size)
		_, err := io.ReadFull(c.in, body)
		return body, err
	}
	body, err := c.in.Peek(size)
	if err != nil {
		return nil, fmt.Errorf("the connection to the server broke: %w", err)
	}
	_, err = c.in.Discard(size)
	return body, err
}

// decodeError returns a statement's refusal, or as fatal, why the server is hanging up.
func (c *conn) decodeError(body []byte) (refused, fatal error) {
	if body == nil { // A part of it could end in a part of a secret.
		return &db.ServerError{Code: "ERROR", Message: "the server's message is too long to show"}, nil
	}
	var e pgproto3.ErrorResponse
	if e.Decode(body) != nil {
		return nil, errProtocol
	}
	if e.SeverityUnlocalized == "FATAL" || e.SeverityUnlocalized == "PANIC" {
		if !c.hasHeard { // The server would first have acknowledged anything that it ran.
			return nil, db.ErrStale
		}
		return nil, fmt.Errorf("the server ended the session, with SQLSTATE %.5s", e.Code)
	}
	message := e.Message
	if e.Detail != "" {
		message += "\nDETAIL: " + e.Detail
	}
	if e.Hint != "" {
		message += "\nHINT: " + e.Hint
	}
	return &db.ServerError{Code: e.Code, Message: string(c.masker.mask([]byte(message)))}, nil
}

// A textRow is a row of one of Warden's own statements, with "" for NULL.
type textRow []string

func (r textRow) text(column int) string {
	if column >= len(r) {
		return ""
	}
	return r[column]
}

// A collector holds the rows of Warden's own statements.
type collector struct {
	rows  []textRow
	bytes int
}

// maxCollectedBytes is enough for a row on each of half a million tables.
const maxCollectedBytes = 16 << 20

func (*collector) columns([]pgproto3.FieldDescription) error { return nil }

func (c *collector) wants(size int) (bool, error) {
	c.bytes += size + headerBytes
	if c.bytes > maxCollectedBytes {
		return false, errors.New("the server's catalog is too large")
	}
	return true, nil
}

func (c *collector) row(values [][]byte) error {
	row := make(textRow, len(values))
	for i, value := range values {
		row[i] = string(value)
	}
	c.rows = append(c.rows, row)
	return nil
}
