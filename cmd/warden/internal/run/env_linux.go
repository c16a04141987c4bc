package run

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/warden/warden/cmd/warden/internal/credential"
)

// planEnv decides which variables the command gets.
func (s *sandboxed) planEnv() error {
	env, err := s.tokenlessEnv()
	if err != nil {
		return err
	}
	env = s.withServers(env)
	s.findings.hiddenVariables = s.takenByPresets(env)
	served := s.servedVariables()
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		if slices.Contains(s.Pass, name) || slices.Contains(served, name) || slices.Contains(s.agent.ModelKeys, name) {
			s.env = append(s.env, entry)
			continue
		}
		if s.pointsOut(name, value) {
			continue
		}
		shown, passes := s.masker.Variable(name, value)
		if shown != value {
			s.findings.hiddenVariables = append(s.findings.hiddenVariables, name)
		}
		if passes {
			s.env = append(s.env, name+"="+shown)
		}
	}
	// No hard link leads from the private home into the project, and uv would warn of that at each install.
	s.env = with(s.env, "copy", "UV_LINK_MODE")
	s.env = s.withGitRemotes(s.env, s.view.GitAddresses...)
	return nil
}

// takenByPresets returns the names of the user's variables that are missing from env.
func (s *sandboxed) takenByPresets(env []string) []string {
	var names []string
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if !slices.Contains(env, entry) && !slices.Contains(env, name+"="+credential.Placeholder) {
			names = append(names, name)
		}
	}
	return names
}

// pointsOut reports whether a variable leads to something of the host's that the command cannot reach. Programs do
// better without it than with an address that does not answer.
func (s *sandboxed) pointsOut(name, value string) bool {
	switch name {
	case "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "SESSION_MANAGER", "DBUS_SESSION_BUS_ADDRESS", "TMUX", "STY",
		"DOCKER_HOST", "GPG_AGENT_INFO", "SSH_AUTH_SOCK", "SSH_AGENT_PID", "SSH_ASKPASS":
		return true
	}
	return isProxySetting(name) || s.isHostSocket(value)
}

// isProxySetting knows the usual variables in any case, and tools' own, such as npm_config_https_proxy.
func isProxySetting(name string) bool {
	words := strings.Split(strings.ToLower(name), "_")
	if len(words) < 2 || words[len(words)-1] != "proxy" {
		return false
	}
	return slices.Contains(strings.Fields("http https ftp all no socks rsync grpc config"), words[len(words)-2])
}

func (s *sandboxed) isHostSocket(value string) bool {
	path := value
	for _, prefix := range []string{"unix:", "path=", "//"} {
		path = strings.TrimPrefix(path, prefix)
	}
	path, _, _ = strings.Cut(path, ",")
	if strings.HasPrefix(value, "unix:") && !filepath.IsAbs(path) {
		return true // It is an abstract socket, which belongs to the host's network.
	}
	if !filepath.IsAbs(path) || s.view.Plan.IsWritable(filepath.Clean(path)) {
		return false
	}
	info, err := os.Lstat(path)
	return err == nil && info.Mode().Type() == fs.ModeSocket
}
