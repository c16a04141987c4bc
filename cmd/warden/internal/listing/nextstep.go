package listing

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"unicode"

	"github.com/warden/warden/broker/home"
)

// WithNextStep adds what to do about an error of the home's. A person may be told that, and an agent may not.
func WithNextStep(err error) error {
	step := nextStep(err)
	if step == "" {
		return err
	}
	return fmt.Errorf("%w; %s", err, step)
}

// fixedSteps are for errors that name nothing. An error that is a case of another comes before that one.
var fixedSteps = []struct {
	err  error
	step string
}{
	{home.ErrNotInKeychain, "if the home was moved, run `warden init --moved-from OLD_PATH`, which loses nothing; " +
		"otherwise start afresh with `warden confirm`"},
	{home.ErrNoManifest, "review it with `warden confirm`"},
	{home.ErrUnconfirmed, "review it with `warden confirm`"},
	{home.ErrStaleReview, "run `warden confirm` again"},
	{home.ErrUnknownPreset, "`warden preset list` shows them"},
	{home.ErrUnknownKey, "`warden key list` shows them"},
	{home.ErrOtherHome, "check the path. If it is right, run `warden confirm` first"},
	{home.ErrHasFileStore, "for the keychain, make another home with --home"},
	{home.ErrHasOtherStore, "make a new home with --home"},
	{home.ErrKeyInsideHome, "choose another with --key-file"},
	{home.ErrNoKeyPlace, "name the key's place with --key-file"},
}

func nextStep(err error) string {
	if step := stepForMove(err); step != "" {
		return step
	}
	if step := stepForSecret(err); step != "" {
		return step
	}
	if exists, ok := errors.AsType[*home.PresetExistsError](err); ok {
		return fmt.Sprintf("remove it first, or edit %s and run `warden confirm`", exists.Path)
	}
	for _, fixed := range fixedSteps {
		if errors.Is(err, fixed.err) {
			return fixed.step
		}
	}
	return ""
}

func stepForMove(err error) string {
	if moved, ok := errors.AsType[*home.MovedError](err); ok {
		return fmt.Sprintf("nothing is lost: move it back, or run `warden init --moved-from %s`", shellWord(moved.From))
	}
	if vacated, ok := errors.AsType[*home.VacatedError](err); ok {
		const format = "if it was moved, run `warden --home NEW_PATH init --moved-from %s`, which loses nothing; " +
			"only if it is deleted for good, start again with `warden confirm --afresh`"
		return fmt.Sprintf(format, shellWord(vacated.Dir))
	}
	if again, ok := errors.AsType[*home.AddedAgainError](err); ok {
		return fmt.Sprintf("run `warden secret remove %s` first", again.Secret.Args())
	}
	return ""
}

func stepForSecret(err error) string {
	if unbound, ok := errors.AsType[*home.UnboundError](err); ok {
		const format = "to allow it, enter the value again: `warden secret rotate %s --host %s`"
		return fmt.Sprintf(format, unbound.Secret.Args(), unbound.Origin)
	}
	if exists, ok := errors.AsType[*home.SecretExistsError](err); ok {
		return fmt.Sprintf("replace its value with `warden secret rotate %s`", exists.Secret.Args())
	}
	if missing, ok := errors.AsType[*home.NoSecretError](err); ok {
		if len(missing.Envs) > 0 {
			return "give --env with one of " + strings.Join(missing.Envs, ", ")
		}
		const format = "`warden secret list` shows them, and `warden secret add %s` makes one"
		return fmt.Sprintf(format, missing.Secret.Args())
	}
	if unknown, ok := errors.AsType[*home.UnknownEnvError](err); ok {
		return fmt.Sprintf("`warden secret add NAME --env %s` makes it", unknown.Env)
	}
	return ""
}

// shellWord quotes a path for a command that a person will paste, if it needs that.
func shellWord(path string) string {
	if runtime.GOOS == "windows" {
		return `"` + path + `"`
	}
	isSpecial := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("/._-", r)
	}
	if !strings.ContainsFunc(path, isSpecial) {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}
