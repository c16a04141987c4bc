package httpapi

import "testing"

func TestARefusedPathIsLoggedWithoutValues(t *testing.T) {
	for path, want := range map[string]string{
		"/a/me@example.com?key=value":      "/a/me@example.com",
		"/a#access_token=value":            "/a#…",
		"https://me:va@lue@example.com/a":  "https://…@example.com/a",
		"//me:value@example.com/a":         "//…@example.com/a",
		"https://example.com/@scope/a?b=c": "https://example.com/@scope/a",
	} {
		request := Request{Path: path}
		if got := request.Describe().Object; got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}
