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
	// clientPatience is how long a call from an MCP client may take in all. Clients give up at 60 s.
	clientPatience = 55 * time.Second
	// approvalWait is how long a call waits for a person by default, and the most that a server allows.
	approvalWait = 45 * time.Second
	// serverGCPercent is high because the SDK's decoders make much garbage, on a heap of only a few MiB.
	serverGCPercent = 400
)

// clientFlags describe the client that this process is.
type clientFlags struct {
	env, workdir string
	wait         time.Duration
}

func (f *clientFlags) register(command *cobra.Command) {
	command.Flags().StringVar(&f.env, "env", "",
		"the `environment` to use (default: the project's, else default_env, else the only one)")
	command.Flags().StringVar(&f.workdir, "workdir", "",
		"the `folder` from which to look upward for "+home.ProjectFile+" (default: the current one)")
}

// client reads the project's file once, so that an agent's later edit of it changes nothing.
func (f *clientFlags) client() (broker.Client, error) {
	env, err := parseEnvFlag(f.env)
	if err != nil {
		return broker.Client{}, err
	}
	folder, err := filepath.Abs(f.workdir)
	if err != nil {
		return broker.Client{}, err
	}
	project, err := home.FindProject(folder)
	if err != nil {
		return broker.Client{}, err
	}
	client := broker.Client{ID: broker.NewClientID(), Folder: folder, ApprovalWait: f.wait}
	client.DefaultEnv = cmp.Or(env, project.DefaultEnv)
	client.NarrowEnvs("allowed_envs of the project's "+home.ProjectFile, project.AllowedEnvs)
	client.NarrowPresets("allowed_presets of the project's "+home.ProjectFile, project.AllowedPresets)
	return client, nil
}

func waitFlag(command *cobra.Command, wait *time.Duration) {
	command.Flags().DurationVar(wait, "approval-wait", approvalWait,
		"how long a call waits for a person before it returns approval_pending")
}

// asServer returns client with what an MCP client gets, and readies this process to serve it.
func asServer(client broker.Client) (broker.Client, error) {
	if client.ApprovalWait < 0 || client.ApprovalWait > approvalWait {
		return client, usagef("--approval-wait must be between 0s and %s, since clients give up at 60s", approvalWait)
	}
	debug.SetGCPercent(serverGCPercent)
	client.Patience = clientPatience
	client.ReadsOn = true
	client.Server = true
	client.SecretTools = true
	return client, nil
}

// checkStart stops a server whose own environment is out of its bounds. Each call is checked anyway, so the store is
// read only if there may be bounds.
func (a *app) checkStart(client broker.Client) error {
	if !client.BoundsEnvs() && !a.home.MayBoundEnvs() {
		return nil
	}
	policy, err := a.home.Policy()
	if err != nil {
		return nil //nolint:nilerr // The server still starts, so that each call can tell the agent what is wrong.
	}
	if refusal := client.CheckDefault(policy); refusal != nil {
		return refusal
	}
	return nil
}
