package broker_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync/atomic"
	"testing"

	"github.com/warden/warden/broker"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/kindtest"
	"github.com/warden/warden/broker/kind/kindtest/toy"
	"github.com/warden/warden/keychain/keychaintest"
	"github.com/warden/warden/preset"
)

// scriptedKind has the toy's keys, and runs whatever a test gives it. It stands for a kind that gets things wrong.
var scriptedKind = &kind.Kind{
	Type: "scripted", Keys: toy.Kind.Keys, Tools: []kind.Tool{{Name: "scripted"}},
	Load: func(p *preset.Preset, decode func(any) error) (kind.Rules, error) {
		rules, err := toy.Kind.Load(p, decode)
		return scriptedRules{rules}, err
	},
}

type scriptedRules struct{ kind.Rules }

func (scriptedRules) Check(request kind.Request) (kind.Grant, *preset.Refusal) {
	return request.(*script), nil
}

// A script is a request and its own grant.
type script struct {
	write, asks bool
	run         func(context.Context, kind.Session) (kind.Outcome, error)
}

func (s *script) Describe() kind.Action { return s.Action() }

func (s *script) Action() kind.Action {
	if s.asks {
		return kind.Action{Read: !s.write, Approval: preset.Prompt}
	}
	return kind.Action{Read: !s.write, Approval: preset.Auto}
}

func (s *script) Run(ctx context.Context, session kind.Session) (kind.Outcome, error) {
	return s.run(ctx, session)
}

// saying returns a run whose outcome is text, and leads to next.
func saying(text string, next *kind.Step) func(context.Context, kind.Session) (kind.Outcome, error) {
	return func(context.Context, kind.Session) (kind.Outcome, error) {
		return kind.Outcome{Body: []byte(text), Next: next}, nil
	}
}

// listen returns the address of a server that takes all that it is sent.
func listen(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String()
}

// newScriptedRig returns a rig with the preset "s", and its target.
func newScriptedRig(t *testing.T, more string) (*rig, string) {
	r := newRig(t)
	target := listen(t)
	r.home.Add("s", fmt.Sprintf("type = 'scripted'\ntoy_address = '%s'\ntoy_password = 'key'\n%s", target, more))
	return r, target
}

func (r *rig) play(s *script) string {
	return r.broker.Do(r.Context(), r.client, broker.Call{Tool: "scripted", Preset: "s", Request: s}).String()
}

// try plays a read that does only what f does.
func (r *rig) try(f func(context.Context, kind.Session) error) string {
	return r.play(&script{run: func(ctx context.Context, session kind.Session) (kind.Outcome, error) {
		return kind.Outcome{Body: []byte("done")}, f(ctx, session)
	}})
}

func second[T any](_ T, err error) error { return err }

func TestASecretCanReachOnlyItsTargets(t *testing.T) {
	r, target := newScriptedRig(t, "")
	elsewhere := listen(t)
	type session = kind.Session
	for _, c := range []struct {
		want string
		run  func(context.Context, session) error
	}{
		{"^done$", func(ctx context.Context, s session) error {
			return errors.Join(second(s.Secret(ctx, "key")), second(s.Dial(ctx, target)))
		}},
		{"^done$", func(ctx context.Context, s session) error { return second(s.DialUnbound(ctx, elsewhere)) }},
		{"is not a target", func(ctx context.Context, s session) error { return second(s.Dial(ctx, elsewhere)) }},
		{"is not a target", func(ctx context.Context, s session) error {
			return second(s.Lease().Dial(ctx, elsewhere))
		}},
		{"is not a secret of", func(ctx context.Context, s session) error { return second(s.Secret(ctx, "other")) }},
		{"is not a secret of", func(_ context.Context, s session) error { return s.Lease().Renew("other", nil) }},
		{"cannot both", func(ctx context.Context, s session) error {
			return errors.Join(second(s.Secret(ctx, "key")), second(s.DialUnbound(ctx, elsewhere)))
		}},
		{"cannot both", func(ctx context.Context, s session) error {
			return errors.Join(second(s.DialUnbound(ctx, elsewhere)), second(s.Secret(ctx, "key")))
		}},
	} {
		expect(t, r.try(c.run), c.want)
	}
}

