// Package ssh is the kind of preset for an SSH server: commands, files and git, without the key.
//
// Each request checks itself against the Rules and becomes a grant. A grant borrows a connection from the preset's
// pool, or makes one, which checks the server's key before it offers the credential.
package ssh

import (
	"slices"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/ssh/internal/clientconfig"
	"github.com/warden/warden/broker/kind/ssh/internal/files"
	"github.com/warden/warden/broker/kind/ssh/internal/server"
	"github.com/warden/warden/broker/kind/sshkey"
	"github.com/warden/warden/preset"
)

// Kind is the type "ssh".
var Kind = &kind.Kind{
	Type:    "ssh",
	Keys:    slices.Concat(addressKeys, sshkey.Keys, allowKeys, gitKeys),
	Tools:   []kind.Tool{runTool, execTool, files.Tool},
	Load:    load,
	Setup:   setup,
	Serve:   serveRun,
	Furnish: clientconfig.CopyIncluded,
}

// The codes that this kind adds.
const (
	CommandNotAllowed             = server.NotAllowed
	HostKeyChanged    preset.Code = "host_key_changed"
)

var addressKeys = []preset.Key{
	{
		Name: "host", Role: preset.Address,
		Help:    "the server as `[user@]name[:port]`, or an alias from your SSH config",
		EnvHelp: "another server for one environment, as `env=name`",
	},
	{Name: "port", Type: preset.Number, Help: "the server's `port`"},
	{Name: "user", Help: "the `account` on the server"},
	{Name: "alias"},
	{Name: "jump", Type: preset.List, Help: "jump hosts in order, each as `[user@]host[:port]`"},
	{Name: "host_keys", Type: preset.List},
}

var allowKeys = []preset.Key{
	{
		Name: "allowed_commands", Type: preset.List, Role: preset.AllowList,
		Help: "`patterns` of the commands that may be run (default: any, and each one asks; '' for none)",
	},
	{
		Name: "read_commands", Type: preset.List, Role: preset.AllowList,
		Help: "`patterns` of further commands, which change nothing",
	},
	{
		Name: "sftp_allowed_paths", Type: preset.List, Role: preset.AllowList,
		Help: "`patterns` of the files that may be moved",
	},
	{Name: "git", Type: preset.Switch, Role: preset.AllowList, Help: "let git fetch and push under warden run"},
	{Name: "max_download_bytes", Type: preset.Number},
	{Name: "command"},
}

// A request is one of this kind's. Each sort checks itself.
type request interface {
	kind.Request
	check(*Rules) (kind.Grant, *preset.Refusal)
}

// Check implements kind.Rules.
func (p *Rules) Check(asked kind.Request) (kind.Grant, *preset.Refusal) {
	if r, isFile := asked.(*files.Request); isFile {
		return p.checkFile(r)
	}
	r, isOurs := asked.(request)
	if !isOurs {
		return nil, preset.InvalidRequest.Refuse("preset %s takes SSH requests", preset.Loggable(p.name))
	}
	return r.check(p)
}
