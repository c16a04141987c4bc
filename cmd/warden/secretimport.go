package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/joho/godotenv"
	"github.com/spf13/cobra"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/cmd/warden/internal/listing"
	"github.com/warden/warden/cmd/warden/internal/ui"
	"github.com/warden/warden/keychain"
)

func (a *app) secretImport() *cobra.Command {
	var flags secretFlags
	return flags.register(&cobra.Command{
		Use:     "import FILE",
		Short:   "Store the keys of a .env file; overwrites nothing, and leaves the file alone",
		Example: "  warden secret import .env --env dev --tag shop",
		Args:    arguments(1, 1),
		RunE: a.withPolicy(func(c *cobra.Command, _ *home.Policy, args []string) (failure error) {
			file, err := readDotEnv(args[0])
			if err != nil {
				return err
			}
			var changes []home.SecretChange
			for _, name := range slices.Sorted(maps.Keys(file.values)) {
				change, err := flags.change(c, name)
				switch {
				case err != nil && change.Name != "": // a flag's fault
					return err
				case err != nil:
					ui.Say("Skipped a key whose name is not fit for a secret.")
					failure = errShown
				case file.values[name] == "" && file.literal[name] == "":
					ui.Say("Skipped " + name + ", which is empty.")
				default:
					if change.Value, err = file.value(name); err == nil {
						changes = append(changes, change)
						continue
					}
					ui.Say(fmt.Sprintf("Skipped %s: %v.", name, err))
					failure = errShown
				}
			}
			return errors.Join(a.importSecrets(args[0], changes), failure)
		}),
	}, "host", "tag")
}

func (a *app) importSecrets(path string, changes []home.SecretChange) error {
	kept, err := a.home.ImportSecrets(changes)
	if err != nil {
		ui.Warn(listing.WithNextStep(err))
		return errShown
	}
	var imported strings.Builder
	for _, change := range changes {
		if slices.Contains(kept, change.SecretID) {
			ui.Say("Skipped " + change.Name + ", which already exists.")
		} else {
			imported.WriteString(change.Name + "\n")
		}
	}
	defer ui.Say(fmt.Sprintf("Imported %d. %s still holds the values; remove them there once you no longer need them.", len(changes)-len(kept), path))
	return ui.Print(imported.String())
}

// dotEnv is a file as godotenv reads it, and again with each "$" left alone.
type dotEnv struct {
	text            string
	values, literal map[string]string
}

const (
	maxDotEnv = 256 << 10
	dollar    = "\uE000" // a stand-in that the parser gives no meaning
)

func readDotEnv(path string) (dotEnv, error) {
	file, err := os.Open(path)
	if err != nil {
		return dotEnv{}, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(encoding.Nop.NewDecoder())), maxDotEnv+1))
	if err != nil || len(data) > maxDotEnv {
		return dotEnv{}, errors.Join(err, fmt.Errorf("%s cannot be read, or is larger than 256 KiB", path))
	}
	text := string(data) + "\n"
	d := dotEnv{text: text}
	if d.literal, err = godotenv.Unmarshal(strings.ReplaceAll(text, "$", dollar)); err == nil {
		d.values, err = godotenv.Unmarshal(text)
	}
	if err != nil { // its text quotes the rest of the file, and the map holds the keys before the fault
		return d, fmt.Errorf("%s: entry %d is not NAME=VALUE, or a quote is left open; nothing was imported", path, len(d.literal)+1)
	}
	return d, nil
}

var reference = regexp.MustCompile(`(\\?)` + dollar + `[{(]?([A-Z0-9_]*)`)

// find returns where the file sets name, and the rest of that line.
func (d dotEnv) find(name string) (at int, line string) {
	match := regexp.MustCompile(`(?m)^\s*(?:export\s+)?` + regexp.QuoteMeta(name) + `\s*[=:](.*)`).FindStringSubmatchIndex(d.text)
	if match == nil {
		return len(d.text), ""
	}
	return match[0], d.text[match[2]:match[3]]
}

// value refuses what the parser would silently cut: in pa$SWORD it takes $SWORD
// for a variable that is not set, and it drops a quote that ends a value.
func (d dotEnv) value(name string) (keychain.Secret, error) {
	at, line := d.find(name)
	cut := strings.HasSuffix(d.values[name], `\`) && strings.Contains(line, `\""`)
	if strings.ReplaceAll(d.literal[name], dollar, "$") != d.values[name] {
		for _, match := range reference.FindAllStringSubmatch(d.literal[name], -1) {
			set, _ := d.find(match[2])
			cut = cut || match[1] == "" && (match[2] == "" || set >= at)
		}
	}
	if cut {
		return keychain.Secret{}, errors.New(`a part would be lost, at a last \" or at a "$" that names nothing set above; put the value in single quotes`)
	}
	return keychain.ReadSecret(strings.NewReader(d.values[name] + "\n"))
}
