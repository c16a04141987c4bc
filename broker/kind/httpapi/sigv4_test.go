package httpapi

import (
	"net/http"
	"strings"
	"testing"
	"time"
)

// The vectors are AWS's: its Signature Version 4 test suite, and the examples in the S3 API reference.
func TestSigV4MatchesPublishedVectors(t *testing.T) {
	type account struct{ service, id, secret, time string }
	suite := account{"service", "AKIDEXAMPLE", "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY", "2015-08-30T12:36:00Z"}
	s3 := account{"s3", "AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", "2013-05-24T00:00:00Z"}
	for _, c := range []struct {
		account
		method, url, signature string
	}{
		{
			suite, "GET", "https://example.amazonaws.com/",
			"5fa00fa31553b73ebf1942676e86291e8372ff2a2260956d9b8aae1d763fbf31",
		},
		{
			suite, "POST", "https://example.amazonaws.com/",
			"5da7c1a2acd57cee7505fc6676e4e544621c30862966e37dddb68e92efbe5d6b",
		},
		{
			suite, "GET", "https://example.amazonaws.com/?Param2=value2&Param1=value1",
			"b97d918cfa904a5beff61c982a1b6f458b799221646efd99d3219ec94cdf2500",
		},
		{
			s3, "GET", "https://examplebucket.s3.amazonaws.com/?lifecycle",
			"fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543",
		},
		{
			s3, "GET", "https://examplebucket.s3.amazonaws.com/?max-keys=2&prefix=J",
			"34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7",
		},
	} {
		p := &Rules{}
		p.Auth = Auth{AWSAccessKeyID: "id", AWSSecretAccessKey: "key", AWSRegion: "us-east-1", AWSService: c.service}
		at, _ := time.Parse(time.RFC3339, c.time)
		request, _ := http.NewRequest(c.method, c.url, nil) // It is signed, and never sent.
		signature, err := p.sign(request, map[string]string{"id": c.id, "key": c.secret}, at)
		header := request.Header.Get("Authorization")
		if err != nil || !strings.HasSuffix(header, "Signature="+c.signature) {
			t.Errorf("%s %s: %s, %v", c.method, c.url, header, err)
		}
		if signature != c.signature {
			t.Errorf("%q would be scrubbed, and not the signature", signature)
		}
	}
}
