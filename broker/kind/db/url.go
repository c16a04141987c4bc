package db

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/warden/warden/preset"
)

// A databaseURL is what a stored URL says. People paste passwords into URLs unescaped, so net/url would refuse or
// misread many, and its errors quote the text. No error here quotes what could be part of a password.
type databaseURL struct {
	host, user, password, database, schema string
	port                                   int
	// wantsTLS and shunsTLS are the URL's wishes. Only the first can change what Warden does.
	wantsTLS, shunsTLS bool
}

var (
	errSocket       = errors.New("it names a socket or no host; give one with a host, such as localhost")
	errSeveralHosts = errors.New("it names several hosts, and a preset has one")
	errAmbiguous    = errors.New("it can be read in two ways; in a password, write @ as %40, / as %2F and ? as %3F")

	parameterName = preset.LazyRegexp(`^[a-z]{1,30}$`)
)

// harmlessParameters tune a driver or its pool, and change neither where a statement goes nor what it means. Like all
// names of parameters here, they are in lower case and without "_" and "-".
var harmlessParameters = strings.Fields(`
	allowpublickeyretrieval applicationname autoreconnect characterencoding charset clientencoding clientname
	connectionlimit connectiontimeout connecttimeout decoderesponses defaultqueryexecmode dialtimeout encoding
	fallbackapplicationname family gssencmode healthcheckinterval idletimeout interpolateparams keepalives
	keepalivescount keepalivesidle keepalivesinterval loc logintimeout maxconnectionlifetime maxidleconnectionlifetime
	maxretries multistatements parsetime pgbouncer pool poolhealthcheckperiod poolmaxconnidletime poolmaxconnlifetime
	poolmaxconns poolminconns poolsize pooltimeout preparedstatementcachesize preparedstatements preparethreshold
	protocol readtimeout reconnect serverversion socketconnecttimeout sockettimeout sslaccept sslca sslcacerts sslcert
	sslcertreqs sslnegotiation sslrootcert sslsni statementcachecapacity statementcachesize supa targetsessionattrs
	tcpkeepalive timeout uselibpqcompat useunicode workaround writetimeout`)

// cutScheme returns a URL's scheme without the name of a driver, as in postgresql+asyncpg, and what follows "://".
func cutScheme(text string) (scheme, rest string) {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	if len(text) > 1 && strings.ContainsAny(text[:1], `"'`) && text[0] == text[len(text)-1] {
		text = strings.TrimSpace(text[1 : len(text)-1])
	}
	scheme, rest, isURL := strings.Cut(text, "://")
	if !isURL {
		return "", ""
	}
	scheme, _, _ = strings.Cut(strings.TrimPrefix(strings.ToLower(scheme), "jdbc:"), "+")
	return scheme, rest
}

// ownsURL reports whether text starts as a URL of the engine's.
func (e *Engine) ownsURL(text string) bool {
	scheme, _ := cutScheme(text)
	return slices.Contains(e.Schemes, scheme)
}

func (e *Engine) parseURL(text string) (*databaseURL, error) {
	if !e.ownsURL(text) {
		return nil, fmt.Errorf("it does not start with %s://", strings.Join(e.Schemes, ":// or "))
	}
	scheme, rest := cutScheme(text)
	login, rest, err := cutLogin(rest)
	if err != nil {
		return nil, err
	}
	user, password, _ := strings.Cut(login, ":")
	rest, query, _ := strings.Cut(rest, "?")
	address, database, _ := strings.Cut(rest, "/")
	u := &databaseURL{
		user: unescape(user), password: unescape(password), database: unescape(strings.TrimSuffix(database, "/")),
		wantsTLS: scheme == "rediss" || scheme == "valkeys",
	}
	if u.host, u.port, err = splitAddress(unescape(address)); err != nil {
		return nil, err
	}
	if err := u.readQuery(query); err != nil {
		return nil, err
	}
	if u.host == "" {
		return nil, errSocket
	}
	u.port = cmp.Or(u.port, e.DefaultPort)
	if u.schema == "public" {
		u.schema = "" // Prisma writes the default out.
	}
	return u, nil
}

// cutLogin parts "user:password" from the rest. If it took the wrong "@", a password would go to the wrong host, or
// part of one would be shown as a host. So it refuses where both readings make sense.
func cutLogin(text string) (login, rest string, err error) {
	end := strings.IndexAny(text+"/", "/?#")
	at := strings.LastIndex(text[:end], "@")
	login = text[:max(at, 0)]
	rest = text[at+1:]
	if !strings.Contains(text[end:], "@") {
		return login, rest, nil
	}
	if _, _, err := splitAddress(text[at+1 : end]); err == nil {
		if !hasAtOnlyInLogin(text[end:]) {
			return "", "", errAmbiguous
		}
		return login, rest, nil
	}
	// What stands first is no host, so it is the start of a password that has "/", "?" or "#" in it.
	if strings.Count(text[end:], "@") > 1 || !strings.Contains(text[:end], ":") {
		return "", "", errAmbiguous
	}
	at = strings.LastIndex(text, "@")
	return text[:at], text[at+1:], nil
}

