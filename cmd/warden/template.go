package main

import (
	"github.com/spf13/cobra"

	"github.com/warden/warden/preset"
)

// listedTemplate is one line of `preset templates`.
type listedTemplate struct {
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Secrets     []string `json:"secrets"`
	Needs       []string `json:"needs"`
	Token       string   `json:"token"`
}

func (t listedTemplate) row() []string { return []string{t.Name, t.Description} }

func presetTemplates() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:     "templates",
		Short:   "List the built-in presets",
		Example: "  warden preset templates",
		Args:    arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			all, err := listTemplates()
			if err != nil {
				return err
			}
			return printList(all, asJSON, "", []string{"NAME", "DESCRIPTION"}, listedTemplate.row)
		},
	}
	jsonFlag(command, &asJSON)
	return command
}

func listTemplates() ([]listedTemplate, error) {
	var all []listedTemplate
	for _, name := range preset.TemplateNames() {
		template, _ := preset.FindTemplate(name)
		p, err := kinds.Parse(name, template.Data)
		if err != nil {
			return nil, err
		}
		all = append(all, listedTemplate{
			Name:        name,
			Description: p.Description,
			Secrets:     p.Secrets(),
			Needs:       template.Needs,
			Token:       template.Token,
		})
	}
	return all, nil
}
