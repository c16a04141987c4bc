package kind

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

// AllowTable is the array of tables that holds what `warden preset allow` has added to a file. Its entries are the
// user's own, and no template has any.
const AllowTable = "allow"

// ErrElsewhere means that a wish names an address which is not the preset's.
var ErrElsewhere = errors.New("is not under the preset's address")

// A Wish is one call that a person wants a preset to admit.
type Wish struct {
	// Verb and Object are as a client sent them, or as the log has them. Neither is a pattern.
	Verb, Object string
	// Approval is Auto or Prompt.
	Approval preset.Approval
	// Read says that the call changes nothing, whatever its verb.
	Read bool
}

// An Allowance is what it takes for a preset to grant a wish.
type Allowance struct {
	// Verb and Object are the wish's, in their normal form.
	Verb, Object string
	// Admitted is the call as the preset admits it already. It is nil if the call is refused for want of a rule.
	Admitted *Action
	// Entry is a struct with toml tags, for AllowTable. It is nil if nothing need change.
	Entry any
	// Replaces is the number, from 1, of the entry that Entry takes the place of. It is 0 for a new one.
	Replaces int
	// Covers says, in sentences for a person, what Entry admits.
	Covers []string
}

// Text returns the entry as it will stand in the file.
func (a Allowance) Text() (string, error) {
	keys, err := tomlfile.Encode(a.Entry)
	return "[[" + AllowTable + "]]\n" + keys, err
}

// Write puts the entry into a preset's file.
func (a Allowance) Write(file *tomlfile.File) error {
	if a.Replaces > 0 {
		return file.ReplaceEntry(AllowTable, a.Replaces-1, a.Entry)
	}
	return file.Append(AllowTable, a.Entry)
}

// PlanAllowance works out how p, as Parse returned it, can grant a wish. It fails if a denial stands in the way.
func (p *Preset) PlanAllowance(wish Wish, now time.Time) (Allowance, error) {
	switch {
	case p.Kind.Allow == nil:
		return Allowance{}, fmt.Errorf("a preset of type %s takes no single calls", p.Type)
	case wish.Approval.Denies():
		return Allowance{}, errors.New("an allowed call's approval is auto or prompt")
	case p.Approval.Denies():
		return Allowance{}, fmt.Errorf("preset %s is turned off", p.Name)
	case p.Expired(now):
		return Allowance{}, fmt.Errorf("preset %s has expired", p.Name)
	}
	allowance, err := p.Kind.Allow(p.Rules, wish)
	// A whole address may be that of one environment.
	for _, env := range slices.Sorted(maps.Keys(p.byEnv)) {
		if errors.Is(err, ErrElsewhere) && !p.In(env).Approval.Denies() {
			allowance, err = p.Kind.Allow(p.In(env).Rules, wish)
		}
	}
	return allowance, err
}
