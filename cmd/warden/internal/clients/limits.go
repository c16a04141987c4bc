package clients

import (
	"bytes"
	"errors"
	"fmt"
)

// Claude Code keeps its history in its configuration, so the size is generous.
// The JSON library has no limits: it recurses for each bracket, and keeps about 100 bytes for each value.
const (
	maxFileBytes  = 64 << 20
	maxJSONDepth  = 100
	maxJSONValues = 500_000
)

// measureJSON checks the limits on JSON with comments, and reports whether it has only comments and spaces.
func measureJSON(data []byte) (blank bool, err error) {
	var depth, values int
	blank = true
	rest := data
	for len(rest) > 0 {
		first := rest[0]
		rest = afterToken(rest)
		switch first {
		case ' ', '\t', '\r', '\n', '/':
			continue
		case '[', '{':
			depth++
			values++
		case ']', '}':
			depth--
		case ',':
			values++
		}
		blank = false
		if depth > maxJSONDepth {
			return false, fmt.Errorf("it is nested more than %d deep", maxJSONDepth)
		}
		if values > maxJSONValues {
			return false, errors.New("it has more than 500,000 values")
		}
	}
	return blank, nil
}

// afterToken steps over one string, one comment, or else one byte.
func afterToken(data []byte) []byte {
	switch {
	case data[0] == '"':
		return afterString(data)
	case bytes.HasPrefix(data, []byte("//")):
		_, rest, _ := bytes.Cut(data, []byte("\n"))
		return rest
	case bytes.HasPrefix(data, []byte("/*")):
		_, rest, _ := bytes.Cut(data[len("/*"):], []byte("*/"))
		return rest
	default:
		return data[1:]
	}
}

// afterString steps over the string that data starts with. If the string has no end, nothing is left.
func afterString(data []byte) []byte {
	for i := 1; i < len(data); i++ {
		switch data[i] {
		case '\\':
			i++
		case '"':
			return data[i+1:]
		}
	}
	return nil
}
