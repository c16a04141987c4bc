package ssh

import (
	"cmp"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/gitpush"
	"github.com/warden/warden/broker/kind/reposcope"
	"github.com/warden/warden/broker/kind/ssh/internal/gitwire"
	"github.com/warden/warden/preset"
)

// gitSpec is the keys that say what git may do. Each needs git = true.
type gitSpec struct {
	// Scope is the owner or repository that git is narrowed to.
	Scope    string   `toml:"scope,omitempty" json:"scope,omitempty"`
	PushRefs []string `toml:"push_refs,omitempty" json:"push_refs,omitempty"`
	// PushApproval is the preset's approval when unset.
	PushApproval preset.Approval `toml:"push_approval,omitempty" json:"push_approval,omitempty"`
	// AutoBeforePush lets git list unasked the refs that it needs before it can say what it pushes.
	AutoBeforePush bool `toml:"auto_before_push,omitempty" json:"auto_before_push,omitzero"`
}

var gitKeys = []preset.Key{
	reposcope.Key,
	gitpush.RefsKey,
	{Name: "push_approval", Help: "the `approval` of a git push over SSH, if it is not the preset's"},
	{
		Name: "auto_before_push", Type: preset.Switch,
		Help: "let git list refs unasked, so that a push is one question",
	},
}

func (p *Rules) loadGit() (err error) {
	if key := p.firstGitKey(); key != "" && !p.Git {
		return preset.AtKey(key, errors.New("is for git alone, and needs git = true"))
	}
	if p.Scope != "" {
		host, _ := preset.CleanHost(p.Host) // A bad one is refused with the route.
		if p.Scope, err = reposcope.Clean(p.Scope, &url.URL{Host: host}, "host"); err != nil {
			return err
		}
	}
	if p.PushApproval != "" {
		if p.PushApproval, err = preset.ParseApproval(string(p.PushApproval)); err != nil {
			return preset.AtKey("push_approval", err)
		}
	}
	p.pushRefs, err = gitpush.CompileRefs(p.PushRefs)
	return err
}

func (s gitSpec) firstGitKey() string {
	switch {
	case s.Scope != "":
		return reposcope.Key.Name
	case s.PushRefs != nil:
		return gitpush.RefsKey.Name
	case s.PushApproval != "":
		return "push_approval"
	case s.AutoBeforePush:
		return "auto_before_push"
	default:
		return ""
	}
}

func (p *Rules) pushApproval() preset.Approval { return cmp.Or(p.PushApproval, p.approval).For(false) }

// describeGit adds to about what a person should know of the keys for git.
func (p *Rules) describeGit(about *kind.About) {
	if p.Scope != "" {
		about.Scope = p.Scope
		about.Notes = append(about.Notes, "git is narrowed to "+p.Scope+".")
	}
	if p.PushApproval != "" {
		about.OwnApprovals = append(about.OwnApprovals, p.PushApproval)
	}
	if p.AutoBeforePush {
		about.OwnApprovals = append(about.OwnApprovals, preset.Auto)
		about.Notes = append(about.Notes,
			"So that a push is one question, a program may list refs unasked (auto_before_push).")
	}
	// Warden cannot tell what a pattern lets a command or a file do to a repository. A named command is the user's
	// own text, and one that no list admits is shown whole each time.
	limitsGit := p.Scope != "" || p.PushRefs != nil
	if limitsGit && len(p.allowed)+len(p.files) > 0 {
		about.Warning = "has allowed_commands or sftp_allowed_paths, which scope and push_refs do not limit, " +
			"so they may reach any repository or ref"
	}
}

// ServesGit reports whether the preset is for git remotes with this user, host and port. With no port, ssh is set up to
// take the preset's.
func (p *Rules) ServesGit(user, host, port string) bool {
	isPort := port == "" || port == strconv.Itoa(p.Port)
	return p.Git && user == p.User && (host == p.Host || host == p.Alias) && isPort
}

// checkGit admits a service for a repository. The action that it returns is that of a read.
func (p *Rules) checkGit(command gitwire.Command) (kind.Action, *preset.Refusal) {
	if !p.Git {
		return kind.Action{}, CommandNotAllowed.Refuse("preset %s is not for git", preset.Loggable(p.name))
	}
	if p.Scope != "" && !reposcope.Holds(p.Scope, strings.TrimPrefix(command.Path, "/")) {
		return kind.Action{}, CommandNotAllowed.Refuse("preset %s has the scope %s, and %s is outside it",
			preset.Loggable(p.name), preset.Loggable(p.Scope), kind.Mention(command.Path))
	}
	action := describeGitCommand(command)
	action.Target = p.server().String()
	action.Exact = command.String()
	action.Approval = p.approval
	action.Rule = "git"
	action.Read = true
	action.Streams = true
	return action, nil
}

func describeGitCommand(command gitwire.Command) kind.Action {
	return kind.Action{Verb: command.Service, Object: command.Path}
}

// refuseGitAsCommand keeps git's services from every list of commands, where no scope or ref would be checked.
func refuseGitAsCommand() *preset.Refusal {
	return CommandNotAllowed.Refuse("git's services are only for the git command under `warden run`, " +
		"with a preset that has git")
}

// gitSummary is what an agent is told of the keys for git.
type gitSummary struct {
	Scope        string          `json:"git_scope,omitempty"`
	PushRefs     []string        `json:"push_refs,omitempty"`
	PushApproval preset.Approval `json:"push_approval,omitempty"`
}

func (s gitSpec) summariseGit() gitSummary {
	return gitSummary{Scope: s.Scope, PushRefs: slices.Clone(s.PushRefs), PushApproval: s.PushApproval}
}
