package db

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

const fingerprintOption = "fingerprint"

func (e *Engine) setup() kind.Setup {
	return kind.Setup{
		Options: []preset.Key{{
			Name: fingerprintOption,
			Help: "accept the certificate with this SHA-256 `fingerprint`; several are parted by commas",
		}},
		Fits:        e.fits,
		Complete:    e.complete,
		Trust:       e.trust,
		Recognises:  e.ownsURL,
		ParseTarget: e.parseTarget,
	}
}

func (e *Engine) parseTarget(text string) ([]string, error) {
	if e.ownsURL(text) {
		_, text = cutScheme(text)
	}
	host, port, err := splitAddress(strings.TrimSpace(text))
	if err != nil || host == "" {
		return nil, errors.New("must be a host, with or without a port")
	}
	p := &Rules{engine: e, spec: spec{Host: host, Port: cmp.Or(port, e.DefaultPort)}}
	return []string{p.Targets()[0].Name}, nil
}

// drafted is a draft's keys as they stand.
type drafted struct {
	spec
	Envs map[string]preset.Override `toml:"env"`
}

func (e *Engine) readDraft(draft kind.Draft) (*drafted, error) {
	d := &drafted{}
	if err := draft.Decode(d); err != nil {
		return nil, err
	}
	p := &Rules{spec: d.spec, engine: e}
	if err := cmp.Or(p.checkLimits(), p.loadSecret()); err != nil {
		return nil, err
	}
	d.spec = p.spec
	return d, nil
}

// table returns the name under which the draft has, or would have, env's table.
func (d *drafted) table(env string) string {
	for name := range d.Envs {
		if strings.EqualFold(name, env) {
			return name
		}
	}
	return env
}

// envs lists the environments that have a login of their own. "" stands for the preset as it is outside any.
func (d *drafted) envs(draft kind.Draft) []string {
	if envs := draft.Envs(cmp.Or(d.Secret, d.FromURL)); len(envs) > 0 {
		return envs
	}
	envs := []string{""}
	for _, env := range slices.Sorted(maps.Keys(d.Envs)) {
		table := d.Envs[env]
		if cmp.Or(table["host"], table["port"], table["user"], table["database"], table["tls"]) != "" {
			envs = append(envs, env)
		}
	}
	return envs
}

// rulesIn loads the draft as it now stands in env.
func (e *Engine) rulesIn(draft kind.Draft, env string) (*Rules, error) {
	d, err := e.readDraft(draft)
	if err != nil {
		return nil, err
	}
	return Load(e, &preset.Preset{Override: d.Envs[d.table(env)]}, draft.Decode)
}

// setIn gives a key a value for env alone, or with no env for the preset.
func (e *Engine) setIn(draft kind.Draft, env, key string, value any) error {
	if env == "" {
		return draft.Set(key, value)
	}
	d, err := e.readDraft(draft)
	if err != nil {
		return err
	}
	return draft.Set("env."+d.table(env)+"."+key, value)
}

// inspectURL returns the stored URL for env, and asks for it if there is none.
func inspectURL(draft kind.Draft, name, env string) (string, error) {
	if draft.Lacks(name) {
		if !draft.CanAsk() {
			return "", tomlfile.Errorf("from_url",
				"there is no secret %s; store the URL with `warden secret add %[1]s`", name)
		}
		if err := draft.Enter(name, ""); err != nil {
			return "", err
		}
	}
	return draft.Inspect(name, env)
}

func (e *Engine) fits(draft kind.Draft) (bool, error) {
	d, err := e.readDraft(draft)
	if err != nil {
		return false, err
	}
	value, err := inspectURL(draft, d.FromURL, d.envs(draft)[0])
	return e.ownsURL(value), err
}

