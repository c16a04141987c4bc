// Package toy is the least that a kind can be. It is only in tests, where it proves that a kind is one folder and one
// line of registration, and it is the example that docs/architecture.md points to.
//
// Its protocol is one request a connection. The client sends the lines PASSWORD, "get" or "put", and NAME. The server
// sends the line "ok" or "error", and then text until it hangs up.
package toy

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// ToolName is the kind's one tool.
const ToolName = "toy_note"

const maxReplyBytes = 1 << 20

// Kind is the type "toy".
var Kind = &kind.Kind{
	Type: "toy",
	Keys: []preset.Key{
		{Name: "toy_address", Role: preset.Address, Help: "the server", EnvHelp: "another server, as `env=address`"},
		{Name: "toy_password", Type: preset.SecretName, Help: "send this `secret` as the password"},
		{Name: "toy_notes", Type: preset.List, Role: preset.AllowList, Help: "the notes that may be used"},
	},
	Tools: []kind.Tool{{
		Name: ToolName, Description: "Get or put a note.", Parse: parse,
		Arguments: []kind.Argument{
			kind.NewArgument("note", "string", "Its name").Require(),
			kind.NewArgument("put", "boolean", ""),
		},
	}},
	Load: load,
}

// rules is the kind's spec too, since it needs no compiling.
type rules struct {
	Address  string   `toml:"toy_address" json:"toy_address"`
	Password string   `toml:"toy_password" json:"toy_password"`
	Notes    []string `toml:"toy_notes" json:"toy_notes"`

	approval preset.Approval
}

var noteName = regexp.MustCompile(`^\w+$`)

func load(shared *preset.Preset, decode func(into any) error) (kind.Rules, error) {
	r := &rules{approval: shared.Approval}
	if err := decode(r); err != nil {
		return nil, err
	}
	r.Address = cmp.Or(shared.Override["toy_address"], r.Address)
	if _, _, err := net.SplitHostPort(r.Address); err != nil {
		return nil, preset.AtKey("toy_address", errors.New("must be a host and a port"))
	}
	if slices.ContainsFunc(r.Notes, func(name string) bool { return !noteName.MatchString(name) }) {
		return nil, preset.AtKey("toy_notes", errors.New("a note's name is one word"))
	}
	return r, preset.AtKey("toy_password", preset.CheckName(r.Password))
}

func (r *rules) Spec() any { return r }

func (r *rules) Summary() any { return map[string][]string{"notes": r.Notes} }

func (r *rules) Targets() []preset.Target {
	return []preset.Target{{Name: "toy://" + r.Address, Address: r.Address}}
}

func (r *rules) About() kind.About {
	return kind.About{Address: "toy://" + r.Address, Secrets: []string{r.Password}}
}

type request struct {
	note string
	put  bool
}

func parse(arguments kind.Arguments) (kind.Request, *preset.Refusal) {
	r := &request{}
	return r, cmp.Or(arguments.Decode("note", &r.note), arguments.Decode("put", &r.put))
}

func (r *request) Describe() kind.Action {
	if r.put {
		return kind.Action{Verb: "put", Object: r.note}
	}
	return kind.Action{Verb: "get", Object: r.note, Read: true}
}

func (r *rules) Check(asked kind.Request) (kind.Grant, *preset.Refusal) {
	action := asked.Describe()
	if !slices.Contains(r.Notes, action.Object) {
		return nil, preset.InvalidRequest.Refuse("note %q is not in toy_notes", action.Object)
	}
	action.Target = r.About().Address
	action.Exact = action.Verb + " " + action.Object
	action.Approval = r.approval
	action.Rule = "toy_notes"
	action.Scope = action.Verb + "s"
	return &grant{r, action}, nil
}

type grant struct {
	rules  *rules
	action kind.Action
}

func (g *grant) Action() kind.Action { return g.action }

// Run takes no care of the lock, the timeout or scrubbing. The session and the pipeline do.
func (g *grant) Run(ctx context.Context, session kind.Session) (kind.Outcome, error) {
	password, err := session.Secret(ctx, g.rules.Password)
	if err != nil {
		return kind.Outcome{}, err
	}
	conn, err := session.Dial(ctx, g.rules.Address)
	if err != nil {
		return kind.Outcome{}, err
	}
	defer conn.Close()
	if _, err := fmt.Fprintf(conn, "%s\n%s\n%s\n", password, g.action.Verb, g.action.Object); err != nil {
		return kind.Outcome{}, err
	}
	session.Sent()

	reply := bufio.NewReader(conn)
	status, err := reply.ReadSlice('\n')
	head := strings.TrimSpace(string(status))
	if head != "ok" && head != "error" {
		return kind.Outcome{}, errors.Join(fmt.Errorf("the server said %q", head), err)
	}
	body, err := session.Hold(ctx, reply, -1, maxReplyBytes)
	return kind.Outcome{Head: head, Failed: head == "error", Body: body}, err
}
