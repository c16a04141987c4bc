package preset

import (
	"cmp"
	"strings"
)

// Key describes one key of a preset's file, and so also its flag and that flag's completion.
type Key struct {
	Name string
	Type KeyType
	// Help is the flag's help. A word in backquotes names its value. A key with no help is for the file alone.
	Help string
	// EnvHelp is set for a key that an [env.NAME] table may have, and is the help of its --env- flag.
	EnvHelp string
	// Flag, if set, is the flag's name in place of the key's. Shorthand is its one-letter form.
	Flag, Shorthand string
	// Choice names one of several ways, such as to authenticate. Setting a key of one removes a template's others.
	Choice string
	Role   KeyRole
}

// KeyType is what a key holds.
type KeyType int

// The types of key.
const (
	Text KeyType = iota
	// SecretName is the name of a stored secret.
	SecretName
	Number
	List
	// Table maps names to text. Its flag takes "Name: value".
	Table
	// Switch is true or false. Its flag takes no value.
	Switch
)

// KeyRole says what part a key plays in a preset. Flags that give an address, a secret and an allow-list make a whole
// preset, which inherits nothing from a template of the same name.
type KeyRole int

// The roles. Most keys have none.
const (
	NoRole KeyRole = iota
	Address
	AllowList
	// Personal marks a list that is the user's choice, and none of a template's rules. An upgrade keeps it.
	Personal
)

// FlagName returns the name of the flag that sets the key.
func (k Key) FlagName() string { return cmp.Or(k.Flag, strings.ReplaceAll(k.Name, "_", "-")) }

// The shared keys, in the order of a file. A kind's own keys go between the two lists.
var (
	LeadingKeys = []Key{
		{Name: "version", Type: Number},
		{Name: "type", Help: "the kind of credential"},
		{Name: "description", Help: "what the agent is told that it is for"},
	}
	TrailingKeys = []Key{
		{
			Name: "approval", Help: "auto, auto-reads (writes ask), prompt or deny (default prompt)",
			EnvHelp: "another approval for one environment, as `env=approval`",
		},
		{Name: "window", Type: Number, Help: "`seconds` for which one approval may cover later calls"},
		{Name: "rate_limit", Type: Number, Help: "the most `calls` in a minute"},
		{Name: "max_response_bytes", Type: Number, Help: "where a result is cut (default 32768)"},
		{Name: "timeout", Type: Number, Help: "`seconds` that a call may take (default 30)"},
	}
)

// Setting is a value for one key of a file, which may be dotted. A nil Value removes the key.
type Setting struct {
	Key   string
	Value any
}
