package main

import (
	"github.com/spf13/cobra"

	"github.com/warden/warden/preset"
)

func presetTemplates() *cobra.Command {
	type entry struct {
		Name        string   `json:"name"`
		Description string   `json:"description"`
		Secrets     []string `json:"secrets"`
		Needs       []string `json:"needs"`
		Token       string   `json:"token"`
	}
	var asJSON bool
	command := &cobra.Command{
		Use: "templates", Short: "List the built-in presets", Example: "  warden preset templates", Args: arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			var all []entry
			for _, name := range preset.TemplateNames() {
				template, _ := preset.FindTemplate(name)
				p, err := kinds.Parse(name, template.Data)
				if err != nil {
					return err
				}
				all = append(all, entry{name, p.Description, p.Secrets(), template.Needs, template.Token})
			}
			return printList(all, asJSON, "", []string{"NAME", "DESCRIPTION"}, func(t entry) []string { return []string{t.Name, t.Description} })
		},
	}
	jsonFlag(command, &asJSON)
	return command
}
