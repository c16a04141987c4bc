package postgres

import (
	"strconv"
	"strings"
)

func firstWord(sql string) string {
	if words := leadingWords(sql, 1); len(words) > 0 {
		return words[0]
	}
	return ""
}

// leadingWords returns up to count of the first words, in capitals. It passes over comments and opening brackets.
func leadingWords(sql string, count int) []string {
	var words []string
	for len(words) < count {
		word, rest := cutWord(sql)
		if word == "" {
			break
		}
		words = append(words, strings.Map(upperASCII, word))
		sql = rest
	}
	return words
}

// countParams returns the highest n of a $n. It is not sure past a dollar quote, nor where a backslash may escape a
// quote, nor for a statement in which $1 may be a function's own.
func countParams(sql string) (count int, isSure bool) {
	sort := verbs[firstWord(sql)]
	if sort != query && sort != change || strings.Contains(sql, `\`) {
		return 0, false
	}
	for sql != "" {
		var word string
		word, sql = cutWord(sql)
		switch {
		case strings.HasPrefix(word, "$"):
			number, err := strconv.Atoi(word[1:])
			if err != nil {
				return 0, false
			}
			count = max(count, number)
		case word != "" || sql == "":
		case sql[0] == '\'' || sql[0] == '"':
			_, sql, _ = strings.Cut(sql[1:], sql[:1])
		default:
			sql = sql[1:]
		}
	}
	return count, true
}

// cutWord passes over comments and opening brackets. The word is empty if anything else comes first.
func cutWord(sql string) (word, rest string) {
	sql = skipToWord(sql)
	end := strings.IndexFunc(sql, func(r rune) bool { return !isWordCharacter(r) })
	if end < 0 {
		return sql, ""
	}
	return sql[:end], sql[end:]
}

func isWordCharacter(r rune) bool {
	r = upperASCII(r)
	return r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '_' || r == '$' || r >= 0x80
}

// upperASCII folds as the server does, to which a dotless i is no I.
func upperASCII(r rune) rune {
	if r >= 'a' && r <= 'z' {
		return r - 'a' + 'A'
	}
	return r
}

func skipToWord(sql string) string {
	for {
		sql = strings.TrimLeft(sql, " \t\r\n\f\v(")
		switch {
		case strings.HasPrefix(sql, "--"):
			end := strings.IndexAny(sql, "\r\n")
			if end < 0 {
				return ""
			}
			sql = sql[end:]
		case strings.HasPrefix(sql, "/*"):
			sql = skipBlockComment(sql)
		default:
			return sql
		}
	}
}

// skipBlockComment follows the server, for which comments nest.
func skipBlockComment(sql string) string {
	depth := 0
	for sql != "" {
		switch {
		case strings.HasPrefix(sql, "/*"):
			depth++
			sql = sql[2:]
		case strings.HasPrefix(sql, "*/"):
			depth--
			sql = sql[2:]
		default:
			sql = sql[1:]
		}
		if depth == 0 {
			break
		}
	}
	return sql
}
