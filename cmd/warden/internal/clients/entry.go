package clients

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// entryName is Warden's name among a client's servers.
const entryName = "warden"

// Entry is how a client starts Warden.
type Entry struct {
	Type    string   `json:"type,omitempty" toml:"-"`
	Command string   `json:"command" toml:"command"`
	Args    []string `json:"args" toml:"args"`
	// ApprovalMode says when Codex itself asks before a call.
	ApprovalMode string `json:"-" toml:"default_tools_approval_mode"`
}

// NewEntry returns the entry that starts this program on the home in homeDir. It names both in full, since a client
// has its own PATH and passes on few variables.
func NewEntry(homeDir string) (Entry, error) {
	program, err := os.Executable()
	if err != nil {
		return Entry{}, err
	}
	if isBuiltByGoRun(program) {
		return Entry{}, errors.New("`go run` deletes its binary; use `go install`, and run that one")
	}
	// A package manager's link outlives the versioned file behind it.
	link, err := exec.LookPath(filepath.Base(program))
	if err == nil && sameFile(link, program) {
		program = link
	}
	return Entry{Command: program, Args: []string{"mcp", "--home", homeDir}}, nil
}

func isBuiltByGoRun(program string) bool {
	inBuildFolder := strings.Contains(program, string(filepath.Separator)+"go-build")
	return inBuildFolder && filepath.Base(filepath.Dir(program)) == "exe"
}

// IsRemote reports whether the entry leads to `warden serve`, by a URL or through a bridge.
func (e Entry) IsRemote() bool {
	return e.Command == "" || slices.ContainsFunc(e.Args, func(arg string) bool { return strings.Contains(arg, "://") })
}

// CanRun reports whether the entry's program is there.
func (e Entry) CanRun() bool {
	_, err := exec.LookPath(e.Command)
	return err == nil
}

// NamesOtherHome reports whether the entry's --home is a folder other than homeDir.
func (e Entry) NamesOtherHome(homeDir string) bool {
	named := ""
	for i, arg := range e.Args { // As on any command line, the last one counts.
		if dir, isJoined := strings.CutPrefix(arg, "--home="); isJoined {
			named = dir
		} else if arg == "--home" && i+1 < len(e.Args) {
			named = e.Args[i+1]
		}
	}
	return named != "" && !sameFile(named, homeDir)
}

// withHome returns the user's own arguments to `warden mcp`, with --home set.
func withHome(args []string, homeDir string) []string {
	args = slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.HasPrefix(arg, "--home=") })
	if at := slices.Index(args, "--home"); at >= 0 && at+1 < len(args) {
		args[at+1] = homeDir
		return args
	}
	return append(args, "--home", homeDir)
}

func sameFile(a, b string) bool {
	first, err := os.Stat(a)
	if err != nil {
		return false
	}
	second, err := os.Stat(b)
	return err == nil && os.SameFile(first, second)
}
