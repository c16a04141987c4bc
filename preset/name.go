package preset

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

var (
	validName = regexp.MustCompile(`^\w[\w.-]*$`)
	longWord  = regexp.MustCompile(`[A-Za-z0-9]{20,}`)
)

// CheckName says whether name can name a preset or a secret. Names are logged and shown to agents, so the error does
// not repeat what may be a pasted token.
func CheckName(name string) error {
	hasDigit := func(word string) bool { return strings.ContainsAny(word, "0123456789") }
	if slices.ContainsFunc(longWord.FindAllString(name, -1), hasDigit) {
		return errors.New("that looks like a token, not a name; " +
			"give a short name, and enter the value with `warden secret add NAME`")
	}
	if len(name) > 64 || !validName.MatchString(name) {
		return errors.New(`a name is 1 to 64 letters, digits, "_", "-" or ".", and does not start with "-" or "."`)
	}
	return nil
}
