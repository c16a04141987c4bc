package main

import (
	"github.com/spf13/cobra"

	"github.com/warden/warden/cmd/warden/internal/doctor"
)

func (a *app) doctorCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:     "doctor",
		Short:   "Check the set-up, and say how to mend what is wrong; sends no request",
		Example: "  warden doctor",
		Args:    arguments(0, 0),
		RunE: a.withHome(func(*cobra.Command, []string) error {
			findings := doctor.Examine(a.home)
			headings := []string{"LEVEL", "AREA", "FINDING"}
			if err := printList(findings, asJSON, "", headings, findingRow); err != nil {
				return err
			}
			if doctor.HasFault(findings) {
				return errShown
			}
			return nil
		}),
	}
	jsonFlag(command, &asJSON)
	return command
}

func findingRow(f doctor.Finding) []string { return []string{string(f.Level), f.Area, f.Text} }