// complete writes down where each stored URL leads, so that a later value cannot move the preset, and logs in once.
func (e *Engine) complete(ctx context.Context, draft kind.Draft) error {
	d, err := e.readDraft(draft)
	if err != nil {
		return err
	}
	if d.FromURL != "" {
		err = e.copyURLs(draft, d)
	} else {
		err = e.askForPassword(draft, d.Secret)
	}
	if err != nil {
		return err
	}
	return e.visitEach(ctx, draft, false)
}

// askForPassword asks for a secret that is not stored, once the keys are known to be sound.
func (e *Engine) askForPassword(draft kind.Draft, secret string) error {
	if _, err := e.rulesIn(draft, ""); err != nil {
		return err
	}
	if secret != "" && draft.Lacks(secret) && draft.CanAsk() {
		return draft.Enter(secret, "")
	}
	return nil
}

// trust logs in again, and records what has changed of the certificate and of the account's rights.
func (e *Engine) trust(ctx context.Context, draft kind.Draft) error {
	return e.visitEach(ctx, draft, true)
}

func (e *Engine) copyURLs(draft kind.Draft, d *drafted) error {
	envs := draft.Envs(d.FromURL)
	if len(envs) == 0 {
		envs = []string{""}
	}
	if len(envs) > 1 && d.TLS != "" {
		return tomlfile.Errorf("tls", "secret %s has a URL for each environment, so say which: --env-tls %s=%s",
			d.FromURL, envs[0], d.TLS)
	}
	var urls []*databaseURL
	for _, env := range envs {
		value, err := inspectURL(draft, d.FromURL, env)
		if err != nil {
			return err
		}
		u, err := e.parseURL(value)
		if err != nil {
			return tomlfile.Errorf("from_url", "the URL in secret %s%s cannot be used: %w", d.FromURL, inEnv(env), err)
		}
		urls = append(urls, u)
	}
	for i, env := range envs {
		if err := e.copyURL(draft, d, env, urls[i]); err != nil {
			return err
		}
	}
	if envs[0] == "" {
		return nil
	}
	// No call uses the keys outside the tables, but they must load. They hold nothing that a table would inherit.
	if err := draft.Set("host", urls[0].host); err != nil || !e.NeedsUser || d.User != "" {
		return err
	}
	if slices.ContainsFunc(urls, func(u *databaseURL) bool { return u.user == "" }) {
		return tomlfile.Errorf("user", "is needed, since a URL in secret %s names no account", d.FromURL)
	}
	return draft.Set("user", urls[0].user)
}

// copyURL sets the keys that u gives. It refuses one that the person has given another value.
func (e *Engine) copyURL(draft kind.Draft, d *drafted, env string, u *databaseURL) error {
	given := &Rules{spec: d.spec}
	if err := given.override(d.Envs[d.table(env)]); err != nil {
		return err
	}
	if host, err := preset.CleanHost(given.Host); err == nil {
		given.Host = host
	}
	for _, part := range []struct {
		key          string
		inURL, given any
	}{
		{"host", u.host, given.Host},
		{"port", u.port, given.Port},
		{"user", u.user, given.User},
		{"database", u.database, given.Database},
		{"schema", u.schema, given.Schema},
	} {
		if part.inURL == "" {
			continue
		}
		if part.given != "" && part.given != 0 && part.given != part.inURL {
			return tomlfile.Errorf(part.key, "the URL in secret %s%s names another", d.FromURL, inEnv(env))
		}
		if err := e.setIn(draft, env, part.key, part.inURL); err != nil {
			return err
		}
	}
	given.Host = u.host
	chosen := cmp.Or(given.TLS, d.TLS)
	switch {
	case chosen != "":
		return e.setIn(draft, env, "tls", chosen)
	case u.wantsTLS:
		return e.setIn(draft, env, "tls", tlsVerify)
	case u.shunsTLS && !given.isLoopback():
		draft.Say(fmt.Sprintf("The URL%s turns TLS off, but %s is another machine, so Warden asks for TLS.",
			inEnv(env), u.host))
	}
	return nil
}

func inEnv(env string) string {
	if env == "" {
		return ""
	}
	return " for " + env
}
