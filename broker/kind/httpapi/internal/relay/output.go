package relay

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// keptFromPrograms are a session, which is a credential, a way round the proxy, or about one connection only.
var keptFromPrograms = []string{
	"Set-Cookie", "Set-Cookie2", "Alt-Svc",
	"Connection", "Keep-Alive", "Proxy-Authenticate", "Trailer", "Transfer-Encoding", "Upgrade",
}

// dropDigests removes the headers that vouch for bytes which the program does not get.
func dropDigests(header http.Header) {
	for _, name := range []string{"Content-Md5", "Content-Digest", "Digest"} {
		header.Del(name)
	}
}

// setLength sets the length that the program is told. It is -1 if there is none.
func setLength(response *http.Response, length int64) {
	response.ContentLength = length
	if length < 0 {
		response.Header.Del("Content-Length")
	} else {
		response.Header.Set("Content-Length", strconv.FormatInt(length, 10))
	}
}

// copyHeaders gives the program headers or trailers, scrubbed, with prefix before each name.
func (e *Exchange) copyHeaders(prefix string, from http.Header) {
	to := e.w.Header()
	for name, values := range from {
		if slices.Contains(keptFromPrograms, name) || e.session.Scrubber().InName(name) {
			continue
		}
		// net/http changes a name's letter case. S3 keeps metadata in lower case, and its SDKs take the key as it is
		// spelt.
		if strings.HasPrefix(name, "X-Amz-Meta-") {
			name = strings.ToLower(name)
		}
		for _, value := range values {
			clean, count := e.session.Scrubber().String(value)
			to[prefix+name] = append(to[prefix+name], clean)
			e.Redactions += count
		}
	}
}

// begin writes the status and the headers.
func (e *Exchange) begin(response *http.Response) {
	header := e.w.Header()
	header["Content-Type"] = nil // Otherwise net/http would guess one.
	if response.Uncompressed {
		dropDigests(response.Header)
	}
	e.copyHeaders("", response.Header)
	e.Begun = true
	e.w.WriteHeader(response.StatusCode)
}

// An output is the reply's body as the program gets it. It begins the reply as late as it can, since only until then
// can a failure be explained.
type output struct {
	exchange *Exchange
	response *http.Response
	// keep is how many bytes may wait for the reply to begin.
	keep int
	kept []byte
}

func (o *output) Write(p []byte) (int, error) {
	if !o.exchange.Begun && len(o.kept)+len(p) <= o.keep {
		o.kept = append(o.kept, p...)
		return len(p), nil
	}
	if err := o.begin(); err != nil {
		return 0, err
	}
	return o.write(p)
}

func (o *output) write(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	n, err := o.exchange.w.Write(p)
	o.exchange.Bytes += n
	return n, err
}

func (o *output) begin() error {
	if o.exchange.Begun {
		return nil
	}
	o.exchange.begin(o.response)
	_, err := o.write(o.kept)
	o.kept = nil
	return err
}

func (o *output) Flush() error {
	if err := o.begin(); err != nil {
		return err
	}
	return http.NewResponseController(o.exchange.w).Flush()
}

// end finishes a body that was read to its end, which is when its trailers are known.
func (o *output) end() error {
	if len(o.response.Trailer) == 0 {
		return o.begin()
	}
	if !o.exchange.program.ProtoAtLeast(1, 1) {
		return errors.New("the reply has trailers, which HTTP/1.0 cannot carry")
	}
	// Without a flush, net/http would give a short body a length in place of chunks.
	err := o.Flush()
	o.exchange.copyHeaders(http.TrailerPrefix, o.response.Trailer)
	return err
}
