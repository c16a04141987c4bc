package send

import (
	"context"
	"fmt"
	"net/http"

	"github.com/warden/warden/broker/budget"
)

// Do is Open for a whole reply of at most limit bytes. It calls pause while the reply waits for room in memory.
// The caller must release the share when it has done with the body.
func (s *Sender) Do(request *http.Request, limit int, pause budget.Pause) (*Response, *budget.Share, *Failure) {
	response, failure := s.Open(request)
	if failure != nil {
		return nil, nil, failure
	}
	defer response.Body.Close()
	body, share, err := readBody(request.Context(), response, int64(limit), pause)
	if err != nil {
		share.Release()
		return nil, nil, Broke(request.Context(), response.StatusCode, err)
	}
	return &Response{Status: response.StatusCode, Header: response.Header, Body: body}, share, nil
}

func readBody(ctx context.Context, r *http.Response, limit int64, pause budget.Pause) ([]byte, *budget.Share, error) {
	if r.Body == http.NoBody {
		return nil, nil, nil
	}
	if r.ContentLength > limit {
		return nil, nil, tooLarge(limit)
	}
	body, share, err := budget.Replies.ReadAll(ctx, r.Body, r.ContentLength, limit, pause)
	if err != nil {
		return nil, share, fmt.Errorf("the reply broke off: %w", err)
	}
	if int64(len(body)) > limit {
		return nil, share, tooLarge(limit)
	}
	return body, share, nil
}

func tooLarge(limit int64) error {
	return fmt.Errorf("%w: it is past %d bytes (the preset's max_download_bytes); ask for less", ErrTooLarge, limit)
}
