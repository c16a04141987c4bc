package db

import (
	"cmp"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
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
	name      string
	approval  preset.Approval
	hasWindow bool
	timeout   time.Duration

	// seenPrivileged is set once the server has said so. It can only make the rules stricter.
	seenPrivileged atomic.Bool
}

// Load is kind.Kind's Load, for an engine.
func Load(engine *Engine, shared *preset.Preset, decode func(into any) error) (*Rules, error) {
	p := &Rules{
		engine: engine, name: shared.Name, approval: shared.Approval, hasWindow: shared.Window > 0,
		timeout: shared.TimeLimit(),
	}
	if err := decode(&p.spec); err != nil {
		return nil, err
	}
	if err := p.override(shared.Override); err != nil {
		return nil, err
	}
	steps := []func() error{p.checkLimits, p.loadServer, p.loadSecret, p.loadTLS, p.loadSessions, p.loadQueries}
	for _, step := range steps {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// override applies an environment's table.
func (p *Rules) override(table preset.Override) error {
	// What a person has accepted of one server does not pass to another.
	host, hasHost := table["host"]
	if hasHost && !strings.EqualFold(strings.TrimSpace(host), strings.TrimSpace(p.Host)) {
		p.TLS = ""
		p.Certificate = ""
	}
	if _, hasOwn := table["tls"]; hasOwn {
		p.Certificate = ""
	}
	for _, key := range slices.Sorted(maps.Keys(table)) {
		if err := p.overrideKey(key, strings.TrimSpace(table[key])); err != nil {
			return err
		}
	}
	if _, hasOwn := table["allow_sessions"]; hasOwn && !p.AllowSessions {
		p.URLEnv = ""
	}
	return nil
}

func (p *Rules) overrideKey(key, value string) error {
	texts := map[string]*string{
		"host": &p.Host, "user": &p.User, "database": &p.Database, "schema": &p.Schema,
		"tls": &p.TLS, "certificate": &p.Certificate,
	}
	switches := map[string]*bool{
		"allow_write": &p.AllowWrite, "named_only": &p.NamedOnly, "allow_sessions": &p.AllowSessions,
		"machine_rights": &p.MachineRights,
	}
	if key == "privileged" {
		p.Privileged = new(bool)
		switches[key] = p.Privileged
	}
	var err error
	switch {
	case texts[key] != nil:
		*texts[key] = value
	case switches[key] != nil:
		if *switches[key], err = strconv.ParseBool(value); err != nil {
			return tomlfile.Errorf(key, "must be true or false")
		}
	case key == "port":
		if p.Port, err = strconv.Atoi(value); err != nil {
			return tomlfile.Errorf(key, "must be a number")
		}
	}
	return nil
}

func (p *Rules) checkLimits() error {
	if len(p.HiddenFields) > 0 {
		return tomlfile.Errorf("hidden_fields", "cannot hide a column, since a statement can give it another name; "+
			"take the account's right to read it away, or use named_only")
	}
	return preset.CheckRange("max_download_bytes", p.MaxDownloadBytes, 1<<28)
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
	p.Schema = strings.TrimSpace(p.Schema)
	switch {
	case p.User == "" && p.engine.NeedsUser, hasControl(p.User):
		return tomlfile.Errorf("user", "must be the name of an account on the server")
	case hasControl(p.Database):
		return tomlfile.Errorf("database", "must be the name of a database")
	case hasControl(p.Schema):
		return tomlfile.Errorf("schema", "must be the name of a schema")
	case p.Schema != "" && !p.engine.HasSchemas:
		return tomlfile.Errorf("schema", "is not for a preset of type %s", p.engine.Type)
	default:
		return nil
	}
}

// hasControl finds what could end a name early in a server's protocol.
func hasControl(name string) bool {
	return strings.ContainsFunc(name, func(r rune) bool { return r < ' ' })
}

func (p *Rules) loadSecret() error {
	p.Secret = strings.TrimSpace(p.Secret)
	p.FromURL = strings.TrimSpace(p.FromURL)
	switch {
	case p.secretName() == "" && p.engine.MayLackPassword:
		return nil
	case (p.Secret == "") == (p.FromURL == ""):
		return tomlfile.Errorf("secret", "give either the secret that holds the password, or from_url")
	case strings.Contains(p.FromURL, "://"):
		return tomlfile.Errorf("from_url", "must be the name of a secret, such as DATABASE_URL, and not the URL itself")
	case p.FromURL != "":
		return preset.AtKey("from_url", preset.CheckName(p.FromURL))
	default:
		return preset.AtKey("secret", preset.CheckName(p.Secret))
	}
}

func (p *Rules) loadTLS() (err error) {
	p.TLS = strings.ToLower(strings.TrimSpace(p.TLS))
	if p.Certificate, err = cleanFingerprint(p.Certificate); err != nil {
		return preset.AtKey("certificate", err)
	}
	if p.isLoopback() && p.Certificate == "" {
		p.TLS = cmp.Or(p.TLS, tlsOff)
	}
	p.TLS = cmp.Or(p.TLS, tlsVerify)
	switch {
	case p.TLS != tlsVerify && p.TLS != tlsOff:
		return tomlfile.Errorf("tls", "must be verify or off")
	case p.TLS == tlsOff && p.Certificate != "":
		return tomlfile.Errorf("certificate", "would not be checked, since tls is off")
	default:
		return nil
	}
}

func (p *Rules) isLoopback() bool {
	ip, err := netip.ParseAddr(p.Host)
	return p.Host == "localhost" || err == nil && ip.IsLoopback()
}

// isPrivileged reports whether the account is known to be privileged.
func (p *Rules) isPrivileged() bool {
	return p.Privileged != nil && *p.Privileged || p.seenPrivileged.Load()
}

func (p *Rules) address() string { return net.JoinHostPort(p.Host, strconv.Itoa(p.Port)) }

// place names the account and the database, for a person and the log.
func (p *Rules) place() string {
	login := strings.TrimPrefix(p.User+"@", "@")
	return strings.TrimSuffix(p.engine.Type+"://"+login+p.address()+"/"+p.Database, "/")
}

// secretName is "" if the server has no password.
func (p *Rules) secretName() string { return cmp.Or(p.Secret, p.FromURL) }

// Spec implements kind.Rules.
func (p *Rules) Spec() any { return &p.spec }

// Targets implements kind.Rules.
func (p *Rules) Targets() []preset.Target {
	return []preset.Target{{Name: p.engine.Type + "://" + p.address(), Address: p.address()}}
}

// About implements kind.Rules.
func (p *Rules) About() kind.About {
	about := kind.About{
		Address: p.place(), Login: p.User, Writes: p.AllowWrite || p.AllowSessions,
		ToolsOnly: !p.AllowSessions, TLSHost: p.Host,
	}
	if p.secretName() != "" {
		about.Secrets = []string{p.secretName()}
	}
	for _, query := range p.Queries {
		if query.Approval != "" {
			about.OwnApprovals = append(about.OwnApprovals, query.Approval)
		}
	}
	if p.TLS == tlsOff && !p.isLoopback() {
		about.Warning = "goes without TLS, so the network can read and change all that it sends to " + p.Host
	}
	next := "Next: try it with `warden call " + p.name + " db_schema '{}'`."
	if p.NamedOnly {
		about.UnusedTools = []string{schemaTool.Name}
		next = "Next: give it a query with `warden preset add-query " + p.name + " NAME --template SQL --readonly`."
	}
	about.Notes = []string{next}
	return about
}

// summary is what an agent is told about a preset, beside its shared keys.
type summary struct {
	Database   string  `json:"database"`
	AllowWrite bool    `json:"allow_write,omitzero"`
	NamedOnly  bool    `json:"named_only,omitzero"`
	Note       string  `json:"note,omitempty"`
	Queries    []Query `json:"queries,omitempty"`
}

// Summary implements kind.Rules.
func (p *Rules) Summary() any {
	s := summary{Database: p.place(), AllowWrite: p.AllowWrite, NamedOnly: p.NamedOnly, Queries: p.Queries}
	if p.isPrivileged() && !p.NamedOnly {
		s.Note = "The account is privileged, so each free-form query asks the user; " +
			"db_schema and named reads follow the approval."
	}
	return s
}
