package mysql

import (
	"strings"

	"github.com/warden/warden/broker/kind/db"
	"github.com/warden/warden/preset"
)

// A dialect is one way in which a server may find the end of quoted text. Its sql_mode decides.
type dialect struct {
	// escaped has the quotes within which a backslash hides the next character.
	escaped string
	// brackets is set if [ and ] quote a name.
	brackets bool
}

// dialects are all that there are: the default, ANSI_QUOTES and NO_BACKSLASH_ESCAPES, each without and with MariaDB's
// MSSQL. A statement must be harmless in each.
var dialects = []dialect{
	{escaped: `'"`},
	{escaped: `'`},
	{},
	{escaped: `'"`, brackets: true},
	{escaped: `'`, brackets: true},
	{brackets: true},
}

// tokens returns a statement's words, in upper case, and its other characters, one by one. It leaves out spaces and
// comments, and of quoted text it gives only the opening quote. It refuses a comment that the server would act on.
func (d dialect) tokens(text string) ([]string, *preset.Refusal) {
	var tokens []string
	for text != "" {
		length := 1
		switch first := text[0]; {
		case first <= ' ':
		case startsLineComment(text):
			_, text, _ = strings.Cut(text, "\n")
			continue
		case strings.HasPrefix(text, "/*"):
			var comment string
			comment, text, _ = strings.Cut(text[2:], "*/")
			if refusal := checkComment(comment); refusal != nil {
				return nil, refusal
			}
			continue
		case first == '\'' || first == '"' || first == '`' || first == '[' && d.brackets:
			tokens = append(tokens, text[:1])
			length = d.quotedLength(text)
		default:
			for isWordByte(first) && length < len(text) && isWordByte(text[length]) {
				length++
			}
			tokens = append(tokens, strings.ToUpper(text[:length]))
		}
		text = text[length:]
	}
	return tokens, nil
}

// isWordByte leaves out all but ASCII, so that a keyword is found next to whatever a server may take for a space.
func isWordByte(b byte) bool {
	return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || isDigit(b) || b == '_' || b == '$'
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func startsLineComment(text string) bool {
	rest, hasDashes := strings.CutPrefix(text, "--")
	return text[0] == '#' || hasDashes && (rest == "" || rest[0] <= ' ' || rest[0] == 0x7f)
}

// quotedLength measures the quoted text that text starts with.
func (d dialect) quotedLength(text string) int {
	closing := text[0]
	if closing == '[' {
		closing = ']'
	}
	hasEscapes := strings.IndexByte(d.escaped, closing) >= 0
	for i := 1; i < len(text); i++ {
		isDoubled := text[i] == closing && i+1 < len(text) && text[i+1] == closing
		if isDoubled || hasEscapes && text[i] == '\\' {
			i++
		} else if text[i] == closing {
			return i + 1
		}
	}
	return len(text)
}

// checkComment is given what stands between /* and */.
func checkComment(comment string) *preset.Refusal {
	upper := strings.ToUpper(comment)
	isHint := strings.HasPrefix(comment, "+")
	switch {
	case strings.HasPrefix(upper, "!") || strings.HasPrefix(upper, "M!") || strings.HasPrefix(upper, "T!"):
		return db.StatementNotAllowed.Refuse("the server runs what is in a /*! or /*M! comment; write it without one")
	case strings.Contains(comment+"*", "/*") || isHint && strings.ContainsAny(comment, "'\"`"):
		return db.StatementNotAllowed.Refuse("servers disagree on where a comment ends that has /* in it, or a hint " +
			"that has quotes; leave them out")
	case isHint && (strings.Contains(upper, "SET_VAR") || strings.Contains(upper, "MAX_EXECUTION_TIME")):
		return db.StatementNotAllowed.Refuse("a hint cannot change the session's settings; leave it out")
	default:
		return nil
	}
}

// hasKeyword reports whether a server may find the keyword among tokens. It needs no space after a number or \N, as
// in 1e1INTO.
func hasKeyword(tokens []string, keyword string) bool {
	for i, token := range tokens {
		before, found := strings.CutSuffix(token, keyword)
		if !found {
			continue
		}
		isAfterNull := before == "N" && i > 0 && tokens[i-1] == `\`
		if before == "" || isDigit(before[len(before)-1]) || isAfterNull {
			return true
		}
	}
	return false
}
