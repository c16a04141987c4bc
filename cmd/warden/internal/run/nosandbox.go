package run

import (
	"net"
	"os"
	"path/filepath"

	"github.com/warden/warden/cmd/warden/internal/sandbox/process"
)

// withoutSandbox runs the command with the proxy alone.
func (r *run) withoutSandbox() (process.Exit, error) {
	if err := r.saveFlags(); err != nil || len(r.Command) == 0 {
		return process.Exit{}, err
	}
	env, err := r.tokenlessEnv()
	if err != nil {
		return process.Exit{}, err
	}
	dir, err := os.MkdirTemp("", "warden-run")
	if err != nil {
		return process.Exit{}, err
	}
	defer os.RemoveAll(dir)
	if err := r.writeTrustFiles(dir); err != nil {
		return process.Exit{}, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return process.Exit{}, err
	}
	r.proxy.Serve(listener)
	env = withTrust(env, dir)
	env = r.withProxy(env, listener.Addr().String())
	return process.Run(r.Command, env, r.Client.Folder)
}

func (r *run) writeTrustFiles(dir string) error {
	files, err := r.trustFiles()
	if err != nil {
		return err
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			return err
		}
	}
	return nil
}
