package ssh

import (
	"bytes"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/warden/warden/broker/internal/scrub"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// output is what came of a command.
type output struct {
	stdout, stderr []byte
	// exit is nil unless the command ran to its end.
	exit *exit
	// stopped is why Warden ended the command, if it did.
	stopped error
}

// outcome makes the output into a tool's result.
func (o output) outcome(scrubber *scrub.Scrubber) kind.Outcome {
	outcome := kind.Outcome{Head: o.ending(), Failed: o.exit == nil || o.exit.status != 0}
	if o.exit != nil {
		outcome.Status = o.exit.status
	} else {
		outcome.CutShort = preset.UpstreamFailed.Refuse("%s", preset.Loggable(o.ending()))
	}
	isText := utf8.Valid(o.stdout) && utf8.Valid(o.stderr)
	if !isText {
		outcome.Head += "\nBytes that are not UTF-8 are written as \\xNN."
	}
	// The pipeline scrubs the result, but would not find a secret that had been cut or escaped here.
	prepare := func(stream []byte) []byte {
		if isText && o.exit != nil {
			return stream
		}
		clean, count := scrubber.Bytes(stream)
		outcome.Redactions += count
		if o.exit == nil {
			clean = scrubber.Settled(clean)
		}
		return escapeInvalid(clean)
	}
	stdout := prepare(o.stdout)
	stderr := prepare(o.stderr)
	outcome.Body = joinStreams(stdout, stderr)
	return outcome
}

func (o output) ending() string {
	switch {
	case o.stopped != nil:
		return fmt.Sprintf("stopped by Warden: %v. What it did until then is not undone.", o.stopped)
	case o.exit == nil:
		return "no exit status: the connection ended first, so it is not known how far the command got"
	case o.exit.signal != "":
		return fmt.Sprintf("exit status %d (signal %.20q)", o.exit.status, o.exit.signal)
	default:
		return fmt.Sprintf("exit status %d", o.exit.status)
	}
}

// joinStreams leaves stdout bare if there is no stderr, so that fields can be selected from it. Otherwise the shorter
// one goes first, so that a result which is cut has some of each.
func joinStreams(stdout, stderr []byte) []byte {
	switch {
	case len(stderr) == 0:
		return stdout
	case len(stdout) == 0:
		return labelled("stderr", stderr)
	case len(stderr) < len(stdout):
		return slices.Concat(labelled("stderr", stderr), labelled("stdout", stdout))
	default:
		return slices.Concat(labelled("stdout", stdout), labelled("stderr", stderr))
	}
}

func labelled(name string, stream []byte) []byte {
	return fmt.Appendf(nil, "[%s]\n%s\n", name, bytes.TrimSuffix(stream, []byte("\n")))
}

func escapeInvalid(text []byte) []byte {
	if utf8.Valid(text) {
		return text
	}
	const digits = "0123456789abcdef"
	escaped := make([]byte, 0, len(text))
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if r == utf8.RuneError && size == 1 {
			escaped = append(escaped, '\\', 'x', digits[text[0]>>4], digits[text[0]&0xf])
		} else {
			escaped = append(escaped, text[:size]...)
		}
		text = text[size:]
	}
	return escaped
}
