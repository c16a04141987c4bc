package auth

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/smithy-go/encoding/httpbinding"

	"github.com/warden/warden/broker/internal/scrub"
	"github.com/warden/warden/preset"
)

type signer struct {
	*v4.Signer
	keys            aws.Credentials
	region, service string
	scrubber        *scrub.Scrubber
	now             func() time.Time
}

func newSigner(p *preset.Preset, values map[string]string, known []string) *signer {
	return &signer{
		Signer: v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = p.AWSService == "s3" }),
		keys: aws.Credentials{
			AccessKeyID: values[p.AWSAccessKeyID], SecretAccessKey: values[p.AWSSecretAccessKey], SessionToken: values[p.AWSSessionToken],
		},
		region: p.AWSRegion, service: p.AWSService, scrubber: scrub.New(known...), now: time.Now,
	}
}

func (s *signer) apply(r *http.Request) (*scrub.Scrubber, error) {
	err := s.sign(r)
	// A signature would let the agent repeat the request for 15 minutes, unasked.
	_, signature, _ := strings.Cut(r.Header.Get("Authorization"), "Signature=")
	return s.scrubber.With(signature), err
}

func (s *signer) sign(r *http.Request) error {
	hash := sha256.New()
	if r.GetBody != nil {
		body, err := r.GetBody()
		if err == nil {
			_, err = io.Copy(hash, body)
		}
		if err != nil {
			return err
		}
	}
	payload := hex.EncodeToString(hash.Sum(nil))
	if s.service == "s3" {
		r.Header.Set("X-Amz-Content-Sha256", payload)
		// S3 signs its own spelling of the decoded path, whatever was sent.
		r.URL.RawPath = httpbinding.EscapePath(r.URL.Path, false)
	}
	return s.SignHTTP(r.Context(), s.keys, r, payload, s.service, s.region, s.now())
}
