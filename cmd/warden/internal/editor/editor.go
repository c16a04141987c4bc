// Package editor opens a file in the user's own editor.
package editor

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"github.com/warden/warden/cmd/warden/internal/sandbox/process"
)

// Chosen returns the command that the user has set, or "".
func Chosen() string {
	return cmp.Or(strings.TrimSpace(os.Getenv("VISUAL")), strings.TrimSpace(os.Getenv("EDITOR")))
}

// Open returns once the editor has ended. It fails unless that ended well.
func Open(path string) error {
	command := cmp.Or(Chosen(), installed())
	if command == "" {
		return errors.New("no editor was found; set $EDITOR")
	}
	args, err := argumentsOf(command)
	if err != nil {
		return fmt.Errorf("the editor's command %q cannot be read: %w", command, err)
	}
	exit, err := process.Run(append(args, path), os.Environ(), "")
	if err != nil {
		return fmt.Errorf("the editor %q did not start: %w", command, err)
	}
	if exit.Code != 0 {
		return fmt.Errorf("the editor %q ended with status %d", command, exit.Code)
	}
	return nil
}

// installed returns the first of the usual editors that is there, or "".
func installed() string {
	usual := []string{"editor", "nano", "vi"}
	if runtime.GOOS == "windows" {
		usual = []string{"notepad"}
	}
	for _, name := range usual {
		if _, err := exec.LookPath(name); err == nil {
			return name
		}
	}
	return ""
}

// argumentsOf returns what goes before the file's path. That path never passes through a shell's parser.
func argumentsOf(command string) ([]string, error) {
	// A program's own path may have spaces in it.
	if _, err := exec.LookPath(command); err == nil {
		return []string{command}, nil
	}
	if runtime.GOOS != "windows" {
		return []string{"/bin/sh", "-c", command + ` "$@"`, "editor"}, nil
	}
	words := csv.NewReader(strings.NewReader(command))
	words.Comma = ' '
	words.TrimLeadingSpace = true
	return words.Read()
}
