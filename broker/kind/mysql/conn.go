package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/warden/warden/broker/kind/db"
)

const (
	// maxAge is how long a conn takes new runs. Its standby is silent all that time, and routers forget such a one.
	maxAge = 4 * time.Minute
	// timeLimitMargin lets Warden's own time-out come before the server's.
	timeLimitMargin = 2 * time.Second
)

// plainSettings undoes a server's odd defaults. In some character sets a quote can be half of a character, which check
// would not see, and a limit on rows would cut a result, or the list of grants, without a word.
const plainSettings = "SET NAMES utf8mb4, autocommit = 1, sql_select_limit = 18446744073709551615"

var errNotANumber = errors.New("the server did not answer with a number")

// A conn implements db.Conn.
type conn struct {
	*link
	// standby is a second login, which only ever stops the first. The server reads nothing from a connection while it
	// runs a statement, and after a lock it is too late to log in. It is nil if the server allows no second one.
	standby *link
	id      uint64

	// variables are some of the server's, from the time of the login.
	variables map[string]string
	timeout   time.Duration
	openedAt  time.Time

	// privilege, once found, stays: a session keeps a right that is revoked after its login.
	privilege string
	isClean   bool
	stopOnce  sync.Once
}

func connect(ctx context.Context, login db.Login) (db.Conn, error) {
	first, err := logIn(ctx, login)
	if err != nil {
		return nil, err
	}
	c := &conn{link: first, timeout: login.Timeout, openedAt: time.Now()}
	defer context.AfterFunc(ctx, func() { _ = first.raw.Close() })()
	if err := c.learnServer(); err != nil {
		_ = c.Close() // The first error is what to report.
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	c.standby = c.openStandby(ctx, login)
	return c, nil
}

func (c *conn) learnServer() (err error) {
	if c.variables, err = c.fetchVariables(); err != nil {
		return err
	}
	id, err := c.fetchNumber("SELECT CONNECTION_ID()")
	if err != nil {
		return err
	}
	c.id = uint64(id) //nolint:gosec // It is not negative.
	// A session keeps the rights of its login, so they must be seen before one can be revoked.
	if err := c.findPrivilege(); err != nil {
		return err
	}
	// The first run then finds the session as every later one does.
	if err := c.wire.reset(); !errors.Is(err, errNoReset) {
		return err
	}
	return nil
}

func (l *link) fetchVariables() (map[string]string, error) {
	if err := l.exec(plainSettings); err != nil {
		return nil, err
	}
	rows, err := l.fetch("SHOW VARIABLES WHERE Variable_name IN ('hostname', 'port', 'server_id', 'server_uuid', " +
		"'time_zone', 'system_time_zone', 'transaction_read_only', 'max_statement_time', 'max_execution_time')")
	variables := map[string]string{}
	for _, row := range rows {
		variables[row[0]] = row[len(row)-1]
	}
	return variables, err
}

func (l *link) fetchNumber(text string) (int64, error) {
	rows, err := l.fetch(text)
	if err != nil {
		return 0, err
	}
	if len(rows) == 1 {
		if number, err := strconv.ParseInt(rows[0][0], 10, 64); err == nil {
			return number, nil
		}
	}
	return 0, errNotANumber
}

// openStandby returns nil on any failure, since the server's own time limit still holds.
func (c *conn) openStandby(ctx context.Context, login db.Login) *link {
	standby, err := logIn(ctx, login)
	if err != nil {
		return nil
	}
	defer context.AfterFunc(ctx, func() { _ = standby.raw.Close() })()
	variables, err := standby.fetchVariables()
	// Behind a load balancer it may have reached another server, where the id is someone else's.
	if err == nil && maps.Equal(variables, c.variables) && standby.exec("SET wait_timeout = 86400") == nil {
		return standby
	}
	_ = standby.driver.Close() // It is not needed.
	return nil
}

// stop hangs up, and ends on the server whatever is under way. It may be called during a run.
func (c *conn) stop() {
	c.stopOnce.Do(func() {
		_ = c.raw.Close() // It may be closed already.
		if c.standby != nil {
			c.standby.raw.Abort(func() {
				_ = c.standby.exec(fmt.Sprintf("KILL %d", c.id)) // It fails if the session has ended by itself.
				_ = c.standby.driver.Close()
			})
		}
	})
}

func (c *conn) Close() error {
	if c.standby != nil {
		_ = c.standby.driver.Close() // Nothing is under way on it.
	}
	return c.driver.Close()
}

func (c *conn) Reusable() bool { return c.isClean }

// use runs work in a session that is set up for it, and then resets the session or ends it.
func (c *conn) use(ctx context.Context, write bool, work func() error) error {
	c.isClean = false
	if time.Since(c.openedAt) > maxAge {
		return db.ErrStale
	}
	keep := context.AfterFunc(ctx, c.stop)
	err := c.setUp(write)
	if err == nil {
		err = work()
	}
	wasReset := c.isSound() && c.wire.reset() == nil
	c.isClean = keep() && wasReset
	if !c.isClean {
		c.stop()
	}
	if err != nil && !db.IsRefusal(err) {
		return cmp.Or(context.Cause(ctx), err)
	}
	return err
}

// setUp sends nothing of the run's statement, so a connection that fails here is only stale.
func (c *conn) setUp(write bool) error {
	err := c.exec(c.settings(write))
	if err == nil && !write {
		err = c.exec("START TRANSACTION READ ONLY")
	}
	if err != nil && !db.IsRefusal(err) && !db.IsServerError(err) {
		return db.ErrStale
	}
	return err
}

// settings leaves sql_mode and the time zone as the server has them, so a statement means what it does in the app.
func (c *conn) settings(write bool) string {
	settings := []string{plainSettings}
	if zone := c.variables["time_zone"]; zone != "" {
		settings = append(settings, fmt.Sprintf("time_zone = _utf8mb4 x'%x'", zone))
	}
	if _, hasNewName := c.variables["transaction_read_only"]; !write && hasNewName {
		settings = append(settings, "SESSION transaction_read_only = 1")
	} else if !write {
		settings = append(settings, "SESSION tx_read_only = 1")
	}
	limit := c.timeout + timeLimitMargin
	if c.mayLimit("max_statement_time", limit.Seconds()) {
		settings = append(settings, fmt.Sprintf("max_statement_time = %.3f", limit.Seconds()))
	}
	if c.mayLimit("max_execution_time", float64(limit.Milliseconds())) {
		settings = append(settings, fmt.Sprintf("max_execution_time = %d", limit.Milliseconds()))
	}
	return strings.Join(settings, ", ")
}

// mayLimit reports whether the server has a time limit of that name, and has not itself set it lower.
func (c *conn) mayLimit(name string, limit float64) bool {
	own, err := strconv.ParseFloat(c.variables[name], 64)
	return err == nil && (own == 0 || own > limit)
}

// zone names the time zone in which the server shows a TIMESTAMP.
func (c *conn) zone() string {
	zone := c.variables["time_zone"]
	system := c.variables["system_time_zone"]
	switch {
	case zone != "SYSTEM":
		return zone
	case system == "UTC":
		return system
	default:
		return "the server's local time, now " + system
	}
}
