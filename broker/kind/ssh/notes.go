package ssh

import (
	"fmt"
	"strings"

	"github.com/warden/warden/broker/kind/ssh/internal/files"
	"github.com/warden/warden/preset"
)

// notes tell the person who has added a preset what it allows, and the next step.
func (p *Rules) notes() []string {
	way := p.server().String()
	if len(p.Jump) > 0 {
		way += " through " + strings.Join(p.Jump, ", ")
	}
	notes := []string{"It logs in to " + way + "."}
	var named []string
	for _, command := range p.Commands {
		named = append(named, command.Name)
	}
	for _, list := range []struct {
		what  string
		items []string
	}{
		{"commands that fit", p.AllowedCommands},
		{"reads that fit", p.ReadCommands},
		{"the named commands", named},
		{"files that fit", p.SFTPAllowedPaths},
	} {
		if len(list.items) > 0 {
			notes = append(notes, fmt.Sprintf("It allows %s %s.", list.what, preset.Brief(list.items)))
		}
	}
	if p.asksForAnyCommand() {
		notes = append(notes, "It has no allowed_commands, so any further command may be asked for. "+
			"Each one asks you, whatever the preset's approval.")
	}
	if p.Git {
		notes = append(notes, "It allows git.")
	}
	return append(notes, "Next: "+p.nextStep())
}

func (p *Rules) nextStep() string {
	const tryIt = "try it with: warden call %s %s '%s'"
	switch {
	case p.Git:
		return "`warden run -- git fetch`, in a clone from this host."
	case len(p.named) > 0:
		return fmt.Sprintf(tryIt, p.name, runTool.Name, `{"command":"`+p.named[0].Name+`","params":{…}}`)
	case p.usesExec():
		return fmt.Sprintf(tryIt, p.name, execTool.Name, `{"command":"…"}`)
	case len(p.files) > 0:
		return fmt.Sprintf(tryIt, p.name, files.Tool.Name, `{"direction":"get","remote":"/…"}`)
	default:
		return "to give it named commands, run `warden preset edit " + p.name + "`."
	}
}