func TestEachWriteToAConnectionTakesALastLook(t *testing.T) {
	type dialer func(context.Context, string) (net.Conn, error)
	for name, dialerOf := range map[string]func(kind.Session) dialer{
		"session": func(s kind.Session) dialer { return s.Dial },
		"unbound": func(s kind.Session) dialer { return s.DialUnbound },
		"lease": func(s kind.Session) dialer {
			return func(ctx context.Context, address string) (net.Conn, error) { return s.Lease().Dial(ctx, address) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, target := newScriptedRig(t, "")
			expect(t, r.try(func(ctx context.Context, s kind.Session) error {
				conn, err := dialerOf(s)(ctx, target)
				must(t, err)
				defer conn.Close()
				must(t, second(io.WriteString(conn, "before")))
				must(t, r.home.Lock(""))
				if n, err := io.WriteString(conn, "after"); n > 0 || err == nil {
					t.Error("the write went out")
				}
				return second(io.WriteString(conn, "after"))
			}), "^warden: locked")
		})
	}
}

func TestWhatEndsARun(t *testing.T) {
	const editedByHand = "type = 'scripted'\ntoy_address = '127.0.0.1:1'\ntoy_password = 'key'\n"
	for want, end := range map[string]func(*rig){
		"preset_changed":   func(r *rig) { r.home.Set("s", "description", "changed") },
		"key_revoked":      func(r *rig) { must(r.T, r.home.RemoveKey("ci")) },
		"preset's timeout": func(*rig) {},
		"unknown_preset":   func(r *rig) { must(r.T, second(r.home.RemovePreset("s"))) },
		"preset_unconfirmed": func(r *rig) {
			must(r.T, os.WriteFile(r.home.PresetPath("s"), []byte(editedByHand), 0o600))
		},
		"secret_unavailable": func(r *rig) {
			must(r.T, second(r.home.RemoveSecret(home.SecretChange{SecretID: home.SecretID{Name: "key"}})))
		},
	} {
		t.Run(want, func(t *testing.T) {
			timeout := ""
			if want == "preset's timeout" {
				timeout = "timeout = 1"
			}
			r, _ := newScriptedRig(t, timeout)
			key, err := r.home.AddKey(home.Key{Name: "ci", AllPresets: true})
			must(t, err)
			r.client.KeyHash = home.HashToken(key)
			expect(t, r.play(&script{write: true, run: func(ctx context.Context, _ kind.Session) (kind.Outcome, error) {
				end(r)
				<-ctx.Done()
				return kind.Outcome{}, ctx.Err()
			}}), want)
		})
	}
}

func TestAReadThatAnEditOvertakesStartsAgain(t *testing.T) {
	r, _ := newScriptedRig(t, "")
	edited := false
	expect(t, r.try(func(ctx context.Context, s kind.Session) error {
		if !edited {
			edited = true
			r.home.Set("s", "description", "changed")
		}
		return second(s.Secret(ctx, "key"))
	}), "^done$")
	expect(t, r.logged("scripted"), "^auto preset_changed, auto$")
}

