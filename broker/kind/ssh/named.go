package ssh

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/ssh/internal/shell"
	"github.com/warden/warden/broker/rawjson"
	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

var paramGroup = &kind.DetailGroup{Key: "params", Label: "Param", Separator: "="}

var runTool = kind.Tool{
	Name:        "ssh_run",
	Description: "Run one of an SSH preset's named commands.",
	Arguments: []kind.Argument{
		kind.NewArgument("command", "string", "Its name, from list_presets").Require(),
		kind.NewArgument("params", "object", "A value for each of its params"),
	},
	Parse: parseRun,
}

// A namedCommand is a compiled [[command]].
type namedCommand struct {
	*Command
	template shell.Template
	params   map[string]param
}

func (p *Rules) loadNamedCommands(budget *preset.PatternBudget) error {
	for i := range p.Commands {
		compiled, key, err := p.Commands[i].compile(budget)
		if err == nil && p.findNamed(compiled.Name) != nil {
			key = "name"
			err = errors.New("another command has this name")
		}
		if err != nil {
			return &tomlfile.KeyError{Key: "command." + key, Index: i, Err: err}
		}
		p.named = append(p.named, compiled)
	}
	return nil
}

// compile also cleans c in place. With an error it returns the key at fault.
func (c *Command) compile(budget *preset.PatternBudget) (_ *namedCommand, key string, err error) {
	c.Name = strings.TrimSpace(c.Name)
	if err := preset.CheckName(c.Name); err != nil {
		return nil, "name", err
	}
	if c.Approval != "" {
		if c.Approval, err = preset.ParseApproval(string(c.Approval)); err != nil {
			return nil, "approval", err
		}
	}
	compiled := &namedCommand{Command: c, params: map[string]param{}}
	names := slices.Sorted(maps.Keys(c.Params))
	for _, name := range names {
		if compiled.params[name], err = c.Params[name].compile(budget); err != nil {
			return nil, "params." + name, err
		}
		c.Params[name] = compiled.params[name].Param
	}
	c.Template = strings.TrimSpace(strings.ReplaceAll(c.Template, "\r\n", "\n"))
	if c.Template == "" || len(c.Template) > maxCommandBytes || strings.Contains(c.Template, "\x00") {
		return nil, "template", errors.New("must be a command of at most 8 KiB")
	}
	if compiled.template, err = shell.ParseTemplate(c.Template, names); err != nil {
		return nil, "template", err
	}
	return compiled, "", nil
}

func (p *Rules) findNamed(name string) *namedCommand {
	if i := slices.IndexFunc(p.named, func(c *namedCommand) bool { return c.Name == name }); i >= 0 {
		return p.named[i]
	}
	return nil
}

// A runRequest asks for a named command.
type runRequest struct {
	name   string
	params []kind.Field
}

func parseRun(arguments kind.Arguments) (kind.Request, *preset.Refusal) {
	r := &runRequest{}
	addParam := func(name string, value jsontext.Value) *preset.Refusal {
		text, isScalar := rawjson.Scalar(value)
		if !isScalar {
			return preset.InvalidRequest.Refuse("parameter %.40q must be a string or a number", name)
		}
		r.params = append(r.params, kind.Field{Name: name, Value: text})
		return nil
	}
	return r, cmp.Or(arguments.Decode("command", &r.name), kind.EachMember("params", arguments["params"], addParam))
}

func (r *runRequest) Describe() kind.Action {
	return kind.Action{Verb: "run", Object: r.name, Details: []kind.Details{{Group: paramGroup, Fields: r.params}}}
}

func (r *runRequest) check(p *Rules) (kind.Grant, *preset.Refusal) {
	named := p.findNamed(strings.TrimSpace(r.name))
	if named == nil {
		var names []string
		for _, c := range p.named {
			names = append(names, c.Name)
		}
		return nil, CommandNotAllowed.Refuse("preset %s has no command of this name; it has %s",
			preset.Loggable(p.name), preset.Brief(names))
	}
	values, refusal := named.checkValues(r.params)
	if refusal != nil {
		return nil, refusal
	}
	command, hasQuotes := named.template.Fill(values)
	if len(command) > maxCommandBytes {
		return nil, commandTooLarge(command)
	}

	// The log has the command's name, and not its values. A person sees the whole command, as the body.
	action := p.commandAction(command, "command "+named.Name)
	action.Verb = "run"
	action.Object = named.Name
	action.Sentence = named.Description
	action.Body = []byte(command)
	action.Approval = cmp.Or(named.Approval, p.approval)
	action.Read = named.Read
	shown := kind.Details{Group: paramGroup}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		shown.Fields = append(shown.Fields, kind.Field{Name: name, Value: values[name]})
	}
	action.Details = []kind.Details{shown}
	return &commandGrant{rules: p, action: action, command: command, recall: named.Name, hasQuotes: hasQuotes}, nil
}

// checkValues returns a value for each parameter, in its normal form.
func (c *namedCommand) checkValues(given []kind.Field) (map[string]string, *preset.Refusal) {
	refuse := func(name string, err error) *preset.Refusal {
		return CommandNotAllowed.Refuse("parameter %s of command %s %v",
			preset.Loggable(name), preset.Loggable(c.Name), preset.Loggable(err))
	}
	values := map[string]string{}
	for _, field := range given {
		p, isKnown := c.params[field.Name]
		if !isKnown {
			return nil, CommandNotAllowed.Refuse("command %s has no parameter %.40q; it has %s",
				preset.Loggable(c.Name), field.Name, preset.Brief(slices.Collect(maps.Keys(c.params))))
		}
		if _, isRepeated := values[field.Name]; isRepeated {
			return nil, refuse(field.Name, errors.New("is given twice"))
		}
		value, err := p.check(field.Value)
		if err != nil {
			return nil, refuse(field.Name, err)
		}
		values[field.Name] = value
	}
	for _, name := range slices.Sorted(maps.Keys(c.params)) {
		if _, isGiven := values[name]; !isGiven {
			return nil, refuse(name, errors.New("is missing"))
		}
	}
	return values, nil
}
