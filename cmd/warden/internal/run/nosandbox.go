package run

import (
	"fmt"
	"net"
	"os"
	"slices"

	"github.com/warden/warden/cmd/warden/internal/sandbox/network"
	"github.com/warden/warden/cmd/warden/internal/sandbox/process"
	"github.com/warden/warden/cmd/warden/internal/trust"
	"github.com/warden/warden/cmd/warden/internal/ui"
)

// withoutSandbox runs the command with the proxy alone.
func (r *run) withoutSandbox() (process.Exit, error) {
	if err := r.saveFlags(); err != nil || len(r.Command) == 0 {
		return process.Exit{}, err
	}
	for _, p := range r.servedByKind {
		ui.Say(fmt.Sprintf("Programs can use preset %s only in a sandbox. Here they have your own logins.", p.Name))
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
	roots, err := r.roots()
	if err != nil {
		return process.Exit{}, err
	}
	variables, err := trust.Write(roots, dir)
	if err != nil {
		return process.Exit{}, err
	}
	env, stopSigning, err := r.signWithoutSandbox(env, dir)
	if err != nil {
		return process.Exit{}, err
	}
	defer stopSigning()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return process.Exit{}, err
	}
	r.proxy.Serve(listener)
	env = r.withGitRemotes(withVariables(env, variables))
	env = r.withProxy(env, listener.Addr().String(), slices.ContainsFunc(r.targets(), network.Target.IsLoopback))
	return process.Run(r.Command, env, r.Client.Folder)
}
