package lfs

import (
	"errors"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A reply answers a batch. A client gets only the members that are named here.
type reply struct {
	Transfer string   `json:"transfer,omitempty"`
	Objects  []object `json:"objects"`
	HashAlgo string   `json:"hash_algo,omitempty"`
}

type object struct {
	OID           string           `json:"oid"`
	Size          int64            `json:"size"`
	Authenticated bool             `json:"authenticated,omitzero"`
	Actions       map[string]*Link `json:"actions,omitempty"`
	// Links is an older name for Actions.
	Links map[string]*Link `json:"_links,omitempty"`
	Error *objectError     `json:"error,omitempty"`
}

type objectError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

// Link says where and how one transfer is made.
type Link struct {
	Href      string            `json:"href"`
	Header    map[string]string `json:"header,omitempty"`
	ExpiresIn jsontext.Value    `json:"expires_in,omitzero"`
	ExpiresAt jsontext.Value    `json:"expires_at,omitzero"`
}

// Transfer is one action on one object, as the server offers it.
type Transfer struct {
	Action string `json:"action"`
	OID    string `json:"oid"`
	// Size is the one that the batch gave.
	Size int64 `json:"size"`
	Link Link  `json:"link"`
}

var methods = map[string]string{Download: http.MethodGet, Upload: http.MethodPut, Verify: http.MethodPost}

// Method returns the transfer's HTTP method.
func (t *Transfer) Method() string { return methods[t.Action] }

// ErrUnreadableReply means that a reply must be withheld whole.
var ErrUnreadableReply = errors.New("the reply is no LFS batch of basic transfers, and could hold credentials")

// ReplaceLinks returns the batch's reply with the links that replace gives for its transfers. If replace fails, the
// object has that error and no link.
func (b *Batch) ReplaceLinks(body []byte, replace func(Transfer) (Link, error)) ([]byte, error) {
	var r reply
	if json.Unmarshal(body, &r) != nil || r.Transfer != "" && r.Transfer != "basic" {
		return nil, ErrUnreadableReply
	}
	sizes := map[string]int64{}
	for _, named := range b.Objects {
		sizes[named.OID] = named.Size
	}
	for i := range r.Objects {
		o := &r.Objects[i]
		err := o.replaceLinks(func(action string, link Link) (Link, error) {
			size, wasNamed := sizes[o.OID]
			if !wasNamed || !b.asksFor(action) {
				return Link{}, errors.New("the server offers a transfer that the batch did not ask for")
			}
			return replace(Transfer{Action: action, OID: o.OID, Size: size, Link: link})
		})
		if err != nil {
			o.Actions = nil
			o.Links = nil
			o.Error = &objectError{Code: http.StatusForbidden, Message: "warden: " + err.Error()}
		}
	}
	return json.Marshal(r, json.Deterministic(true))
}

// asksFor is true of any download, since an upload's reply offers that to say that the server has the object.
func (b *Batch) asksFor(action string) bool {
	return action == Download || b.Operation == Upload && methods[action] != ""
}

func (o *object) replaceLinks(replace func(action string, link Link) (Link, error)) error {
	for _, links := range []map[string]*Link{o.Actions, o.Links} {
		for action, link := range links {
			if link == nil {
				continue
			}
			replacement, err := replace(action, *link)
			if err != nil {
				return err
			}
			*link = replacement
		}
	}
	return nil
}
