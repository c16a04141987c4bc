package redis

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strings"

	"github.com/warden/warden/broker/kind/db"
)

// A conn implements db.Conn.
type conn struct {
	*reader
	// socket is beneath any TLS, so closing it never waits.
	socket net.Conn
	out    io.Writer
	// wasUsed is set once a run has had the connection, which may have died since.
	wasUsed  bool
	isSpoilt bool
}

func connect(ctx context.Context, login db.Login) (db.Conn, error) {
	socket, err := login.Dial(ctx)
	if err != nil {
		return nil, err
	}
	var stream net.Conn = socket
	if login.TLS != nil {
		stream = tls.Client(socket, login.TLS) // Its first write waits for the handshake.
	}
	c := &conn{reader: newReader(stream), socket: socket, out: stream}
	if err := c.during(ctx, func() error { return c.logIn(login) }); err != nil {
		_ = c.Close() // The login's error is what to report.
		return nil, err
	}
	return c, nil
}

func (c *conn) logIn(login db.Login) error {
	var steps [][]string
	switch {
	case login.User != "":
		steps = append(steps, []string{"AUTH", login.User, login.Password})
	case login.Password != "":
		steps = append(steps, []string{"AUTH", login.Password})
	}
	if login.Database != "" && login.Database != "0" {
		steps = append(steps, []string{"SELECT", login.Database})
	}
	for _, words := range steps {
		if _, err := c.ask(typeStatus, words...); err != nil {
			return withoutArguments(err)
		}
	}
	return nil
}

// withoutArguments cuts a server's error where it begins to quote the command. A server that has no AUTH quotes the
// start of the password, which no mask would find.
func withoutArguments(err error) error {
	if answer, isAnswer := errors.AsType[*db.ServerError](err); isAnswer {
		answer.Message, _, _ = strings.Cut(answer.Message, ", with args")
	}
	return err
}

// during hangs up if ctx ends before work does. That is all that can stop a command: the server drops one that is
// waiting and the rest of a reply, and never interrupts one that is running.
func (c *conn) during(ctx context.Context, work func() error) error {
	stop := context.AfterFunc(ctx, func() { _ = c.Close() }) // The work fails, and says so.
	err := work()
	c.isSpoilt = c.isSpoilt || !stop()
	return err
}

// use is during for one run's work. It first makes sure that a kept connection is alive, so that nothing of the run
// is sent on a dead one.
func (c *conn) use(ctx context.Context, work func() error) error {
	err := c.during(ctx, func() error {
		if c.wasUsed {
			if err := c.ping(ctx); err != nil {
				return err
			}
		}
		c.wasUsed = true
		return work()
	})
	if errors.Is(err, db.ErrFull) {
		return nil
	}
	if err != nil && !db.IsServerError(err) {
		c.isSpoilt = true
	}
	return err
}

func (c *conn) ping(ctx context.Context) error {
	_, err := c.ask(typeStatus, "PING")
	switch {
	case err == nil || db.IsServerError(err): // An account that may not PING has still been answered.
		return nil
	case db.IsRefusal(err) || ctx.Err() != nil:
		return err
	default:
		return db.ErrStale
	}
}

// send writes commands, whose replies the caller must read.
func (c *conn) send(commands ...[]string) error {
	var message []byte
	for _, words := range commands {
		message = appendCommand(message, words...)
	}
	c.pending += int64(len(commands))
	_, err := c.out.Write(message)
	return err
}

// ask sends one command, and reads the header of its reply.
func (c *conn) ask(sort byte, words ...string) (header, error) {
	if err := c.send(words); err != nil {
		return header{}, err
	}
	return c.expect(sort)
}

// Run implements db.Conn.
func (c *conn) Run(ctx context.Context, statement db.Statement, result *db.Result, commit func() error) error {
	command, refusal := parse(statement)
	if refusal != nil {
		return refusal
	}
	return c.use(ctx, func() error {
		if command.verb == "KEYS" && len(command.words) == 2 {
			return c.listKeys(command.words[1], result)
		}
		if command.class == write {
			if err := commit(); err != nil {
				return err
			}
		}
		if err := c.send(command.words); err != nil {
			return err
		}
		err := c.copyReply(command.columns(), result)
		if errors.Is(err, db.ErrFull) && command.class == read {
			result.Note = "read it in parts, by a range, such as GETRANGE's, or by a scan"
		}
		return err
	})
}

// Privilege implements db.Conn. No account can make a command in the table of reads do more than read. A login with no
// password has sent nothing so far, so this finds out whether the server takes it.
func (c *conn) Privilege(ctx context.Context) (string, error) {
	err := c.during(ctx, func() error {
		_, err := c.ask(typeStatus, "PING")
		return err
	})
	answer, isAnswer := errors.AsType[*db.ServerError](err)
	switch {
	case isAnswer && answer.Code == "NOPERM":
		return "", nil // The account is logged in, and only may not PING.
	case isAnswer && answer.Code == "NOAUTH":
		return "", errors.New("the server needs a password, and the preset has none")
	default:
		return "", err
	}
}

// Reusable implements db.Conn. No command that is admitted changes the connection's state.
func (c *conn) Reusable() bool { return !c.isSpoilt && c.pending == 0 && c.in.Buffered() == 0 }

// Close implements db.Conn.
func (c *conn) Close() error { return c.socket.Close() }
