package httpapi

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"mime/multipart"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/warden/warden/broker/rawjson"
	"github.com/warden/warden/preset"
)

// A scanner finds the names of a body's fields piece by piece, so that the body need not be held.
type scanner interface {
	// next reads one more piece, and returns the names in it. It returns io.EOF itself at the end of a sound body.
	next() (names []string, err error)
	// scanned is how many of the body's bytes hold no name that next has yet to return.
	scanned() int64
	// largestPiece is how much of a streamed body may wait for one call of next.
	largestPiece() int64
}

var jsonLinesTypes = []string{"ndjson", "x-ndjson", "jsonl", "x-jsonl", "jsonlines", "x-jsonlines"}

func isJSONLines(mediaType string) bool {
	_, subtype, _ := strings.Cut(mediaType, "/")
	return slices.Contains(jsonLinesTypes, subtype)
}

// isScannable reports whether a scanner alone sees every field that some framework would read from the body.
func (g *Grant) isScannable() bool {
	mediaType, _, _ := parseContentType(g.headers)
	declared := strings.ToLower(g.contentType())
	if strings.Contains(declared, "x-www-form-urlencoded") {
		return false
	}
	return isJSONLines(mediaType) || strings.HasPrefix(mediaType, "multipart/") && !strings.Contains(declared, "json")
}

// newScanner returns nil unless the body is multipart, JSON lines or in frames.
func (g *Grant) newScanner(body io.Reader) scanner {
	mediaType, params, _ := parseContentType(g.headers)
	switch {
	case g.declaredPayload == framedPayload:
		return &frameScanner{frames: bufio.NewReader(body)}
	case g.isS3Object():
		return nil
	case strings.HasPrefix(mediaType, "multipart/"):
		watched := &closingWatch{body: body, closing: []byte("--" + params["boundary"] + "--")}
		return &partScanner{body: watched, parts: multipart.NewReader(watched, params["boundary"])}
	case isJSONLines(mediaType):
		return &lineScanner{lines: bufio.NewReaderSize(body, scanStep)}
	default:
		return nil
	}
}

// scanStep is about how much of a body is scanned at a time.
const scanStep = 32 << 10

type lineScanner struct {
	lines *bufio.Reader
	done  int64
}

func (s *lineScanner) scanned() int64 { return s.done }

func (*lineScanner) largestPiece() int64 { return MaxBodyBytes }

func (s *lineScanner) next() ([]string, error) {
	line, err := s.lines.ReadBytes('\n')
	if err != nil && (!isCleanEnd(err) || len(line) == 0) {
		return nil, err
	}
	// A value that is spread over lines could hide a field from a check of each.
	value := bytes.TrimSpace(bytes.TrimPrefix(line, byteOrderMark))
	if len(value) > 0 && !jsontext.Value(value).IsValid(rawjson.Lenient) {
		return nil, errors.New("a line is not one JSON value")
	}
	s.done += int64(len(line))
	return memberNames(value), nil
}

type partScanner struct {
	body  *closingWatch
	parts *multipart.Reader
	// part is nil between parts.
	part *multipart.Part
}

// scanned leaves out what the multipart reader may have read ahead, which is 4 KiB.
func (s *partScanner) scanned() int64 { return max(s.body.read-8<<10, 0) }

// largestPiece bounds a part's head, and the text before the first part. A part's content is read in steps.
func (*partScanner) largestPiece() int64 { return 64 << 10 }

var (
	encodedName     = preset.LazyRegexp(`(?i);\s*name\*`)
	errNotMultipart = errors.New("it is not a multipart body with that boundary")
	errAfterClosing = errors.New("it goes on after its closing boundary")
	errPartName     = errors.New("a part's Content-Disposition does not give one plain name")
)

func (s *partScanner) next() ([]string, error) {
	names, err := s.step()
	switch {
	case s.body.goesOn:
		return nil, errAfterClosing
	case isCleanEnd(err) && !s.body.closed: // The multipart reader takes an end within a part's head for a clean one.
		return nil, errNotMultipart
	case err == nil || isCleanEnd(err) || errors.Is(err, errPartName):
		return names, err
	default:
		return nil, errNotMultipart
	}
}

func (s *partScanner) step() ([]string, error) {
	if s.part != nil {
		if _, err := io.CopyN(io.Discard, s.part, scanStep); !isCleanEnd(err) {
			return nil, err
		}
	}
	var err error
	s.part, err = s.parts.NextRawPart()
	if isCleanEnd(err) {
		// The rest is read so that the watch sees it.
		if _, err := io.Copy(io.Discard, s.body); err != nil {
			return nil, err
		}
	}
	if err != nil {
		return nil, err
	}
	dispositions := s.part.Header.Values("Content-Disposition")
	if len(dispositions) > 1 {
		return nil, errPartName
	}
	if len(dispositions) == 1 && (s.part.FormName() == "" || encodedName().MatchString(dispositions[0])) {
		return nil, errPartName
	}
	return []string{s.part.FormName(), s.part.Header.Get("Content-ID")}, nil
}

// A closingWatch notices text after the first closing boundary, wherever in a line that stands. Servers disagree on
// whether such text is more of the form.
type closingWatch struct {
	body    io.Reader
	closing []byte
	read    int64
	// recent ends with the last bytes that were read, in case the boundary is split between reads.
	recent         []byte
	closed, goesOn bool
}

func (w *closingWatch) Read(p []byte) (int, error) {
	n, err := w.body.Read(p)
	w.read += int64(n)
	after := p[:n]
	if !w.closed {
		kept := w.recent[max(len(w.recent)-len(w.closing), 0):]
		w.recent = append(w.recent[:0], kept...)
		w.recent = append(w.recent, p[:n]...)
		_, after, w.closed = bytes.Cut(w.recent, w.closing)
	}
	if len(bytes.TrimSpace(after)) > 0 {
		w.goesOn = true
		return 0, errAfterClosing
	}
	return n, err
}

// isCleanEnd reports whether err is io.EOF itself. A parser wraps io.EOF when its input was cut short.
func isCleanEnd(err error) bool {
	return err == io.EOF //nolint:errorlint // errors.Is would take a body that was cut short for a whole one.
}
