package shape

import (
	"net/http"

	"github.com/warden/warden/broker/internal/hide"
)

// Hide masks the values of the fields called names, whatever type the body is given. If it cannot, it withholds the body.
func (r *Reply) Hide(names []string) {
	body, count, err := hide.Bytes(r.Body, names, hide.Plain)
	if len(names) > 0 && r.Status == http.StatusPartialContent {
		body, err = nil, hide.ErrPartial
	}
	r.Body = body
	r.Withheld = err
	r.Redactions += count
	r.masked = r.masked || count > 0
}
