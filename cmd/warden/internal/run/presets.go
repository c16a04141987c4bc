package run

import (
	"fmt"
	"slices"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/httpapi"
	"github.com/warden/warden/broker/kind/signing"
	"github.com/warden/warden/cmd/warden/internal/ui"
)

// A servedPreset is a preset that the proxy serves.
type servedPreset struct {
	name  string
	rules *httpapi.Rules
}

// choosePresets finds the presets that the proxy serves, and narrows the client to what the options name.
func (r *run) choosePresets() error {
	if refusal := r.Client.CheckDefault(r.Policy); refusal != nil {
		return refusal
	}
	choose := r.serveAllPresets
	if r.Presets != nil {
		choose = r.serveNamedPresets
	}
	if err := choose(); err != nil {
		return err
	}
	if r.Env != "" {
		r.Client.NarrowEnvs("this run's --env", []string{r.Client.DefaultEnv})
	}
	r.Client.NarrowPresets("this run's --preset", r.Presets)
	return nil
}

func (r *run) serveNamedPresets() error {
	for _, name := range r.Presets {
		p, err := r.loadPreset(name)
		if err != nil {
			return err
		}
		r.serve(name, p)
	}
	return nil
}

// serveAllPresets leaves out the API of the agent's own model, so that the agent keeps its login.
func (r *run) serveAllPresets() error {
	names, err := r.Home.PresetNames()
	if err != nil {
		return err
	}
	for _, name := range names {
		if !r.Client.HasPreset(name) {
			continue
		}
		p, err := r.loadPreset(name)
		if err != nil {
			ui.Warn(fmt.Errorf("leaving out preset %s: %w", name, err))
			continue
		}
		if !r.isAgentsModel(p) {
			r.serve(name, p)
		}
	}
	return nil
}

// loadPreset returns a preset as it is in the run's environment.
func (r *run) loadPreset(name string) (*kind.Preset, error) {
	confirmed, err := r.Policy.Preset(name)
	if err != nil {
		return nil, err
	}
	if !r.Client.HasPreset(name) {
		return nil, fmt.Errorf("the project's %s leaves preset %s out", home.ProjectFile, name)
	}
	confirmed, refusal := r.Client.InEnv(confirmed, r.Env)
	if refusal != nil {
		return nil, refusal
	}
	return confirmed.Preset, nil
}

func (r *run) serve(name string, p *kind.Preset) {
	if rules, isHTTP := p.Rules.(*httpapi.Rules); isHTTP {
		r.served = append(r.served, servedPreset{name: name, rules: rules})
	}
	if rules, isSigning := p.Rules.(*signing.Rules); isSigning && !p.Approval.Denies() {
		r.signers = append(r.signers, signer{name: name, rules: rules})
	}
	if p.Kind.Serve != nil && !p.Rules.About().ToolsOnly {
		r.servedByKind = append(r.servedByKind, p)
	}
}

// isAgentsModel reports whether p is for the API of the launched agent's own model.
func (r *run) isAgentsModel(p *kind.Preset) bool {
	rules, isHTTP := p.Rules.(*httpapi.Rules)
	return isHTTP && slices.Contains(r.agent.ModelOrigins, rules.Origin())
}

// presetsByOrigin returns the names of the served presets, in order of preference.
func (r *run) presetsByOrigin() map[string][]string {
	byOrigin := map[string][]string{}
	for _, p := range r.served {
		byOrigin[p.rules.Origin()] = append(byOrigin[p.rules.Origin()], p.name)
	}
	return byOrigin
}
