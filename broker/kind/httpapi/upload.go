package httpapi

import (
	"bytes"
	"io"

	"github.com/warden/warden/preset"
)

// A checkedUpload is a streamed body on its way out. It passes no byte before the check has seen it, so an upstream
// never gets a refused field, nor the end of a body that has one. A read then fails with a *preset.Refusal.
type checkedUpload struct {
	rules  *Rules
	source *recorder
	// scanner is nil for a body that has no fields.
	scanner scanner
	// cleared is how many bytes may go, and passed how many have.
	cleared, passed int64
	err             error
}

// newUpload returns the streamed body of the grant's request, which is read from body.
func (g *Grant) newUpload(body io.Reader) *checkedUpload {
	source := &recorder{body: body}
	u := &checkedUpload{rules: g.rules, source: source, scanner: g.newScanner(source)}
	if u.scanner != nil {
		source.room = u.scanner.largestPiece()
	}
	return u
}

// room returns about how many bytes of the body the upload may have to hold at once.
func (u *checkedUpload) room() int64 { return u.source.room }

// checkStart checks the first part of the body, so that most refusals come before anything is sent.
func (u *checkedUpload) checkStart() error {
	if u.scanner != nil {
		u.clearMore()
	}
	if isCleanEnd(u.err) {
		return nil
	}
	return u.err
}

func (u *checkedUpload) Read(p []byte) (int, error) {
	if u.scanner == nil {
		return u.source.body.Read(p)
	}
	if u.passed == u.cleared {
		u.clearMore()
	}
	if u.err != nil && (!isCleanEnd(u.err) || u.passed == u.cleared) {
		return 0, u.err
	}
	size := min(int64(len(p)), u.cleared-u.passed)
	n := copy(p, u.source.kept.Next(int(size)))
	u.passed += int64(n)
	return n, nil
}

// clearMore scans until another step's worth may go, or the body has ended or failed.
func (u *checkedUpload) clearMore() {
	for u.err == nil && u.cleared-u.passed < scanStep {
		names, err := u.scanner.next()
		refusal := u.rules.checkFieldNames(names)
		switch {
		case refusal != nil:
			u.err = refusal
		case err == nil:
			u.cleared = u.scanner.scanned()
		case u.source.err != nil:
			u.err = u.source.err
		case isCleanEnd(err):
			u.cleared = u.passed + int64(u.source.kept.Len())
			u.err = err
		default:
			u.err = unreadableBody(err)
		}
	}
}

// A recorder keeps what a scanner reads until it has been passed on.
type recorder struct {
	body io.Reader
	kept bytes.Buffer
	// room is how much may be kept, beside what is read ahead.
	room int64
	// err is the body's own failure, which a scanner would report as bad syntax.
	err error
}

func (r *recorder) Read(p []byte) (int, error) {
	if int64(r.kept.Len()) > r.room+2*scanStep {
		r.err = preset.TooLarge.Refuse("a line of the body, or a part's head, is past the limit of %d KiB",
			preset.Loggable(r.room>>10))
		return 0, r.err
	}
	n, err := r.body.Read(p)
	r.kept.Write(p[:n])
	if !isCleanEnd(err) {
		r.err = err
	}
	return n, err
}
