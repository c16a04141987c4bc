package broker

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker/internal/scrub"
	"github.com/warden/warden/broker/internal/send"
	"github.com/warden/warden/broker/internal/shape"
	"github.com/warden/warden/preset"
)

// A stream is a hop whose reply goes straight to a program.
type stream struct {
	*hop
	upload       io.ReadCloser
	uploadLength int64
	moved        func()

	w       http.ResponseWriter
	begun   bool
	flush   bool
	outcome audit.Outcome
}

// wholeBelow is the size of reply that is read whole, which spares it the chunks.
const wholeBelow = 64 << 10

// stream is fetch for a reply of any size.
func (b *Broker) stream(ctx context.Context, s *stream) (audit.Outcome, *preset.Refusal) {
	sender, request, refusal := b.prepare(ctx, s.hop)
	if refusal != nil {
		return audit.Outcome{}, refusal
	}
	if s.upload != nil {
		request.Body, request.ContentLength = s.upload, s.uploadLength
	}
	response, failure := sender.Open(request)
	if failure == nil {
		defer response.Body.Close()
		s.outcome.Status = response.StatusCode
		if response.Body != http.NoBody {
			response.Body = watched{response.Body, s.moved}
		}
		if err := s.pass(response); err != nil {
			failure = send.Broke(ctx, response.StatusCode, err)
		}
	}
	if failure != nil {
		return s.outcome, s.explainFailure(failure)
	}
	return s.outcome, nil
}

func (s *stream) pass(response *http.Response) error {
	contentType := strings.ToLower(response.Header.Get("Content-Type"))
	if shape.IsEncoded(response.Header) && response.Body != http.NoBody {
		return errors.New("the reply has an encoding that Warden did not ask for, and cannot scrub")
	}
	scrubber := s.scrubber.Wide()
	s.flush = strings.HasPrefix(contentType, "text/event-stream")
	filtered := s.ResponseFields != nil || len(s.HiddenFields) > 0 && !s.flush && mayBeJSON(contentType, response)
	if !filtered && (response.ContentLength < 0 || response.ContentLength > wholeBelow) {
		s.begin(response)
		if s.flush {
			_ = http.NewResponseController(s.w).Flush() // a write would report it
		}
		count, err := scrubber.Copy(s, response.Body, s.flush)
		s.outcome.Redactions += count
		return err
	}
	limit := wholeBelow
	if filtered {
		limit = s.DownloadLimit()
	}
	body, err := send.ReadBody(response, limit)
	if err == nil {
		body, err = s.filter(response, body, scrubber, filtered)
	}
	if err != nil {
		return err
	}
	if length := response.Header.Get("Content-Length"); response.Body == http.NoBody && length != "" && !filtered {
		s.w.Header().Set("Content-Length", length) // as HEAD says it
	} else if len(body) > 0 {
		s.w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	}
	s.begin(response)
	_, err = s.Write(body)
	return err
}

// mayBeJSON is false only for a download or a log that starts as JSON does not, so that those stream.
func mayBeJSON(contentType string, response *http.Response) bool {
	download := slices.ContainsFunc([]string{"octet-stream", "zip", "text/plain"}, func(kind string) bool { return strings.Contains(contentType, kind) })
	if !download || strings.Contains(contentType, "json") {
		return true
	}
	if response.Body == http.NoBody {
		return false
	}
	ahead := bufio.NewReader(response.Body)
	_, _ = ahead.Peek(1) // a body reports its failure again at the next read
	start, _ := ahead.Peek(ahead.Buffered())
	response.Body = io.NopCloser(ahead)
	start = bytes.TrimLeft(start, " \t\r\n\x00\uFEFF\uFFFD") // spaces and byte-order marks, in any width
	return len(start) == 0 || start[0] == '{' || start[0] == '['
}

func (s *stream) filter(response *http.Response, body []byte, scrubber *scrub.Scrubber, filtered bool) ([]byte, error) {
	if !filtered || len(body) == 0 {
		body, s.outcome.Redactions = scrubber.Bytes(body)
		return body, nil
	}
	reply := shape.Clean(&send.Response{Header: response.Header, Body: body}, scrubber)
	reply.Hide(s.HiddenFields)
	if !reply.Binary && reply.MediaType != "" {
		response.Header.Set("Content-Type", reply.MediaType+"; charset=utf-8")
	}
	if s.outcome.Redactions = reply.Redactions; s.ResponseFields == nil {
		return reply.Body, nil
	}
	body, _, err := shape.Select(reply.Body, s.ResponseFields)
	if err != nil && response.StatusCode < http.StatusMultipleChoices {
		return nil, errors.New(withheld)
	}
	return body, nil
}

// keptFromPrograms are a session, a way round the proxy, or about bytes that scrubbing can change.
var keptFromPrograms = []string{
	"Set-Cookie", "Set-Cookie2", "Alt-Svc", "Accept-Ranges", "Content-Length", "Content-Encoding", "Content-Md5",
	"Connection", "Keep-Alive", "Proxy-Authenticate", "Trailer", "Transfer-Encoding", "Upgrade",
}

func (s *stream) begin(response *http.Response) {
	header := s.w.Header()
	header["Content-Type"] = nil // or net/http would guess one
	for name, values := range response.Header {
		if slices.Contains(keptFromPrograms, name) || s.scrubber.InName(name) {
			continue
		}
		for _, value := range values {
			clean, count := s.scrubber.String(value)
			header[name], s.outcome.Redactions = append(header[name], clean), s.outcome.Redactions+count
		}
	}
	s.begun = true
	s.w.WriteHeader(response.StatusCode)
}

func (s *stream) Write(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	n, err := s.w.Write(p)
	if s.outcome.ResponseBytes += n; err == nil && s.flush {
		err = http.NewResponseController(s.w).Flush()
	}
	return n, err
}
