// Package agent gives the coding agent that a run launches a state folder of its own, for this project alone.
//
// The user's settings, instructions, extensions and this project's history go in. Nothing comes out but the tokens of
// the login. So the command can plant nothing that the host's agent would run, whatever a later version of that agent
// keeps in its folder.
//
// What is known of each agent is data, in known.go. File names there are patterns of path.Match, from the state
// folder. Keys are patterns of JSON pointers, and stand for all that is below them too.
package agent

import (
	"path/filepath"
	"slices"
	"strings"
)

// Agent is what is known of a coding agent. The zero value is a command that is no agent.
type Agent struct {
	// Name is what its makers call it.
	Name string
	// ModelOrigins are its own model's API.
	ModelOrigins []string
	// ModelKeys are the variables that hold its own model's key. They pass into the sandbox.
	ModelKeys []string

	program, npmPackage string
	// folder is the state folder's name in the home.
	folder string
	// variable names another state folder or, if variableNamesHome is set, another home for it.
	variable          string
	variableNamesHome bool
	// beside is a file of the state folder's that lies in the home instead, unless variable is set.
	beside string
	// env is set for the command.
	env []string

	settings []settingsFile
	logins   []login
	history  history
	// instructions are the names of the files that it also reads above the project, and that may import others.
	instructions []string
	// copied are files that the command gets a copy of, without tokens.
	copied []string
	// shown are files and folders that the command can read. shownInHome are named from the home.
	shown, shownInHome []string
	// masked are files within the shown folders that may hold tokens.
	masked []string
}

// launchers start the program that a later word names. launcherVerbs may stand between the two.
var (
	launchers     = []string{"npx", "npm", "pnpx", "pnpm", "bunx", "bun", "yarn", "node", "env"}
	launcherVerbs = []string{"exec", "x", "dlx"}
)

// Find returns the agent that command starts, or the zero Agent. It goes by the first word that is no launcher's, so
// that `grep claude` gets nobody's login.
func Find(command []string) Agent {
	for i, word := range command {
		if slices.Contains(launchers, programName(word)) || i > 0 && isLaunchersOwn(word) {
			continue
		}
		if at := slices.IndexFunc(known, func(a Agent) bool { return a.isNamedBy(word) }); at >= 0 {
			return known[at]
		}
		break
	}
	return Agent{}
}

func isLaunchersOwn(word string) bool {
	return strings.HasPrefix(word, "-") || strings.Contains(word, "=") || slices.Contains(launcherVerbs, word)
}

// isNamedBy reports whether word is the agent's program or its package, with or without a path or a version.
func (a Agent) isNamedBy(word string) bool {
	path := filepath.ToSlash(word)
	name := programName(word)
	return name == a.program ||
		strings.HasPrefix(name, a.program+"-x86_64-") || strings.HasPrefix(name, a.program+"-aarch64-") ||
		strings.HasPrefix(path+"@", a.npmPackage+"@") ||
		strings.Contains(path, "/node_modules/"+a.npmPackage+"/") ||
		strings.Contains(path, "/"+a.program+"/versions/")
}

func programName(word string) string {
	name := filepath.Base(word)
	return strings.ToLower(strings.TrimSuffix(name, filepath.Ext(name)))
}