func TestAStepThatFollowsGetsNoMoreThanItWasGiven(t *testing.T) {
	for name, c := range map[string]struct {
		firstAsks, continues bool
		next                 script
		want, logged         string
	}{
		"a read":             {next: script{}, want: "^next$", logged: "^auto, auto$"},
		"a write":            {next: script{write: true}, want: "^first$", logged: "^auto, refused not_followed$"},
		"one that would ask": {firstAsks: true, next: script{asks: true}, want: "^first$", logged: "refused not_f"},
		"a retry": {
			firstAsks: true, continues: true, next: script{asks: true}, want: "^next$", logged: "^approved, approved$",
		},
		"a retry of what nobody approved": {
			continues: true, next: script{asks: true}, want: "not_followed", logged: "^auto, refused not_followed$",
		},
		"a retry that writes": {
			firstAsks: true, continues: true, next: script{write: true}, want: "not_followed", logged: "refused not_f",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, _ := newScriptedRig(t, "")
			c.next.run = saying("next", nil)
			step := &kind.Step{Request: &c.next, Continues: c.continues}
			first := &script{asks: c.firstAsks, run: saying("first", step)}
			expect(t, r.play(first), c.want)
			expect(t, r.logged("scripted"), c.logged)
		})
	}
}

func TestStepsAreCountedAndHaveAnEnd(t *testing.T) {
	r, _ := newScriptedRig(t, "rate_limit = 8")
	loop := &script{}
	loop.run = saying("again", &kind.Step{Request: loop, Continues: true})
	expect(t, r.play(loop), "^again$")
	expect(t, r.play(loop), "rate_limited")
	expect(t, r.logged("scripted"), "^(auto, ){8}refused rate_limited$")
}

func TestEveryTextOfEveryStepIsScrubbed(t *testing.T) {
	const derived = "a-token-that-was-derived"
	const both = kindtest.Secret + " " + derived
	withNote := func([]byte) kind.View { return kind.View{Note: both} }
	for name, echo := range map[string]struct {
		outcome kind.Outcome
		err     error
	}{
		"head":    {outcome: kind.Outcome{Head: both}},
		"body":    {outcome: kind.Outcome{Body: []byte(both)}},
		"note":    {outcome: kind.Outcome{Shape: withNote}},
		"error":   {err: errors.New(both)},
		"refusal": {err: preset.TooLarge.Refuse("%s", preset.Loggable(both))},
	} {
		t.Run(name, func(t *testing.T) {
			r, _ := newScriptedRig(t, "")
			next := &script{run: func(context.Context, kind.Session) (kind.Outcome, error) {
				return echo.outcome, echo.err
			}}
			expect(t, r.play(&script{run: func(ctx context.Context, s kind.Session) (kind.Outcome, error) {
				s.Learn(derived)
				return kind.Outcome{Next: &kind.Step{Request: next}}, second(s.Secret(ctx, "key"))
			}}), `\[redacted\] \[redacted\]`)
			expect(t, r.lastRow("scripted").Error, `^$|^: …$|^\[redacted\] \[redacted\]$`)
		})
	}
}

type closeCounter struct{ closed *atomic.Int32 }

func (c closeCounter) Close() error {
	c.closed.Add(1)
	return nil
}

func TestWhatAKindKeepsLastsUntilItsPresetChanges(t *testing.T) {
	r, _ := newScriptedRig(t, "")
	var opened, closed atomic.Int32
	keep := func(_ context.Context, s kind.Session) error {
		s.Lease().Keep(func() io.Closer {
			opened.Add(1)
			return closeCounter{&closed}
		})
		return nil
	}
	r.try(keep)
	r.home.Add("unrelated", "base_url = 'https://never.invalid'")
	r.try(keep)
	if opened.Load() != 1 || closed.Load() != 0 {
		t.Fatal(opened.Load(), closed.Load())
	}
	r.home.Set("s", "description", "changed")
	r.try(keep)
	keychaintest.Eventually(t, "the old state to be closed", func() bool {
		return opened.Load() == 2 && closed.Load() == 1
	})
}

func TestAnOutcomeThatCannotBeLoggedIsStillTold(t *testing.T) {
	r, _ := newScriptedRig(t, "")
	expect(t, r.try(func(context.Context, kind.Session) error {
		r.home.SpoilLog()
		return nil
	}), "^done\n.*could not be logged")
}
