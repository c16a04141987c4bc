package door

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/db"
	"github.com/warden/warden/preset"
)

const (
	// partingTime is how long the server has to hang up by itself, once the program has left.
	partingTime = 250 * time.Millisecond
	// refusalTime is how long a program has to take a refusal.
	refusalTime = 500 * time.Millisecond
)

// The SQLSTATE of a refusal.
const (
	stateRejected = "08004"
	stateShutdown = "57P01"
)

var errProgramLeft = errors.New("the program has left")

// A visit is one program's connection, from its start-up packet on.
type visit struct {
	door    *door
	program *peekConn
	asked   startup
	place   place

	// spoke is closed once the program has sent more than its start-up packet, or has left.
	spoke chan struct{}
	// state is the SQLSTATE for a refusal, if not the usual one.
	state string
	// toProgram is nil until the session has begun.
	toProgram *messageCopier
}

// run puts the request through the pipeline. It stops waiting for a person if the program leaves.
func (v *visit) run(ctx context.Context, request *db.SessionRequest) *preset.Refusal {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	v.spoke = make(chan struct{})
	go func() {
		defer close(v.spoke)
		if _, err := v.program.reader.Peek(1); err != nil {
			cancel(errProgramLeft)
		}
	}()
	return v.door.pipeline.Do(ctx, v.place.preset, request)
}

// refuse ends the visit with an error in PostgreSQL's own form, unless that would land within another message.
func (v *visit) refuse(refusal *preset.Refusal) {
	if v.toProgram != nil && v.toProgram.isTorn {
		return
	}
	failure := pgproto3.ErrorResponse{
		Severity: "FATAL", SeverityUnlocalized: "FATAL", Code: cmp.Or(v.state, stateRejected),
		Message: "warden: " + refusal.Error(),
	}
	message, _ := failure.Encode(nil) // It fails only at a gigabyte.
	_ = v.program.SetWriteDeadline(time.Now().Add(refusalTime))
	_, _ = v.program.Write(message) // The program may have left.
}

// relay is db.SessionRequest's Relay.
func (v *visit) relay(ctx context.Context, session kind.Session, login db.Login) (kind.Outcome, error) {
	backend, err := v.logIn(ctx, login)
	if err != nil {
		return kind.Outcome{}, err
	}
	defer backend.Close()
	key, revoke := v.door.cancels.issue(backend)
	defer revoke()
	greeting, err := v.greeting(backend, key)
	if err != nil {
		return kind.Outcome{}, err
	}
	v.state = stateShutdown
	v.toProgram = &messageCopier{session: session, to: v.program}
	err = v.passOn(ctx, backend, greeting)
	return kind.Outcome{Streamed: v.toProgram.written, Redactions: v.toProgram.redactions}, err
}

func (v *visit) logIn(ctx context.Context, login db.Login) (*Backend, error) {
	ctx, cancel := context.WithTimeout(ctx, v.place.loginTime)
	defer cancel()
	backend, err := v.door.connect(ctx, login, v.asked.settings)
	// A driver decides by the server's own code whether to try again. The text can quote a setting, so is not logged.
	if answer, isAnswer := errors.AsType[*db.ServerError](err); isAnswer {
		v.state = stateOf(answer)
		return nil, preset.UpstreamFailed.Refuse("the server refused the login (%s): %s",
			preset.Loggable(v.state), answer.Message)
	}
	return backend, err
}

func stateOf(answer *db.ServerError) string {
	if len(answer.Code) != len(stateRejected) {
		return stateRejected
	}
	return answer.Code
}

// greeting returns what a server says to a program that it lets in with no password.
func (v *visit) greeting(backend *Backend, key []byte) (encoded []byte, err error) {
	var messages []pgproto3.BackendMessage
	if v.asked.isNewer {
		messages = append(messages,
			&pgproto3.NegotiateProtocolVersion{NewestMinorProtocol: version3, UnrecognizedOptions: v.asked.extensions})
	}
	messages = append(messages, &pgproto3.AuthenticationOk{})
	for name, value := range backend.Parameters {
		messages = append(messages, &pgproto3.ParameterStatus{Name: name, Value: value})
	}
	messages = append(messages,
		&pgproto3.BackendKeyData{ProcessID: backend.ProcessID, SecretKey: key}, &pgproto3.ReadyForQuery{TxStatus: 'I'})
	for _, message := range messages {
		if encoded, err = message.Encode(encoded); err != nil {
			return nil, err
		}
	}
	return encoded, nil
}

// passOn copies in both directions until one side has gone, or ctx ends. It leaves no statement running.
func (v *visit) passOn(ctx context.Context, backend *Backend, greeting []byte) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	replied := make(chan struct{})
	go func() {
		defer close(replied)
		end(v.toProgram.copyAll(greeting, backend))
	}()
	forwarded := make(chan struct{})
	go func() {
		defer close(forwarded)
		<-v.spoke
		_, err := io.Copy(struct{ io.Writer }{backend}, v.program)
		if refusal, isRefusal := errors.AsType[*preset.Refusal](err); isRefusal {
			end(refusal)
			return
		}
		// The server may yet carry out what the program sent last, or say why it has hung up.
		select {
		case <-ctx.Done():
		case <-time.After(partingTime):
			end(errProgramLeft)
		}
	}()

	<-ctx.Done()
	_ = v.program.SetDeadline(time.Now())
	_ = backend.Close() // There is nothing left to send.
	<-replied
	<-forwarded
	cause := context.Cause(ctx)
	if !errors.Is(cause, errServerLeft) {
		backend.Cancel()
	}
	if refusal, isRefusal := errors.AsType[*preset.Refusal](cause); isRefusal {
		return refusal
	}
	if errors.Is(cause, errServerLeft) || errors.Is(cause, errProgramLeft) || errors.Is(cause, context.Canceled) {
		return nil
	}
	return cause
}
