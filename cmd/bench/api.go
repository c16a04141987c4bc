package main

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
)

// openSuffix ends a path that needs no token, which is for the baselines.
const openSuffix = "/open"

// An api answers /SIZE with about that many bytes of JSON.
type api struct {
	token  string
	bodies sync.Map // size → []byte
}

// newAPI makes a token of the length of GitHub's, since the length bears on the scrubber's speed.
func newAPI() *api { return &api{token: "ghp_" + rand.Text() + rand.Text()[:10]} }

func sizePath(size int) string { return "/" + strconv.Itoa(size) }

func (a *api) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	sizeText, isOpen := strings.CutSuffix(request.URL.Path[1:], openSuffix)
	if !isOpen && request.Header.Get("Authorization") != "Bearer "+a.token {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	size, err := strconv.Atoi(sizeText)
	if err != nil {
		w.WriteHeader(http.StatusNotFound)
		return
	}
	body := a.body(size)
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	_, _ = w.Write(body)
}

// body returns the reply to /SIZE, which is made only once.
func (a *api) body(size int) []byte {
	if known, ok := a.bodies.Load(size); ok {
		return known.([]byte)
	}
	body := makeBody(size)
	a.bodies.Store(size, body)
	return body
}

// titleWords have some of the escapes that the scrubber must look under.
var titleWords = strings.Fields(`fix add the a of parser cache when empty request café \"quoted\" 100% R&D ` +
	`release\n test https://example.com/a%20b`)

// makeBody returns JSON such as a code host's, of about size bytes. It is the same in every process and every run.
func makeBody(size int) []byte {
	const item = `{"id":%d,"sha":"%016x%016x","title":"%s",` +
		`"owner":{"login":"user%d","url":"https://api.example.com/users/%[5]d"},"open":true},`
	const roomForLastItem = 150
	random := mathrand.New(mathrand.NewPCG(1, 2))
	body := []byte("[")
	for len(body) < size-roomForLastItem {
		var title []string
		for range 4 + random.IntN(10) {
			title = append(title, titleWords[random.IntN(len(titleWords))])
		}
		body = fmt.Appendf(body, item,
			random.Int64(), random.Uint64(), random.Uint64(), strings.Join(title, " "), random.IntN(9999))
	}
	body[len(body)-1] = ']' // It takes the place of the last comma.
	return body
}

// get fetches url, whose reply must be the body of that size.
func (r *rig) get(client *http.Client, url string, size int) contender {
	var body bytes.Buffer
	return func() func() {
		response, err := client.Get(url)
		r.must(err)
		defer response.Body.Close()
		body.Reset()
		_, err = io.Copy(&body, response.Body)
		return func() {
			r.must(err)
			if !bytes.Equal(body.Bytes(), r.api.body(size)) {
				r.Fatalf("a wrong reply from %s: %.200s", url, &body)
			}
		}
	}
}
