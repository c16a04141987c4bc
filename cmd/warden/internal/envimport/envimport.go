// Package envimport stores the entries of a .env file as secrets.
package envimport

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/cmd/warden/internal/dotenv"
	"github.com/warden/warden/keychain"
	"github.com/warden/warden/preset"
)

// Report says what became of each entry. It holds no value.
type Report struct {
	// Imported are the names that were stored, sorted.
	Imported []string
	// Skipped has a sentence for each of the other entries.
	Skipped []string
	// Incomplete is set if an entry was skipped because it could not be read or stored.
	Incomplete bool
}

// Import stores the new entries of the file at path in one change, and overwrites nothing. Each gets the environment,
// origins and description of shared. After an error it is safe to import the file again.
func Import(h *home.Home, path string, shared home.SecretChange) (Report, error) {
	file, err := readFile(path)
	if err != nil {
		return Report{}, err
	}
	var report Report
	var changes []home.SecretChange
	for _, entry := range file.Entries {
		value, ok := report.valueOf(entry)
		if !ok {
			continue
		}
		change := shared
		change.Name = entry.Name
		change.Value = value
		changes = append(changes, change)
	}
	slices.SortFunc(changes, func(a, b home.SecretChange) int { return strings.Compare(a.Name, b.Name) })

	kept, err := h.ImportSecrets(changes)
	if err != nil {
		return Report{}, err
	}
	existed := map[home.SecretID]bool{}
	for _, id := range kept {
		existed[id] = true
	}
	for _, change := range changes {
		if existed[change.SecretID] {
			report.skipf("Skipped %s, which already exists.", change.Name)
		} else {
			report.Imported = append(report.Imported, change.Name)
		}
	}
	return report, nil
}

// readFile takes a pipe too, which is how a password manager hands over such a file.
func readFile(path string) (dotenv.File, error) {
	source, err := os.Open(path)
	if err != nil {
		return dotenv.File{}, err
	}
	defer source.Close()
	file, err := dotenv.Read(source)
	if err != nil {
		return dotenv.File{}, fmt.Errorf("%s: %w; nothing was imported", path, err)
	}
	return file, nil
}

// valueOf returns the value to store for an entry, or else records why it is skipped.
func (r *Report) valueOf(entry dotenv.Entry) (value keychain.Secret, ok bool) {
	if entry.ReplacedOn != 0 {
		r.skipf("Skipped %s, which line %d sets again.", label(entry), entry.ReplacedOn)
		return keychain.Secret{}, false
	}
	value, err := secretOf(entry)
	switch {
	case err == nil:
		return value, true
	case errors.Is(err, errEmpty):
		r.skipf("Skipped %s, which is empty.", label(entry))
	default:
		r.skipf("Skipped %s: %v.", label(entry), err)
		r.Incomplete = true
	}
	return keychain.Secret{}, false
}

func (r *Report) skipf(format string, args ...any) {
	r.Skipped = append(r.Skipped, fmt.Sprintf(format, args...))
}

// label leaves out a name that no secret could have, since it may be a token.
func label(entry dotenv.Entry) string {
	if preset.CheckName(entry.Name) != nil {
		return fmt.Sprintf("line %d", entry.Line)
	}
	return fmt.Sprintf("%s on line %d", entry.Name, entry.Line)
}

var errEmpty = errors.New("it is empty")

func secretOf(entry dotenv.Entry) (keychain.Secret, error) {
	if entry.Skipped != nil {
		return keychain.Secret{}, entry.Skipped
	}
	if err := preset.CheckName(entry.Name); err != nil {
		return keychain.Secret{}, err
	}
	if strings.TrimSpace(entry.Value) == "" {
		return keychain.Secret{}, errEmpty
	}
	// ReadSecret drops one line end, which must not be the value's own.
	return keychain.ReadSecret(strings.NewReader(entry.Value + "\r\n"))
}
