package mysql

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"

	gomysql "github.com/go-sql-driver/mysql"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/db"
)

// The numbers of the server's errors and warnings that matter here.
const (
	errorShutdown      = 1053
	warningNotUndone   = "1196"
	errorNotPreparable = 1295
	errorKilled        = 1927
)

// driverConn is what is used of the driver's connection.
type driverConn interface {
	driver.Conn
	driver.ExecerContext
	driver.QueryerContext
	driver.Validator
}

// A link is one login. Closing raw is what interrupts it, so the driver is given no context but for the login.
type link struct {
	driver driverConn
	wire   *wire
	raw    kind.KeptConn
}

func logIn(ctx context.Context, login db.Login) (*link, error) {
	l := &link{}
	config := gomysql.NewConfig()
	config.User = login.User
	config.Passwd = login.Password
	config.DBName = login.Database
	config.Logger = &gomysql.NopLogger{}
	if login.TLS != nil {
		// The wire has TLS, unknown to the driver. These tell the driver that nobody can listen in.
		config.Net = "unix"
		config.AllowCleartextPasswords = true
	}
	config.DialFunc = func(ctx context.Context, _, _ string) (net.Conn, error) {
		raw, err := login.Dial(ctx)
		if err != nil {
			return nil, err
		}
		l.raw = raw
		l.wire = newWire(ctx, raw, login.TLS)
		return l.wire, nil
	}
	if err := config.Apply(gomysql.TinyInt1IsBool(false)); err != nil {
		return nil, err
	}
	connector, err := gomysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	opened, err := connector.Connect(ctx)
	if answer, isAnswer := errors.AsType[*gomysql.MySQLError](err); isAnswer {
		return nil, serverError(answer)
	}
	if err != nil {
		if l.wire != nil {
			err = cmp.Or(l.wire.err, err)
		}
		return nil, cmp.Or(context.Cause(ctx), fmt.Errorf("cannot log in: %w", err))
	}
	l.driver, _ = opened.(driverConn)
	return l, nil
}

func serverError(answer *gomysql.MySQLError) *db.ServerError {
	return &db.ServerError{Code: strconv.Itoa(int(answer.Number)), Message: answer.Message}
}

// explain turns an error of the driver's into a *db.ServerError, or else into one that quotes nothing.
func (l *link) explain(err error) error {
	answer, isAnswer := errors.AsType[*gomysql.MySQLError](err)
	switch {
	case err == nil:
		return nil
	case isAnswer && (answer.Number == errorShutdown || answer.Number == errorKilled || !l.driver.IsValid()):
		return l.wire.note(fmt.Errorf("the server ended the connection with error %d", answer.Number))
	case isAnswer:
		return serverError(answer)
	case l.wire.err != nil:
		return fmt.Errorf("the connection broke: %w", l.wire.err)
	default:
		return l.wire.note(errors.New("the server's reply cannot be read"))
	}
}

// isSound reports whether another command can be sent.
func (l *link) isSound() bool { return l.wire.err == nil && l.driver.IsValid() }

// exec runs a statement of Warden's own.
func (l *link) exec(text string) error {
	_, err := l.driver.ExecContext(context.Background(), text, nil)
	return l.explain(err)
}

// fetch runs a query of Warden's own that has few rows, and returns them as text.
func (l *link) fetch(text string) ([][]string, error) {
	rows, err := l.driver.QueryContext(context.Background(), text, nil)
	if err != nil {
		return nil, l.explain(err)
	}
	var all [][]string
	err = l.eachRow(rows, func(row []driver.Value) error {
		all = append(all, asText(row))
		return nil
	})
	return all, err
}

// eachRow gives take each row of one result. If take fails, the rest is left unread, and the link is of no more use.
func (l *link) eachRow(rows driver.Rows, take func([]driver.Value) error) error {
	row := make([]driver.Value, len(rows.Columns()))
	for len(row) > 0 {
		err := rows.Next(row)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return l.explain(err)
		}
		if err := take(row); err != nil {
			return l.wire.note(err)
		}
	}
	return nil
}

// asText gives "" for NULL.
func asText(row []driver.Value) []string {
	texts := make([]string, len(row))
	for i, value := range row {
		if bytes, isBytes := value.([]byte); isBytes {
			texts[i] = string(bytes)
		} else if value != nil {
			texts[i] = fmt.Sprint(value)
		}
	}
	return texts
}
