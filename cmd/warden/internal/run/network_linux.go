package run

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/warden/warden/cmd/warden/internal/sandbox/network"
	"github.com/warden/warden/cmd/warden/internal/sandbox/trap"
	"github.com/warden/warden/cmd/warden/internal/trust"
	"github.com/warden/warden/cmd/warden/internal/ui"
)

// networking is the state of a run's network.
type networking struct {
	*network.Network
	// certificateFolders must exist before there is a sandbox.
	certificateFolders []trust.FolderCopy
	// usesVariables is set once programs are led to Warden by the proxy's variables, and not by the trap.
	usesVariables bool
}

// planNetwork adds the files and variables that lead programs to Warden, and make them trust it.
func (s *sandboxed) planNetwork() error {
	network.PlanResolver(s.view.Plan, "/etc", s.ownName())
	s.env = withoutProxy(s.env)
	s.findings.network = s.describeNetwork()
	return s.planTrust()
}

// ownName returns this machine's name, unless the user has named it as a host to be reached.
func (s *sandboxed) ownName() string {
	name, _ := os.Hostname() // Without one, there is localhost.
	if slices.ContainsFunc(s.targets(), func(t network.Target) bool { return strings.EqualFold(t.Host, name) }) {
		return ""
	}
	return name
}

func (s *sandboxed) planTrust() error {
	roots, err := s.roots()
	if err != nil {
		return err
	}
	planned, err := trust.Plan(s.view.Plan, trust.Spec{Roots: roots, Root: "/", Cache: s.Home.Dir, Getenv: os.Getenv})
	if err != nil {
		return err
	}
	s.network.certificateFolders = planned.Folders
	s.env = withVariables(s.env, planned.Variables)
	return nil
}

func (s *sandboxed) describeNetwork() []string {
	sentences := []string{"Every TCP connection goes through Warden, and nothing else leaves the sandbox."}
	if len(s.AllowedHosts) > 0 {
		sentences = append(sentences, fmt.Sprintf("You have allowed %s.", strings.Join(s.AllowedHosts, ", ")))
	}
	if s.OnlyPresets {
		sentences = append(sentences, "Every other host is refused, but for the presets' own and their downloads.")
	} else {
		sentences = append(sentences, "Other hosts are open and logged, but for this machine and link-local addresses.")
	}
	sentences = append(sentences, "The loopback is the sandbox's own.")
	for _, target := range s.targets() {
		if target.IsLoopback() {
			sentences = append(sentences, target.String()+" leads to this machine's, unless a server inside has it.")
		}
	}
	for _, p := range s.published {
		sentences = append(sentences, fmt.Sprintf("Port %d is published at localhost:%d.", p.Inside, p.Outside))
	}
	return sentences
}

// prepareNetwork makes the files that the plan shows, before there is a sandbox.
func (s *sandboxed) prepareNetwork() error {
	for _, folder := range s.network.certificateFolders {
		if err := folder.Make(); err != nil {
			return fmt.Errorf("copying the system's certificates: %w", err)
		}
	}
	return nil
}

// openNetwork serves the sandbox's network, and returns the handlers that it needs.
func (s *sandboxed) openNetwork() ([]trap.Handler, error) {
	var err error
	s.network.Network, err = network.Open(network.Config{
		Socket:        s.box.Socket,
		Proxy:         s.proxy,
		Targets:       s.targets(),
		Published:     s.published,
		GoesOnWithout: s.goesOnWithout,
		Tell:          s.hints.tell,
	})
	if err != nil {
		return nil, err
	}
	handler, refused := s.network.Intercept()
	if refused != nil {
		return nil, s.networkWithoutTrap(refused)
	}
	return []trap.Handler{handler}, nil
}

// goesOnWithout lets a run start although a saved port is taken, as it is for the second run in a project.
func (s *sandboxed) goesOnWithout(port network.Publication, err error) bool {
	for _, text := range s.givenPorts {
		if given, _ := network.ParsePublication(text); given == port {
			return false
		}
	}
	ui.Warn(fmt.Errorf("this run does not publish its saved port: %w", err))
	return true
}

// networkWithoutTrap leads programs to Warden where the kernel has refused the trap.
func (s *sandboxed) networkWithoutTrap(refused error) error {
	if s.network.usesVariables {
		return nil
	}
	s.network.usesVariables = true
	address, err := s.network.ServeProxy()
	if err != nil {
		return err
	}
	// A target with every port of the loopback can have no listeners of its own.
	hasEveryPort := func(t network.Target) bool { return t.IsLoopback() && t.Port == 0 }
	s.env = s.withProxy(s.env, address, slices.ContainsFunc(s.targets(), hasEveryPort))
	ui.Warn(fmt.Errorf("only programs that heed HTTPS_PROXY can reach the network, since this system "+
		"does not let Warden take their connections (%w)", refused))
	if addresses := s.placesWithoutTrap(); len(addresses) > 0 {
		ui.Warn(fmt.Errorf("so programs cannot use the presets at %s; Warden's tools still can", firstFew(addresses)))
	}
	return nil
}

func (s *sandboxed) closeNetwork() { s.network.Close() }