// hasAtOnlyInLogin reports whether each "@" of a path and its query is in the parameter user or password.
func hasAtOnlyInLogin(text string) bool {
	path, query, _ := strings.Cut(text, "?")
	isElsewhere := func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return strings.Contains(pair, "@") && name != "user" && name != "password"
	}
	return !strings.Contains(path, "@") && !slices.ContainsFunc(strings.Split(query, "&"), isElsewhere)
}

// unescape leaves alone a text in which "%" starts no escape, since that was never escaped.
func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// splitAddress reads a host and a port, either of which may be missing.
func splitAddress(address string) (host string, port int, err error) {
	switch {
	case address == "":
		return "", 0, nil
	case strings.Contains(address, ","):
		return "", 0, errSeveralHosts
	case strings.ContainsAny(address, "/()"):
		return "", 0, errSocket
	}
	host, digits, err := net.SplitHostPort(address)
	if err != nil {
		host = address
	} else if port, err = parsePort(digits); err != nil {
		return "", 0, err
	}
	if host == "" {
		return "", port, nil
	}
	if host, err = preset.CleanHost(host); err != nil {
		return "", 0, errors.New("its host is no name or address")
	}
	return host, port, nil
}

func parsePort(digits string) (int, error) {
	port, err := strconv.ParseUint(digits, 10, 16)
	if err != nil || port == 0 {
		return 0, fmt.Errorf("its port is not a number from 1 to %d", preset.MaxPort)
	}
	return int(port), nil
}

func (u *databaseURL) readQuery(query string) error {
	// What follows a password may be more of it.
	mayBeSecret := false
	for pair := range strings.SplitSeq(query, "&") {
		if pair == "" {
			continue
		}
		written, value, _ := strings.Cut(pair, "=")
		name := strings.Map(dropSeparator, strings.ToLower(written))
		shown := "one of its parameters"
		if !mayBeSecret && parameterName().MatchString(name) {
			shown = "its parameter " + written
		}
		if err := u.readParameter(name, unescape(value)); err != nil {
			return fmt.Errorf("%s %w", shown, err)
		}
		mayBeSecret = mayBeSecret || name == "password"
	}
	return nil
}

func dropSeparator(r rune) rune {
	if r == '_' || r == '-' {
		return -1
	}
	return r
}

func (u *databaseURL) readParameter(name, value string) error {
	switch name {
	case "user", "username":
		return setOnce(&u.user, value)
	case "password":
		return setOnce(&u.password, value)
	case "dbname", "database", "db":
		return setOnce(&u.database, value)
	case "schema", "currentschema", "searchpath":
		if strings.Contains(value, ",") {
			return errors.New("names several schemas, and a preset has one")
		}
		return setOnce(&u.schema, value)
	case "host":
		host, port, err := splitAddress(value)
		if err != nil {
			return errors.New("names a socket or several hosts; give one host, such as localhost")
		}
		return cmp.Or(setOnce(&u.host, host), setOnce(&u.port, port))
	case "port":
		port, err := parsePort(value)
		if err != nil {
			return errors.New("is not one port")
		}
		return setOnce(&u.port, port)
	case "socket", "unixsocket", "socketpath":
		return errors.New("names a socket; give a host, such as localhost")
	case "sslkey", "sslidentity":
		return errors.New("asks for a client certificate, which Warden cannot show")
	case "sslmode", "ssl", "tls", "usessl", "requiressl", "channelbinding":
		u.readTLSWish(name, strings.ToLower(value))
		return nil
	case "options":
		if u.isOwnEndpoint(value) {
			return nil
		}
	}
	if !slices.Contains(harmlessParameters, name) {
		return errors.New("is one that Warden cannot apply, and may change what a statement does; " +
			"store a URL without it")
	}
	return nil
}

// isOwnEndpoint reports whether options only repeats the start of the host's name. Neon has that for clients which
// leave the name out of the TLS handshake, and Warden does not.
func (u *databaseURL) isOwnEndpoint(options string) bool {
	key, endpoint, _ := strings.Cut(options, "=")
	label, _, _ := strings.Cut(u.host, ".")
	return (key == "endpoint" || key == "project") && (label == endpoint || label == endpoint+"-pooler")
}

// readTLSWish takes any word that it does not know for a wish to have TLS.
func (u *databaseURL) readTLSWish(name, value string) {
	switch value {
	case "disable", "disabled", "false", "0":
		u.shunsTLS = u.shunsTLS || name != "channelbinding"
	case "allow", "prefer", "preferred":
	default:
		u.wantsTLS = true
	}
}

func setOnce[T comparable](field *T, value T) error {
	var unset T
	if *field != unset && value != unset && *field != value {
		return errors.New("contradicts another part of it")
	}
	*field = cmp.Or(value, *field)
	return nil
}

// differenceFrom names the first part in which the URL leads elsewhere than the preset, or returns "". If a server
// has a default account, a URL with no user means that one.
func (u *databaseURL) differenceFrom(p *Rules) string {
	differs := func(inURL, inPreset string) bool { return inURL != "" && strings.TrimSpace(inURL) != inPreset }
	switch {
	case u.host != p.Host:
		return "host"
	case u.port != p.Port:
		return "port"
	case differs(u.user, p.User), u.user == "" && !p.engine.NeedsUser && p.User != "" && p.User != "default":
		return "user"
	case differs(u.database, p.Database):
		return "database"
	case differs(u.schema, p.Schema):
		return "schema"
	default:
		return ""
	}
}
