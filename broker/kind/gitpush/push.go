// Package gitpush reads what a git push asks of a server, and holds it to a preset's push_refs. It knows no transport,
// so every kind that carries a push has the same rules, question and refusal.
//
// A kind calls Read on the start of what the client sends to git-receive-pack, and then Refs.CheckPush. It sends on
// the very bytes that Read took, followed by the pack. If the push is refused, it answers with Push.Report.
package gitpush

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Push is what a client asks of git-receive-pack. One with no commands changes nothing.
type Push struct {
	Commands []Command
	// Options are for the server's hooks. They can open or merge a request, or skip CI.
	Options []string
	// Signed is set if the commands came in a certificate.
	Signed bool

	capabilities []string
}

// Command is a change to one ref. Old and New are object ids, and all zeros stands for none.
type Command struct{ Ref, Old, New string }

// The verbs of a command. A push does not say whether an update is forced.
const (
	Create = "create"
	Update = "update"
	Delete = "delete"
)

// Verb returns what the command does to its ref.
func (c Command) Verb() string {
	switch {
	case isZero(c.New):
		return Delete
	case isZero(c.Old):
		return Create
	default:
		return Update
	}
}

func (c Command) String() string { return c.Verb() + " " + c.Ref }

func isZero(id string) bool { return strings.Trim(id, "0") == "" }

// HasPack reports whether a pack follows the commands. After deletions alone, a client sends nothing more.
func (p *Push) HasPack() bool {
	for _, c := range p.Commands {
		if c.Verb() != Delete {
			return true
		}
	}
	return false
}

// Refs returns the refs that the push changes, in its own order.
func (p *Push) Refs() []string {
	refs := make([]string, len(p.Commands))
	for i, c := range p.Commands {
		refs[i] = c.Ref
	}
	return refs
}

const maxRefBytes = 1024

// IsRef reports whether name is a full name that git takes for a ref. No such name has a space, and none can lead to
// another by "..".
func IsRef(name string) bool {
	if !strings.HasPrefix(name, "refs/") || len(name) > maxRefBytes || !isText(name) {
		return false
	}
	if strings.ContainsAny(name, ` ~^:?*[\`) || strings.Contains(name, "..") || strings.Contains(name, "@{") {
		return false
	}
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || strings.HasPrefix(part, ".") || strings.HasSuffix(part, ".lock") {
			return false
		}
	}
	return !strings.HasSuffix(name, ".")
}

func isText(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}
