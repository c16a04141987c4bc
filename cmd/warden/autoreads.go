package main

import (
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/cmd/warden/internal/ui"
	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

func readsFlag(command *cobra.Command) {
	command.Flags().Bool("reads", false, "with auto, let only reads go unasked, while writes ask")
}

// chosenApproval reads an approval from the command line, as the flag --reads narrows it.
func chosenApproval(text string, flags *pflag.FlagSet) (preset.Approval, error) {
	chosen, err := preset.ParseApproval(text)
	if err != nil {
		return "", usageError{err}
	}
	onlyReads, err := flags.GetBool("reads")
	if err != nil || !onlyReads {
		return chosen, err
	}
	switch chosen {
	case preset.Auto, preset.AutoReads:
		return preset.AutoReads, nil
	case preset.Prompt:
		return preset.Prompt, nil // Writes are never freer than reads.
	default:
		return "", usagef("--reads goes with auto or prompt; deny turns the whole preset off")
	}
}

// applyReadsFlag narrows the flag --approval of `preset add` by its flag --reads.
func applyReadsFlag(flags *pflag.FlagSet) error {
	if !flags.Changed("reads") {
		return nil
	}
	if !flags.Changed("approval") {
		return usagef("--reads goes with --approval auto")
	}
	chosen, err := chosenApproval(flags.Lookup("approval").Value.String(), flags)
	if err != nil {
		return err
	}
	return flags.Set("approval", string(chosen))
}

// offerAutoReads asks a person who gave no approval whether the reads of a new preset, whose file is data, may go
// unasked. It returns the preset and its file as they chose.
func offerAutoReads(p *kind.Preset, data []byte, given []preset.Setting) (*kind.Preset, []byte) {
	hasChosen := slices.ContainsFunc(given, func(s preset.Setting) bool { return s.Key == "approval" })
	if hasChosen || p.Approval != preset.Prompt || p.Rules.About().OnlyWrites || !ui.Interactive() {
		return p, data
	}
	// A preset that cannot have that approval, such as one that lists no paths, is not offered it.
	freer, freerData, err := withAutoReads(p.Name, data)
	if err != nil || !ui.Confirm("Let its reads go out with nobody asked? Any write will still ask.") {
		return p, data
	}
	return freer, freerData
}

func withAutoReads(name string, data []byte) (*kind.Preset, []byte, error) {
	file, err := tomlfile.Open(name+".toml", data)
	if err != nil {
		return nil, nil, err
	}
	if err := file.Set("approval", preset.AutoReads); err != nil {
		return nil, nil, err
	}
	p, err := kinds.Parse(name, file.Bytes())
	return p, file.Bytes(), err
}
