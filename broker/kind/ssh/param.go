package ssh

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/warden/warden/broker/kind/ssh/internal/shell"
	"github.com/warden/warden/preset"
)

const (
	textType = "text"
	intType  = "int"
	enumType = "enum"
)

// A param is a compiled Param.
type param struct {
	Param
	pattern     preset.Pattern
	least, most int64
}

func (p Param) compile(budget *preset.PatternBudget) (param, error) {
	p.Type = p.cleanType()
	hasRange := p.Min != nil || p.Max != nil
	switch {
	case !slices.Contains([]string{textType, intType, enumType}, p.Type):
		return param{}, errors.New("type must be text, int or enum")
	case p.Pattern != "" && p.Type != textType, hasRange && p.Type != intType, len(p.Values) > 0 && p.Type != enumType:
		return param{}, errors.New("pattern is for the type text, min and max for int, and values for enum")
	}
	compiled := param{Param: p, most: math.MaxInt64}
	switch p.Type {
	case intType:
		err := compiled.compileRange()
		return compiled, err
	case enumType:
		return compiled, p.checkEnum()
	}
	if err := budget.Spend(p.Pattern); err != nil {
		return param{}, err
	}
	var err error
	compiled.pattern, err = preset.Compile(p.Pattern)
	return compiled, err
}

// cleanType takes JSON Schema's names for the types too, since people type those.
func (p Param) cleanType() string {
	name := strings.ToLower(strings.TrimSpace(p.Type))
	isText := name == "string" || name == textType || name == ""
	switch {
	case isText && len(p.Values) > 0:
		return enumType
	case name == "integer", name == "" && (p.Min != nil || p.Max != nil):
		return intType
	case isText:
		return textType
	default:
		return name
	}
}

func (p *param) compileRange() error {
	if p.Min != nil {
		p.least = *p.Min
	}
	if p.Max != nil {
		p.most = *p.Max
	}
	if p.least < 0 || p.most < p.least {
		return errors.New("min must be from 0 to max, since a negative number could be taken for an option")
	}
	return nil
}

func (p Param) checkEnum() error {
	if len(p.Values) == 0 {
		return errors.New("an enum needs values")
	}
	for _, value := range preset.TrimAll(p.Values) {
		if err := shell.CheckValue(value); err != nil {
			return fmt.Errorf("the value %q %w", value, err)
		}
	}
	return nil
}

// check returns value in its normal form. Its error does not repeat the value.
func (p param) check(value string) (string, error) {
	if err := shell.CheckValue(value); err != nil {
		return "", err
	}
	switch {
	case p.Type == intType:
		// A program could read a leading zero as octal, so the number is written afresh.
		number, err := strconv.ParseInt(value, 10, 64)
		if err != nil || number < p.least || number > p.most {
			return "", fmt.Errorf("must be a whole number from %d to %d", p.least, p.most)
		}
		return strconv.FormatInt(number, 10), nil
	case p.Type == enumType && !slices.Contains(p.Values, value):
		return "", fmt.Errorf("must be one of %s", preset.Brief(p.Values))
	case p.Pattern != "" && !p.pattern.Matches(value):
		return "", fmt.Errorf("must match %s", p.Pattern)
	default:
		return value, nil
	}
}
