package doctor

import (
	"context"
	"errors"
	"io/fs"
	"os/exec"
	"strings"

	"github.com/warden/warden/approval"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/keychain"
)

// checkApproval lists the channels by which a question can reach a person.
func checkApproval(h *home.Home, policy *home.Policy) *area {
	a := &area{name: "approval"}
	err := approval.CheckSocketDir(approval.SocketDir(h.Dir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		a.add(Fault, "%v; remove it", err)
	}

	channels := []string{"the inbox"}
	desktop := approval.NewDesktop(keychain.FindSessionBus)
	if description := desktop.Describe(context.Background()); description != "" {
		channels = append(channels, description)
	}
	if command := policy.Settings().Approval.Command; len(command) > 0 {
		if _, err := exec.LookPath(command[0]); err != nil {
			a.add(Fault, "approval.command cannot run (%v); set it again with `warden config set`", err)
		}
		channels = append(channels, "approval.command")
	}
	if len(channels) == 1 {
		a.add(Warning, "there is no notification daemon; keep `warden approve` open, or set approval.command")
	}
	return a.otherwise("%s", strings.Join(channels, ", "))
}
