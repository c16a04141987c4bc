package ssh

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/ssh/internal/gitwire"
	"github.com/warden/warden/broker/kind/ssh/internal/shell"
	"github.com/warden/warden/preset"
)

// maxCommandBytes keeps a command short enough to be shown whole.
const maxCommandBytes = 8 << 10

var execTool = kind.Tool{
	Name: "ssh_exec",
	Description: "Run a command on an SSH preset's server. Where the preset has allowed_commands, it must be plain " +
		"words that fit one, with no quotes or other shell syntax. It gets no input.",
	Arguments: []kind.Argument{kind.NewArgument("command", "string", "").Require()},
	Parse: func(arguments kind.Arguments) (kind.Request, *preset.Refusal) {
		r := &execRequest{}
		return r, arguments.Decode("command", &r.command)
	},
}

// An execRequest is an agent's own command.
type execRequest struct{ command string }

func (r *execRequest) Describe() kind.Action { return kind.Action{Verb: "exec", Object: r.command} }

func (r *execRequest) check(p *Rules) (kind.Grant, *preset.Refusal) {
	action, refusal := p.checkCommand(r.command)
	if refusal != nil {
		return nil, refusal
	}
	return &commandGrant{rules: p, action: action, command: action.Object, recall: r.command}, nil
}

func (p *Rules) asksForAnyCommand() bool { return p.AllowedCommands == nil }

func (p *Rules) usesExec() bool { return p.asksForAnyCommand() || len(p.allowed)+len(p.reads) > 0 }

// checkCommand admits a free-form command, from a tool or a program. The action's Object is what must be sent.
func (p *Rules) checkCommand(command string) (kind.Action, *preset.Refusal) {
	command = strings.TrimSpace(command)
	switch {
	case command == "" || strings.Contains(command, "\x00"):
		return kind.Action{}, preset.InvalidRequest.Refuse("the command is empty, or has a NUL in it")
	case len(command) > maxCommandBytes:
		return kind.Action{}, commandTooLarge(command)
	case returnsCredential(command):
		return kind.Action{}, CommandNotAllowed.Refuse("this command would return a credential")
	case gitwire.IsCommand(command):
		return kind.Action{}, refuseGitAsCommand()
	}
	plain, hasSyntax := shell.PlainCommand(command)
	if hasSyntax == nil {
		if pattern, found := firstMatch(p.reads, plain); found {
			action := p.commandAction(plain, "read_commands entry "+pattern.String())
			action.Read = true
			return action, nil
		}
		if pattern, found := firstMatch(p.allowed, plain); found {
			return p.commandAction(plain, "allowed_commands entry "+pattern.String()), nil
		}
	}
	switch {
	case p.asksForAnyCommand():
		return p.unlistedAction(command), nil
	case hasSyntax != nil:
		return kind.Action{}, CommandNotAllowed.Refuse("preset %s takes only plain words, and %v",
			preset.Loggable(p.name), hasSyntax)
	default:
		return kind.Action{}, p.explainMiss()
	}
}

// returnsCredential finds the commands with which a forge hands out a token for its web side. A forge has no shell,
// and runs only its first word. But it takes quotes, and GitLab reads "git lfs-authenticate" as one word.
func returnsCredential(command string) bool {
	words := strings.Fields(unquoter.Replace(command))
	if len(words) > 1 && words[0] == "git" {
		words[0] = "git-" + words[1]
	}
	tokenCommands := []string{"git-lfs-authenticate", "personal_access_token", "2fa_recovery_codes"}
	return len(words) > 0 && slices.Contains(tokenCommands, path.Base(words[0]))
}

var unquoter = strings.NewReplacer(`'`, "", `"`, "", `\`, "")

func commandTooLarge(command string) *preset.Refusal {
	return preset.TooLarge.Refuse("the command has %d bytes; the limit is 8 KiB", len(command))
}

// commandAction returns the action of a write. Its window covers only the same command.
func (p *Rules) commandAction(command, rule string) kind.Action {
	return kind.Action{
		Target: p.server().String(), Verb: "exec", Object: command, Exact: command,
		Approval: p.approval, Rule: rule, Scope: "runs of " + command, Once: true,
	}
}

// unlistedAction is for a command that no pattern admits. It always asks, and no window applies.
func (p *Rules) unlistedAction(command string) kind.Action {
	action := p.commandAction(command, "no allowed_commands")
	action.Approval = preset.Stricter(p.approval, preset.Prompt)
	action.Scope = ""
	action.NeedsWhole = true
	action.Effect = "The server's shell runs this text as it stands."
	// On one line, a break looks like a backslash and an "n". A second command could so pass for part of a comment.
	switch lines := strings.Count(command, "\n") + 1; {
	case lines > 1:
		action.Body = []byte(command)
		action.Readable = func() string { return command }
		action.Effect = fmt.Sprintf("The server's shell runs all %d lines of this text, as the body has them.", lines)
	case strings.Contains(command, "\t"):
		action.Effect += ` It has a tab, shown as \t, which parts words as a space does.`
	}
	return action
}

func (p *Rules) explainMiss() *preset.Refusal {
	allowed := preset.Brief(slices.Concat(p.AllowedCommands, p.ReadCommands))
	refusal := CommandNotAllowed.Refuse("preset %s does not allow this command; it allows %s", p.name, allowed).
		LoggedAs("no pattern of preset %s allows this command", p.name)
	if len(p.named) > 0 {
		return refusal.Then("; ssh_run has its named commands")
	}
	return refusal
}
