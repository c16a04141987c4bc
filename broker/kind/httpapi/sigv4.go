package httpapi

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
)

// sign adds an AWS signature to r, and returns it.
func (p *Rules) sign(r *http.Request, secrets map[string]string, now time.Time) (signature string, err error) {
	payload, err := payloadOf(r)
	if err != nil {
		return "", err
	}
	if p.AWSService == "s3" {
		r.Header.Set(payloadHeader, payload)
		// S3 signs its own spelling of the decoded path, whatever was sent.
		r.URL.RawPath = httpbinding.EscapePath(r.URL.Path, false)
	}
	keys := aws.Credentials{
		AccessKeyID:     secrets[p.AWSAccessKeyID],
		SecretAccessKey: secrets[p.AWSSecretAccessKey],
		SessionToken:    secrets[p.AWSSessionToken],
	}
	signer := v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = p.AWSService == "s3" })
	err = signer.SignHTTP(r.Context(), keys, r, payload, p.AWSService, p.AWSRegion, now)
	_, signature, _ = strings.Cut(r.Header.Get("Authorization"), "Signature=")
	return signature, err
}

// payloadOf returns the hash of r's body, unless r's header already says what stands for it. A caller cannot set
// that header.
func payloadOf(r *http.Request) (string, error) {
	if payload := r.Header.Get(payloadHeader); payload != "" {
		return payload, nil
	}
	hash := sha256.New()
	if r.GetBody != nil {
		body, err := r.GetBody()
		if err != nil {
			return "", err
		}
		if _, err := io.Copy(hash, body); err != nil {
			return "", err
		}
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}
