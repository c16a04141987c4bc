package postgres

import (
	"bytes"
	"crypto/md5" //nolint:gosec // It is how the server stores an old password.
	"errors"
	"fmt"
	"regexp"
	"sync"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/warden/warden/broker/kind/db"
)

// A table is the receiver that writes a statement's rows to its result.
type table struct {
	result *db.Result
	masker masker
	// mustFinish is set for a write, which goes on once the result is full.
	mustFinish bool

	forms   []typeForm
	isOpen  bool
	isFull  bool
	encoded []byte
}

func (t *table) columns(fields []pgproto3.FieldDescription) error {
	if t.isOpen {
		return errProtocol
	}
	t.isOpen = true
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = string(field.Name)
		t.forms = append(t.forms, formOf(field.DataTypeOID))
	}
	return t.result.Columns(names)
}

// wants passes over the rows of Warden's own statements, which come before the columns are described.
func (t *table) wants(size int) (bool, error) {
	if !t.isOpen || t.isFull {
		return false, nil
	}
	// Each value has four bytes of length before it, and at least a comma after it in the result.
	if size-4*len(t.forms) > t.result.Room() {
		return false, t.stopAt(t.result.Overflow())
	}
	return true, nil
}

func (t *table) row(values [][]byte) error {
	if len(values) != len(t.forms) {
		return errProtocol
	}
	t.encoded = append(t.encoded[:0], '[')
	for i, value := range values {
		if i > 0 {
			t.encoded = append(t.encoded, ',')
		}
		var err error
		if t.encoded, err = t.forms[i].append(t.encoded, value, t.result.Scrub); err != nil {
			return err
		}
	}
	t.encoded = append(t.encoded, ']')
	return t.stopAt(t.result.Row(t.masker.mask(t.encoded)))
}

func (t *table) stopAt(err error) error {
	if errors.Is(err, db.ErrFull) && t.mustFinish {
		t.isFull = true
		return nil
	}
	return err
}

// A masker hides password verifiers that a privileged account comes across. With this account's MD5 verifier one can
// log in, and with any SCRAM verifier one can test guesses.
type masker struct{ ownMD5 []byte }

const maskedVerifier = "[redacted password verifier]"

var scramVerifier = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`SCRAM-SHA-256\$\d+:[\w+/=]+\$[\w+/=]+:[\w+/=]+`)
})

func newMasker(login db.Login) masker {
	sum := md5.Sum([]byte(login.Password + login.User)) //nolint:gosec // As above.
	return masker{ownMD5: fmt.Appendf(nil, "md5%x", sum)}
}

func (m masker) mask(text []byte) []byte {
	if bytes.Contains(text, []byte("SCRAM-SHA-256$")) {
		text = scramVerifier().ReplaceAllLiteral(text, []byte(maskedVerifier))
	}
	if bytes.Contains(text, m.ownMD5) {
		text = bytes.ReplaceAll(text, m.ownMD5, []byte(maskedVerifier))
	}
	return text
}
