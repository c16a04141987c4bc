package gitconfig

import (
	"slices"
	"strings"
)

// The keys that say how git signs.
const (
	SigningFormat  Key = "gpg.format"
	SigningKey     Key = "user.signingkey"
	SigningProgram Key = "gpg.ssh.program"
	AllowedSigners Key = "gpg.ssh.allowedsignersfile"
)

// signingSwitches have git sign unasked.
var signingSwitches = []Key{"commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated", "push.gpgsign"}

// Signs reports whether the file has git sign unasked. Where the key is out of a command's reach, each commit would
// fail. WithoutTokens therefore leaves such entries out.
func (f *File) Signs() bool { return slices.ContainsFunc(f.Entries(), Entry.turnsSigningOn) }

// MentionsSigning reports whether the file says what git signs, or how.
func (f *File) MentionsSigning() bool {
	return slices.ContainsFunc(f.Entries(), func(e Entry) bool {
		return e.turnsSigningOn() || e.Key == SigningFormat || e.Key == SigningKey || e.Key == SigningProgram
	})
}

// WithSigningAs is ShownEntries, with what replace returns in place of each entry that has git sign. replace gets the
// entry in its normal form, whose value is "true" or "if-asked".
func (f *File) WithSigningAs(replace func(Entry) Entry) []Entry {
	var shown []Entry
	for _, entry := range f.Entries() {
		if plain, ok := entry.WithoutTokens(); ok {
			shown = append(shown, plain)
		} else if entry.turnsSigningOn() {
			shown = append(shown, replace(entry.asSwitch()))
		}
	}
	return shown
}

func (e Entry) turnsSigningOn() bool {
	return slices.Contains(signingSwitches, e.Key) && (e.NoValue || isTrue(e.Value))
}

// isTrue reports whether value is anything but one of git's words for false.
func isTrue(value string) bool {
	return !slices.Contains([]string{"false", "no", "off", "0", ""}, strings.ToLower(value))
}

func (e Entry) asSwitch() Entry {
	if strings.EqualFold(e.Value, "if-asked") {
		return Entry{Key: e.Key, Value: "if-asked"}
	}
	return Entry{Key: e.Key, Value: "true"}
}
