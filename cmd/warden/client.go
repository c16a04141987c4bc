package main

import (
	"cmp"
	"path/filepath"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"

	"github.com/warden/warden/broker"
	"github.com/warden/warden/broker/home"
)

const (
	// MCP clients give up on a call at 60 s.
	clientPatience = 55 * time.Second
	approvalWait   = 45 * time.Second
)

// clientFlags describe the client that this process is.
type clientFlags struct {
	env, workdir string
	wait         time.Duration
}

func (f *clientFlags) register(command *cobra.Command) {
	command.Flags().StringVar(&f.env, "env", "", "the `environment` to use (default: the project's, else default_env, else the only one)")
	command.Flags().StringVar(&f.workdir, "workdir", "", "the `folder` from which to look upward for "+home.ProjectFile+" (default: the current one)")
}

// client reads the project's file once, so that an agent's later edit of it changes nothing.
func (f *clientFlags) client() (client broker.Client, err error) {
	client = broker.Client{ID: broker.NewClientID(), ApprovalWait: f.wait}
	env, err := parseEnvFlag(f.env)
	if err != nil {
		return client, err
	}
	if client.Folder, err = filepath.Abs(f.workdir); err != nil {
		return client, err
	}
	project, err := home.FindProject(client.Folder)
	client.DefaultEnv = cmp.Or(env, project.DefaultEnv)
	client.NarrowEnvs("allowed_envs of the project's "+home.ProjectFile, project.AllowedEnvs)
	client.NarrowPresets("allowed_presets of the project's "+home.ProjectFile, project.AllowedPresets)
	return client, err
}

func waitFlag(command *cobra.Command, wait *time.Duration) {
	command.Flags().DurationVar(wait, "approval-wait", approvalWait, "how long a call waits for a person before it returns approval_pending")
}

// asServer makes client an MCP client's, and readies this process to serve it.
func asServer(client broker.Client) (broker.Client, error) {
	if client.ApprovalWait < 0 || client.ApprovalWait > approvalWait {
		return client, usagef("--approval-wait must be between 0s and %s, since clients give up at 60s", approvalWait)
	}
	debug.SetGCPercent(400) // the SDK's decoders make much garbage, on a heap of a few MiB
	client.Patience, client.ReadsOn, client.Server, client.SecretTools = clientPatience, true, true, true
	return client, nil
}

// checkStart stops a server whose own environment is out of its bounds. Each call is checked anyway, so the store is
// read only if there may be bounds.
func (a *app) checkStart(client broker.Client) error {
	if !client.BoundsEnvs() && !a.home.MayBoundEnvs() {
		return nil
	}
	if policy, err := a.home.Policy(); err == nil {
		if refusal := client.CheckDefault(policy); refusal != nil {
			return refusal
		}
	}
	return nil
}
