package db

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/warden/warden/broker/internal/scrub"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

const loginTime = 10 * time.Second

// A visit is the set-up's look at the server of one environment.
type visit struct {
	*Rules
	draft    kind.Draft
	env      string
	password string
	// accepted are the fingerprints that the person has given.
	accepted []string
	// mustLogIn is set for `preset trust`, which can do nothing without the server.
	mustLogIn bool
}

// An attempt is what came of one login.
type attempt struct {
	err       error
	privilege string
	// hasMachineRights is looked into only for a preset that allows sessions.
	hasMachineRights bool
	// answered is set if the server took the connection, and did not let the time run out.
	answered bool
	// shown is nil unless a handshake got as far as the certificate. distrust says why it was not accepted.
	shown    *x509.Certificate
	distrust error
}

func (e *Engine) visitEach(ctx context.Context, draft kind.Draft, mustLogIn bool) error {
	d, err := e.readDraft(draft)
	if err != nil {
		return err
	}
	var accepted []string
	for _, text := range preset.SplitList(draft.Option(fingerprintOption)) {
		fingerprint, err := cleanFingerprint(text)
		if err != nil {
			return preset.AtKey(fingerprintOption, err)
		}
		if fingerprint != "" {
			accepted = append(accepted, fingerprint)
		}
	}
	for _, env := range d.envs(draft) {
		v := &visit{draft: draft, env: env, accepted: accepted, mustLogIn: mustLogIn}
		if v.Rules, err = e.rulesIn(draft, env); err == nil {
			err = v.run(ctx)
		}
		if err != nil && env != "" {
			return fmt.Errorf("in environment %s: %s", env, err.Error()) // No flag of the key's name is at fault.
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (v *visit) run(ctx context.Context) error {
	if v.secretName() != "" && v.draft.Lacks(v.secretName()) {
		return v.goOnWithout(fmt.Errorf("there is no secret %s yet", v.secretName()))
	}
	if err := v.readPassword(); err != nil {
		return err
	}
	// One fingerprint for one server is a pin, even if the server has no need of it or cannot be reached.
	if len(v.accepted) == 1 && v.env == "" && v.accepted[0] != v.Certificate && !v.mustLogIn {
		if err := v.set("certificate", v.accepted[0]); err != nil {
			return err
		}
	}
	a := v.logIn(ctx)
	if a.distrust != nil || a.err != nil && a.answered && a.shown == nil && v.TLS != tlsOff {
		if err := v.settleTLS(a); err != nil {
			return err
		}
		a = v.logIn(ctx)
	}
	if a.err != nil {
		return v.goOnWithout(a.err)
	}
	if err := v.recordMachineRights(a.hasMachineRights); err != nil {
		return err
	}
	return v.recordPrivilege(a.privilege)
}

func (v *visit) readPassword() error {
	if v.secretName() == "" {
		return nil
	}
	value, err := v.draft.SecretIn(v.env, v.secretName(), v.Targets()[0])
	if err != nil {
		return err
	}
	if v.password, err = v.passwordIn(value); err != nil {
		return fmt.Errorf("secret %s cannot be used: %w", v.secretName(), err)
	}
	if v.password != "" && v.isCommonWord(v.password) && !v.mustLogIn {
		v.draft.Say("The password" + inEnv(v.env) + " is short or a common word, so it is masked only within a URL.")
	}
	return nil
}

// set changes a key for the visit's environment, and loads the result.
func (v *visit) set(key string, value any) (err error) {
	if err := v.engine.setIn(v.draft, v.env, key, value); err != nil {
		return err
	}
	v.Rules, err = v.engine.rulesIn(v.draft, v.env)
	return err
}

func (v *visit) goOnWithout(cause error) error {
	if v.mustLogIn {
		return fmt.Errorf("the login to %s failed: %w", v.place(), cause)
	}
	v.draft.Say(fmt.Sprintf("Warden could not log in to %s: %v.", v.place(), cause),
		"That does not stop the set-up. Once it is mended, check the server with `warden preset trust NAME`.")
	return nil
}

// unguardedConn is a connection that no lock can end, so an order to stop needs no leave.
type unguardedConn struct{ net.Conn }

func (c unguardedConn) Abort(stop func()) {
	_ = c.SetDeadline(time.Now().Add(time.Second)) // It is closed either way.
	stop()
	_ = c.Close() // The engine may have closed it already.
}

func (v *visit) logIn(ctx context.Context) (a attempt) {
	ctx, cancel := context.WithTimeout(ctx, loginTime)
	defer cancel()
	trusted, err := v.draft.TLSConfig()
	if err != nil {
		return attempt{err: err}
	}
	login := v.publicLogin()
	login.Password = v.password
	login.Dial = func(ctx context.Context) (kind.KeptConn, error) {
		conn, err := v.draft.Dial(ctx, v.address())
		if err != nil {
			return nil, err
		}
		a.answered = true
		return unguardedConn{conn}, nil
	}
	if login.TLS = v.secure(trusted); login.TLS != nil {
		witness(login.TLS, func(shown *x509.Certificate, distrust error) {
			a.shown = shown
			a.distrust = distrust
		})
	}
	conn, err := v.engine.Connect(ctx, login)
	if err == nil {
		a.privilege, err = conn.Privilege(ctx)
		_ = conn.Close() // Nothing is under way on it.
	}
	if err == nil && a.privilege != "" && v.AllowSessions {
		a.hasMachineRights, err = v.engine.HasMachineRights(ctx, login)
	}
	if err != nil {
		text, _ := scrub.New(v.maskedForms(v.password)...).String(err.Error())
		a.err = errors.New(text)
	}
	a.answered = a.answered && ctx.Err() == nil
	return a
}

// settleTLS lets the person accept a certificate that Warden cannot verify, or a server that has none.
func (v *visit) settleTLS(a attempt) error {
	if a.shown == nil {
		v.draft.Say(fmt.Sprintf("%s did not take up TLS: %v.", v.address(), a.err))
		const question = "Go without, so that the network can read the password and the data?"
		if v.Certificate != "" || !v.draft.Confirm(question) {
			return errors.New("the server offers no TLS; to go without, give `--tls off` or `--env-tls ENV=off`")
		}
		return v.set("tls", tlsOff)
	}
	fingerprint := fingerprintOf(a.shown)
	if v.Certificate == "" {
		v.draft.Say(fmt.Sprintf("The certificate of %s cannot be verified: %v.", v.address(), a.distrust),
			"If you have the file of its authority, `warden config set ca_file FILE` outlasts a renewal.")
	} else {
		v.draft.Say(fmt.Sprintf("%s shows another certificate. Unless you know why, it may be another machine.",
			v.address()), "  expected:  "+v.Certificate)
	}
	v.draft.Say("  now shown: "+fingerprint,
		fmt.Sprintf("  it is for %q, from %q, until %s", a.shown.Subject, a.shown.Issuer,
			a.shown.NotAfter.Format(time.DateOnly)))
	switch {
	case slices.Contains(v.accepted, fingerprint):
	case len(v.accepted) > 0:
		return tomlfile.Errorf(fingerprintOption, "is not that of %s, which may be another machine", v.address())
	case !v.draft.Confirm("Accept this certificate, and no other?"):
		return errors.New("the certificate was not accepted; if it is the server's, give it with --fingerprint")
	}
	return v.set("certificate", fingerprint)
}

func (v *visit) recordMachineRights(found bool) error {
	if v.MachineRights == found {
		return nil
	}
	return v.set("machine_rights", found)
}

func (v *visit) recordPrivilege(privilege string) error {
	isPrivileged := privilege != ""
	if isPrivileged {
		v.draft.Say(
			fmt.Sprintf("Logged in to %s. The account is privileged: %s.", v.place(), privilege),
			"The server cannot hold it to reading, so each free-form statement asks you, whatever the approval.",
			"db_schema and named reads (`warden preset add-query`) need not ask.")
		if v.MachineRights {
			v.draft.Say("Programs get no session, since that would be a shell on the server. " +
				"A role that only owns the database gets one.")
		}
		newPassword := "'" + rand.Text() + "'"
		v.draft.Say(strings.Split(v.readOnlyAdvice(newPassword), "\n")...)
		v.draft.Say("Then add a preset for that account. This asks for its URL:",
			"  warden preset add reader --from-url READER_URL")
	} else {
		v.draft.Say(fmt.Sprintf("Logged in to %s. The account is not privileged, so a read cannot write.", v.place()))
	}
	if v.Privileged != nil && *v.Privileged == isPrivileged {
		return nil
	}
	return v.set("privileged", isPrivileged)
}
