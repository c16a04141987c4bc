// Package preset says what an agent may do with a credential. It loads presets
// strictly, and its Check is the only source of a Grant.
package preset

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/warden/warden/preset/tomlfile"
)

// Defaults and limits.
const (
	MaxPathBytes = 8 << 10
	MaxBodyBytes = 10 << 20

	defaultResponseBytes = 32 << 10
	defaultDownloadBytes = 10 << 20
	defaultTimeout       = 30
)

// Preset is a Spec that has been checked and compiled. Treat it as read-only.
type Preset struct {
	Name string
	Spec

	base        *url.URL
	env         string
	variants    map[string]*Preset
	scheme      Scheme
	secrets     []string
	tokenOrigin string
	downloads   []string // origins, and suffixes that start with "."
	denied      []pattern
	rules       []rule // the [[rule]] entries, then the allow-list
}

// Parse loads the preset called name from its file's content.
func Parse(name string, data []byte) (*Preset, error) {
	file, err := tomlfile.Open(name+".toml", data)
	if err != nil {
		return nil, err
	}
	p := &Preset{Name: name}
	if err := file.Decode(&p.Spec); err != nil {
		return nil, err
	}
	// Read in the local zone, it would mean one thing in a shell and another under a client.
	if !p.Expires.IsZero() && file.IsLocalTime("expires") {
		return nil, file.Locate(tomlfile.Errorf("expires", "needs an offset, as in 2030-01-31T09:00:00Z"))
	}
	for _, step := range []func() error{p.load, p.loadEnvs} {
		if err := step(); err != nil {
			return nil, file.Locate(err)
		}
	}
	return p, nil
}

func (p *Preset) load() error {
	for _, step := range []func() error{
		p.loadFormat, p.loadService, p.loadAuth, p.loadFixedHeaders, p.loadLimits, p.loadGraphQL,
		p.loadAllowList, p.loadHeaders, p.loadRules, p.loadDownloadHosts, p.loadTokenEnv,
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// at names the key that err is about.
func at(key string, err error) error {
	if err == nil {
		return nil
	}
	return &tomlfile.KeyError{Key: key, Err: err}
}

func (p *Preset) loadFormat() error {
	if p.Version = cmp.Or(p.Version, Version); p.Version != Version {
		return tomlfile.Errorf("version", "this warden reads version %d, not %d; upgrade it", Version, p.Version)
	}
	if p.Type = cmp.Or(strings.ToLower(strings.TrimSpace(p.Type)), "http"); p.Type != "http" {
		return tomlfile.Errorf("type", "%q is not a type; the only one is http", p.Type)
	}
	return nil
}

func (p *Preset) loadService() (err error) {
	if p.base, err = parseBase(p.BaseURL); err != nil {
		return at("base_url", err)
	}
	p.BaseURL = p.base.String()
	for i, raw := range p.ServiceOrigins {
		u, err := parseBase(raw)
		if err != nil {
			return at("service_origins", err)
		}
		p.ServiceOrigins[i] = origin(u)
	}
	return nil
}

func (p *Preset) loadLimits() error {
	p.Expires, p.DeniedQuery, p.HiddenFields = p.Expires.UTC(), trimmed(p.DeniedQuery), trimmed(p.HiddenFields)
	if p.ResponseFields != nil && (len(p.ResponseFields) == 0 || slices.Contains(trimmed(p.ResponseFields), "")) {
		return tomlfile.Errorf("response_fields", "name each field to keep, such as owner.login, or leave the key out to keep all")
	}
	for _, limit := range []struct {
		key        string
		value, max int
	}{
		{"window", p.Window, 24 * 60 * 60},
		{"rate_limit", p.RateLimit, 10_000},
		{"max_response_bytes", p.MaxResponseBytes, 1 << 30},
		{"max_download_bytes", p.MaxDownloadBytes, 1 << 30},
		{"timeout", p.Timeout, 60 * 60},
	} {
		if limit.value < 0 || limit.value > limit.max {
			return tomlfile.Errorf(limit.key, "must be between 1 and %d", limit.max)
		}
	}
	return nil
}

func (p *Preset) loadAllowList() (err error) {
	if p.Approval, err = ParseApproval(string(cmp.Or(p.Approval, Prompt))); err != nil {
		return at("approval", err)
	}
	if p.AllowedMethods, err = cleanMethods(p.AllowedMethods); err != nil {
		return at("allowed_methods", err)
	}
	if p.AllowedPaths != nil && p.Open() {
		return at("allowed_paths", errors.New("the list is empty; name a path, or leave the key out to allow every path"))
	}
	if p.Open() && p.Approval == Auto {
		return at("approval", errors.New("auto needs allowed_paths; without them every path is allowed, and each call must ask"))
	}
	p.denied, err = compilePaths(trimmed(p.DeniedPaths))
	return at("denied_paths", err)
}

func trimmed(list []string) []string {
	for i := range list {
		list[i] = strings.TrimSpace(list[i])
	}
	return list
}

// Open reports whether the preset names no paths, and so admits them all.
func (p *Preset) Open() bool {
	return len(p.AllowedPaths) == 0 && len(p.Rules) == 0 && p.GraphQLPath == ""
}

// Expired reports whether the preset has run out at now.
func (p *Preset) Expired(now time.Time) bool { return !p.Expires.IsZero() && !now.Before(p.Expires) }

// Origins returns where the preset sends its secrets, or a token made from them.
func (p *Preset) Origins() []string {
	if p.tokenOrigin != "" {
		return []string{origin(p.base), p.tokenOrigin}
	}
	return []string{origin(p.base)}
}

// Binding returns the origins that a secret is bound to when this preset is its first.
func (p *Preset) Binding() []string {
	return slices.Compact(slices.Sorted(slices.Values(append(p.Origins(), p.ServiceOrigins...))))
}

// ResponseLimit is the size at which a result is cut.
func (p *Preset) ResponseLimit() int { return cmp.Or(p.MaxResponseBytes, defaultResponseBytes) }

// DownloadLimit is the size of the largest decoded response.
func (p *Preset) DownloadLimit() int { return cmp.Or(p.MaxDownloadBytes, defaultDownloadBytes) }

// TimeLimit is how long one call may take upstream.
func (p *Preset) TimeLimit() time.Duration {
	return time.Duration(cmp.Or(p.Timeout, defaultTimeout)) * time.Second
}

// Digest identifies what the preset means: comments, spacing and line ends do not count.
func (p *Preset) Digest() (string, error) {
	hash := sha256.New()
	err := json.MarshalWrite(hash, &p.Spec, json.Deterministic(true))
	return hex.EncodeToString(hash.Sum(nil)), err
}
