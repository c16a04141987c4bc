package send

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
)

// Do is Open for a whole reply of at most limit bytes.
func (s *Sender) Do(request *http.Request, limit int) (*Response, *Failure) {
	response, failure := s.Open(request)
	if failure != nil {
		return nil, failure
	}
	defer response.Body.Close()
	body, err := ReadBody(response, limit)
	if err != nil {
		return nil, Broke(request.Context(), response.StatusCode, err)
	}
	return &Response{Status: response.StatusCode, Header: response.Header, Body: body}, nil
}

// ReadBody reads at most limit bytes.
func ReadBody(response *http.Response, limit int) ([]byte, error) {
	if response.Body == http.NoBody {
		return nil, nil
	}
	tooLarge := func() error {
		return fmt.Errorf("%w: it is past %d bytes (the preset's max_download_bytes); ask for less", ErrTooLarge, limit)
	}
	if response.ContentLength > int64(limit) {
		return nil, tooLarge()
	}
	body := bytes.NewBuffer(make([]byte, 0, max(response.ContentLength, 0)+bytes.MinRead))
	if _, err := body.ReadFrom(io.LimitReader(response.Body, int64(limit)+1)); err != nil {
		return nil, fmt.Errorf("the reply broke off: %w", err)
	}
	if body.Len() > limit {
		return nil, tooLarge()
	}
	return body.Bytes(), nil
}
