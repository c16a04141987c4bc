package httpserver

import (
	"errors"
	"net"
	"testing"
)

func TestAPublicURLIsSpelledAsAnOrigin(t *testing.T) {
	for text, want := range map[string]string{
		"HTTPS://Warden.Example.com:443/": "https://warden.example.com",
		"http://warden:80":                "http://warden",
		"http://warden:443":               "http://warden:443",
		"http://warden:8080":              "http://warden:8080",
	} {
		if got, ok := ParsePublicURL(text); !ok || got.String() != want {
			t.Errorf("%s gave %v, want %s", text, got, want)
		}
	}
	for _, text := range []string{"", "warden", "ftp://warden", "http://:80", "http://warden/mcp", "http://%"} {
		if got, ok := ParsePublicURL(text); ok {
			t.Errorf("%q was taken as %s", text, got)
		}
	}
}

func TestPlainHTTPOffLoopbackIsRefused(t *testing.T) {
	everywhere := Endpoint{Address: &net.TCPAddr{}}
	if _, _, err := everywhere.Listen(); !errors.Is(err, ErrCleartext) {
		t.Errorf("got %v, want %v", err, ErrCleartext)
	}
}
