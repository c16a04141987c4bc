package listing

import (
	"errors"
	"fmt"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/warden/warden/broker/home"
)

// Effects returns a sentence for each effect of a change. The caller must escape them for its medium.
func Effects(effects []home.Effect) []string {
	var sentences []string
	for _, effect := range effects {
		sentences = append(sentences, sentenceFor(effect))
	}
	return sentences
}

func sentenceFor(e home.Effect) string {
	list := strings.Join(e.List, ", ")
	switch e.Type {
	case home.SecretStored:
		return fmt.Sprintf("Stored %s in %s.", e.Secret, e.Detail)
	case home.SecretFromCommand:
		return fmt.Sprintf("Secret %s is read from %q.", e.Secret, e.List)
	case home.SecretBound:
		return fmt.Sprintf("Secret %s is bound to %s.", e.Secret, list)
	case home.SecretDescribed:
		return fmt.Sprintf("Changed %s.", e.Secret)
	case home.SecretRemoved:
		return fmt.Sprintf("Removed %s.", e.Secret)
	case home.SecretMissing:
		return fmt.Sprintf("Secret %s does not exist yet; add it with `warden secret add %[1]s`.", e.Secret.Name)
	case home.PlainValueUnused:
		return fmt.Sprintf("No call uses the plain value of %s while it has a value for an environment.", e.Secret)
	case home.PresetsUsePlainValue:
		return fmt.Sprintf("These presets now use its plain value: %s.", list)
	case home.PresetsLackSecret:
		return fmt.Sprintf("These presets will not work until it is added again: %s.", list)
	case home.PresetAdded:
		return fmt.Sprintf("Added preset %s.", e.Preset)
	case home.PresetRemoved:
		return fmt.Sprintf("Removed preset %s.", e.Preset)
	case home.PresetWarning:
		return fmt.Sprintf("Warning: preset %s %s.", e.Preset, e.Detail)
	case home.PiecesRemain:
		return fmt.Sprintf("Warning: pieces of an earlier value may remain in the keychain: %s.", e.Detail)
	case home.OutcomeUnlogged:
		return fmt.Sprintf("The change was made, but %s.", e.Detail)
	default:
		return ""
	}
}

// Change returns the lines that show a change to be confirmed: a heading, the difference and the effects.
func Change(c home.Change) string {
	var text strings.Builder
	switch {
	case c.After == "":
		fmt.Fprintf(&text, "%s was removed\n", c.Name)
	case c.Before == "":
		fmt.Fprintf(&text, "%s is new\n", c.Name)
	default:
		fmt.Fprintf(&text, "%s has changed\n", c.Name)
	}
	text.WriteString(hunks(c.Before, c.After))
	for _, sentence := range Effects(c.Effects) {
		text.WriteString(sentence + "\n")
	}
	return text.String()
}

// hunks returns a unified diff without the lines that name its files.
func hunks(before, after string) string {
	const headingLines = 3
	whole := string(diff.Diff("", []byte(before), "", []byte(after)))
	parts := strings.SplitAfterN(whole, "\n", headingLines+1)
	if len(parts) <= headingLines {
		return ""
	}
	return parts[headingLines]
}

// Drops returns the sentences that say what confirming a review gives up for good.
func Drops(review home.Review) []string {
	if review.Lost == nil {
		return nil
	}
	// The names come from a file that may be an older one, so it cannot show that there were no keys.
	keys := "Confirming drops any keys to the daemon, and their logins"
	if len(review.DroppedKeys) > 0 {
		keys += ", including " + quotedList(review.DroppedKeys)
	}
	sentences := []string{keys + "."}
	if len(review.DroppedSecrets) > 0 {
		const format = "Confirming drops the secrets that are not in this home's store: %s."
		sentences = append(sentences, fmt.Sprintf(format, quotedList(review.DroppedSecrets)))
	}
	if errors.Is(review.Lost, home.ErrNotInKeychain) {
		const advice = "If this home was moved, do not confirm: `warden init --moved-from OLD_PATH` keeps all of that."
		sentences = append(sentences, advice)
	}
	return sentences
}

// quotedList quotes names that nothing vouches for, and cuts each to about the length of a real one.
func quotedList(names []string) string {
	var quoted []string
	for _, name := range names {
		quoted = append(quoted, fmt.Sprintf("%.130q", name))
	}
	return strings.Join(quoted, ", ")
}
