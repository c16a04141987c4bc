//go:build manpages

package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
)

// The build tag keeps the Markdown renderer out of the shipped binary.
func init() {
	taggedCommands = append(taggedCommands, &cobra.Command{
		Use:    "manpages DIR",
		Short:  "Write the man pages and shell completions that a release ships",
		Hidden: true,
		Args:   arguments(1, 1),
		RunE: func(c *cobra.Command, args []string) error {
			root, man, completions := c.Root(), filepath.Join(args[0], "man"), filepath.Join(args[0], "completions")
			// Emptied first, so that a removed command's page is not shipped.
			if err := errors.Join(os.RemoveAll(man), os.MkdirAll(man, 0o750), os.MkdirAll(completions, 0o750)); err != nil {
				return err
			}
			return errors.Join(
				writeManPages(root, man),
				root.GenBashCompletionFileV2(filepath.Join(completions, "warden.bash"), true),
				root.GenZshCompletionFile(filepath.Join(completions, "_warden")),
				root.GenFishCompletionFile(filepath.Join(completions, "warden.fish"), true),
			)
		},
	})
}

// writeManPages writes a gzipped page for command, and for each one below it that help lists.
func writeManPages(command *cobra.Command, dir string) error {
	var page bytes.Buffer
	zipped := gzip.NewWriter(&page)
	command.DisableAutoGenTag = true
	name := strings.ReplaceAll(command.CommandPath(), " ", "-") + ".1.gz"
	err := errors.Join(
		doc.GenMan(command, &doc.GenManHeader{Source: "Warden", Manual: "Warden Manual"}, zipped),
		zipped.Close(),
		os.WriteFile(filepath.Join(dir, name), page.Bytes(), 0o600),
	)
	for _, child := range command.Commands() {
		if child.IsAvailableCommand() {
			err = errors.Join(err, writeManPages(child, dir))
		}
	}
	return err
}
