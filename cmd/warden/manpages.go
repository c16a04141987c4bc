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
			if err := writeManPages(c.Root(), filepath.Join(args[0], "man")); err != nil {
				return err
			}
			return writeCompletions(c.Root(), filepath.Join(args[0], "completions"))
		},
	})
}

// writeManPages writes a page for each command that help lists.
func writeManPages(root *cobra.Command, dir string) error {
	// The folder is emptied first, so that a removed command's page is not shipped.
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	for _, command := range commandsUnder(root) {
		if !command.IsAvailableCommand() {
			continue
		}
		if err := writeManPage(command, dir); err != nil {
			return err
		}
	}
	return nil
}

func writeManPage(command *cobra.Command, dir string) error {
	var page bytes.Buffer
	zipped := gzip.NewWriter(&page)
	command.DisableAutoGenTag = true
	header := &doc.GenManHeader{Source: "Warden", Manual: "Warden Manual"}
	if err := doc.GenMan(command, header, zipped); err != nil {
		return err
	}
	if err := zipped.Close(); err != nil {
		return err
	}
	name := strings.ReplaceAll(command.CommandPath(), " ", "-") + ".1.gz"
	return os.WriteFile(filepath.Join(dir, name), page.Bytes(), 0o600)
}

func writeCompletions(root *cobra.Command, dir string) error {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	const withDescriptions = true
	return errors.Join(
		root.GenBashCompletionFileV2(filepath.Join(dir, "warden.bash"), withDescriptions),
		root.GenZshCompletionFile(filepath.Join(dir, "_warden")),
		root.GenFishCompletionFile(filepath.Join(dir, "warden.fish"), withDescriptions),
	)
}
