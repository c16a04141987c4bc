package run

import "path/filepath"

// planEnv decides which variables the command gets.
func (s *sandboxed) planEnv() error {
	env, err := s.tokenlessEnv()
	if err != nil {
		return err
	}
	env = without(env, "DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY", "TMUX", "DOCKER_HOST",
		"GPG_AGENT_INFO", "XDG_CACHE_HOME", "GOCACHE", "SSH_AUTH_SOCK")
	env = with(env, filepath.Join(s.project.UserHome, ".cache", "npm"), "npm_config_cache")
	s.env = with(env, filepath.Join(s.project.UserHome, ".cache", "go-mod"), "GOMODCACHE")
	return nil
}
