package lfs

import (
	"errors"
	"net/http/httptest"
	"strings"
	"testing"
)

var oid = strings.Repeat("a", 64)

func TestAReplyKeepsOnlyTheLinksThatWereAskedFor(t *testing.T) {
	batch, refusal := ReadBatch("application/json",
		[]byte(`{"operation":"download","objects":[{"oid":"`+oid+`","size":7}]}`))
	if refusal != nil {
		t.Fatal(refusal)
	}
	replace := func(Transfer) (Link, error) { return Link{Href: "replaced"}, nil }
	for object, want := range map[string]string{
		`"oid":"` + oid + `","actions":{"download":{"href":"canary"}},"token":"canary"`: "replaced",
		`"oid":"` + oid + `","_links":{"download":{"href":"canary"},"verify":null}`:     "replaced",
		`"oid":"` + oid + `","actions":{"upload":{"href":"canary"}}`:                    "did not ask for",
		`"oid":"other","actions":{"download":{"href":"canary"}}`:                        "did not ask for",
	} {
		got, err := batch.ReplaceLinks([]byte(`{"objects":[{`+object+`}]}`), replace)
		if err != nil || !strings.Contains(string(got), want) || strings.Contains(string(got), "canary") {
			t.Errorf("%s: got %s, %v", object, got, err)
		}
	}
	for _, body := range []string{`{"transfer":"tus","objects":[]}`, `<html>`} {
		if _, err := batch.ReplaceLinks([]byte(body), replace); !errors.Is(err, ErrUnreadableReply) {
			t.Errorf("%s: got %v", body, err)
		}
	}
}

func TestOnlyItsOwnSealerOpensATicket(t *testing.T) {
	sealer := NewSealer()
	transfer := Transfer{Action: Download, Link: Link{Href: "https://example.com/signed"}}
	link, err := sealer.Seal(Ticket{Transfer: transfer, Path: "/a"}, "https://example.com/a")
	if err != nil {
		t.Fatal(err)
	}
	request := httptest.NewRequestWithContext(t.Context(), "GET", link.Href, nil)
	request.Header.Set("Authorization", link.Header["Authorization"])
	if ticket, refusal := sealer.Open(request, "/a"); refusal != nil || ticket.Link.Href != transfer.Link.Href {
		t.Errorf("got %+v, %v", ticket, refusal)
	}
	if _, refusal := NewSealer().Open(request, "/a"); refusal == nil {
		t.Error("another preset takes the ticket")
	}
}
