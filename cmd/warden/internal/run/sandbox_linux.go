package run

import (
	"os"
	"runtime/debug"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
	"github.com/warden/warden/cmd/warden/internal/sandbox/agent"
	"github.com/warden/warden/cmd/warden/internal/sandbox/bwrap"
	"github.com/warden/warden/cmd/warden/internal/sandbox/furnish"
	"github.com/warden/warden/cmd/warden/internal/sandbox/guard"
	"github.com/warden/warden/cmd/warden/internal/sandbox/process"
	"github.com/warden/warden/cmd/warden/internal/sandbox/trap"
	"github.com/warden/warden/cmd/warden/internal/sandbox/tree"
	"github.com/warden/warden/cmd/warden/internal/sandbox/view"
	"github.com/warden/warden/cmd/warden/internal/ui"
)

const startingGCPercent = 400

// A sandboxed run has a view of the host's files, a guard over some of them, and a network of its own.
type sandboxed struct {
	*run
	project sandbox.Project
	// binary is Warden's own program.
	binary string
	view   *view.View
	// tree is the walk through the writable folders.
	tree  *tree.Tree
	git   repositories
	guard *guard.Guard
	masking
	// agentState is nil unless the command is a known agent.
	agentState *agent.State
	// signer is nil unless git can sign.
	signer *signer
	// env is the command's environment.
	env []string
	// findings are what the user is told of the plan.
	findings findings

	// usualGCPercent is put back when the command starts.
	usualGCPercent int

	box     *bwrap.Box
	network networking
}

// inSandbox runs the command in a sandbox.
func (r *run) inSandbox() (process.Exit, error) {
	if err := bwrap.Check(); err != nil {
		return process.Exit{}, err
	}
	// A start makes a few MiB of garbage, and collecting it at once would add a tenth to its time.
	s := &sandboxed{run: r, usualGCPercent: debug.SetGCPercent(startingGCPercent)}
	if err := s.plan(); err != nil {
		return process.Exit{}, err
	}
	if err := s.saveFlags(); err != nil {
		return process.Exit{}, err
	}
	if s.Explain {
		return process.Exit{}, ui.Print(s.explanation())
	}
	if len(s.Command) == 0 {
		return process.Exit{}, nil
	}
	ui.Say(s.openingLines()...)
	if err := s.prepareNetwork(); err != nil {
		return process.Exit{}, err
	}
	_ = s.rememberStored() // If this fails, the next run reads them again.
	if err := s.beginHistory(); err != nil {
		return process.Exit{}, err
	}
	defer s.endHistory()
	if err := s.startGuard(); err != nil {
		return process.Exit{}, err
	}
	defer s.finishGuard()
	return s.runInBox()
}

// plan decides all that the command will find. It changes nothing on disk.
func (s *sandboxed) plan() error {
	var err error
	s.project, err = sandbox.FindProject(s.Client.Folder)
	if err != nil {
		return err
	}
	s.binary, err = os.Executable()
	if err != nil {
		return err
	}
	steps := []func() error{
		s.planMasker, s.planView, s.planGit, s.planEnv, s.planSigning, s.planAgentEnv, s.planServices, s.planNetwork,
		s.planMasks, s.planGuard,
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// runInBox makes the sandbox, serves it, and runs the command. When it returns, nothing is left running inside.
func (s *sandboxed) runInBox() (process.Exit, error) {
	if err := furnish.PrivateFolders(s.view.Plan, s.project.State); err != nil {
		return process.Exit{}, err
	}
	reportStrays := s.watchForStrays()
	defer reportStrays()
	finishAgent, err := s.startAgent()
	if err != nil {
		return process.Exit{}, err
	}
	defer finishAgent()
	s.box, err = bwrap.Open(bwrap.Spec{
		Plan:    s.view.Plan,
		Pins:    s.guard.Pins(),
		Binary:  s.binary,
		Folder:  s.project.Folder,
		Command: s.Command,
	})
	if err != nil {
		return process.Exit{}, err
	}
	defer s.box.Close()

	listener, err := s.box.Listen(sandbox.BrokerSocket)
	if err != nil {
		return process.Exit{}, err
	}
	stopServing := s.Inside(s.broker, s.Client).Start(listener)
	defer stopServing()
	stopSigning, err := s.serveSigning()
	if err != nil {
		return process.Exit{}, err
	}
	defer stopSigning()

	networkHandlers, err := s.openNetwork()
	if err != nil {
		return process.Exit{}, err
	}
	defer s.closeNetwork()
	if err := s.guard.Attach(s.box); err != nil {
		return process.Exit{}, err
	}
	if err := s.trap(append(networkHandlers, s.guard.Handler())); err != nil {
		return process.Exit{}, err
	}
	stopKeeping := s.keepNewWorktrees()
	defer stopKeeping()
	debug.SetGCPercent(s.usualGCPercent)
	return s.box.Run(s.env)
}

// trap lets handlers answer the command's calls. If the kernel refuses that, the run makes do without.
func (s *sandboxed) trap(handlers []trap.Handler) error {
	refused := s.box.Trap(handlers, ui.Warn)
	if err := s.guard.Watch(refused == nil); err != nil {
		return err
	}
	if refused == nil {
		return nil
	}
	return s.networkWithoutTrap(refused)
}
