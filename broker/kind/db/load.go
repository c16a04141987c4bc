package db

import (
	"cmp"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

const (
	defaultResultBytes = 1 << 20

	tlsVerify = "verify"
	tlsOff    = "off"
)

// Rules is a database's preset in one environment, checked.
type Rules struct {
	spec
	engine *Engine

	// These are from the shared keys.
	name     string
	approval preset.Approval
	timeout  time.Duration
}

// Load is kind.Kind's Load, for an engine.
func Load(engine *Engine, shared *preset.Preset, decode func(into any) error) (*Rules, error) {
	p := &Rules{engine: engine, name: shared.Name, approval: shared.Approval, timeout: shared.TimeLimit()}
	if err := decode(&p.spec); err != nil {
		return nil, err
	}
	for _, step := range []func() error{p.loadServer, p.loadSecret, p.loadTLS, p.loadSessions} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return p, preset.CheckRange("max_download_bytes", p.MaxDownloadBytes, 1<<28)
}

func (p *Rules) loadServer() (err error) {
	if p.Host, err = preset.CleanHost(p.Host); err != nil {
		return preset.AtKey("host", err)
	}
	if err := preset.CheckRange("port", p.Port, preset.MaxPort); err != nil {
		return err
	}
	p.Port = cmp.Or(p.Port, p.engine.DefaultPort)
	p.User = strings.TrimSpace(p.User)
	p.Database = strings.TrimSpace(p.Database)
	if p.Database != "" && p.engine.IsKeyValue {
		number, err := strconv.ParseUint(p.Database, 10, 31)
		if err != nil {
			return tomlfile.Errorf("database", "must be a number, such as 0")
		}
		p.Database = strconv.FormatUint(number, 10)
	}
	if p.User == "" && p.engine.NeedsUser {
		return tomlfile.Errorf("user", "must be the name of an account on the server")
	}
	return nil
}

func (p *Rules) loadSecret() error {
	p.Secret = strings.TrimSpace(p.Secret)
	p.FromURL = strings.TrimSpace(p.FromURL)
	switch {
	case (p.Secret == "") == (p.FromURL == ""):
		return tomlfile.Errorf("secret", "give either a secret or from_url")
	case p.FromURL != "":
		return preset.AtKey("from_url", preset.CheckName(p.FromURL))
	default:
		return preset.AtKey("secret", preset.CheckName(p.Secret))
	}
}

func (p *Rules) loadTLS() error {
	p.TLS = strings.ToLower(strings.TrimSpace(p.TLS))
	if ip, err := netip.ParseAddr(p.Host); p.Host == "localhost" || err == nil && ip.IsLoopback() {
		p.TLS = cmp.Or(p.TLS, tlsOff)
	}
	p.TLS = cmp.Or(p.TLS, tlsVerify)
	if p.TLS != tlsVerify && p.TLS != tlsOff {
		return tomlfile.Errorf("tls", "must be verify or off")
	}
	return nil
}

func (p *Rules) address() string { return net.JoinHostPort(p.Host, strconv.Itoa(p.Port)) }

// place names the account and the database, for a person and the log.
func (p *Rules) place() string {
	login := strings.TrimPrefix(p.User+"@", "@")
	return strings.TrimSuffix(p.engine.Type+"://"+login+p.address()+"/"+p.Database, "/")
}

func (p *Rules) secretName() string { return cmp.Or(p.Secret, p.FromURL) }

// Spec implements kind.Rules.
func (p *Rules) Spec() any { return &p.spec }

// Targets implements kind.Rules.
func (p *Rules) Targets() []preset.Target {
	return []preset.Target{{Name: p.engine.Type + "://" + p.address(), Address: p.address()}}
}

// About implements kind.Rules.
func (p *Rules) About() kind.About {
	return kind.About{
		Address: p.place(), Secrets: []string{p.secretName()}, Login: p.User, Writes: p.AllowWrite || p.AllowSessions,
		ToolsOnly: !p.AllowSessions, TLSHost: p.Host,
	}
}

// summary is what an agent is told about a preset, beside its shared keys.
type summary struct {
	Database   string `json:"database"`
	AllowWrite bool   `json:"allow_write,omitzero"`
	NamedOnly  bool   `json:"named_only,omitzero"`
}

// Summary implements kind.Rules.
func (p *Rules) Summary() any {
	return summary{Database: p.place(), AllowWrite: p.AllowWrite, NamedOnly: p.NamedOnly}
}
