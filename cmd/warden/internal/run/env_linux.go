package run

// planEnv decides which variables the command gets.
func (s *sandboxed) planEnv() error {
	env, err := s.tokenlessEnv()
	if err != nil {
		return err
	}
	env = without(env, "DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY", "TMUX", "DOCKER_HOST",
		"GPG_AGENT_INFO", "SSH_AUTH_SOCK")
	s.env = env
	return nil
}
