package scrub

import "bytes"

// The functions here decide how much of a paused stream can go. They look only at classes of bytes: an agent sees
// when its own reflected text arrives, so a rule that compared it with the secret would give the secret away.

// A line that ends in this much base64 or hex may be wrapped in the middle of a secret. The shorter run counts only
// with a digit or a capital in it, so that a line which ends in an ordinary path or word does not wait.
const (
	longRun      = 32
	longMixedRun = 16
)

func isLineEnd(b byte) bool { return b == '\n' || b == '\r' }

func isDigitOrCapital(b byte) bool { return ('0' <= b && b <= '9') || ('A' <= b && b <= 'Z') }

// mayBeEncoded reports whether b can stand within base64 or hex, which may be percent- or JSON-escaped.
func mayBeEncoded(b byte) bool {
	return isDigitOrCapital(b) || ('a' <= b && b <= 'z') || bytes.IndexByte([]byte(`+/-_%\`), b) >= 0
}

// endsInLongRun reports whether line, which has no line end, may go on in the next as one encoded value.
func endsInLongRun(line []byte) bool {
	run := 0
	mixed := false
	for i := len(line) - 1; i >= 0 && run < longRun; i-- {
		if isPadding(line[i]) {
			continue
		}
		if !mayBeEncoded(line[i]) {
			break
		}
		run++
		if isDigitOrCapital(line[i]) {
			mixed = true
		}
	}
	return run >= longRun || (mixed && run >= longMixedRun)
}

// settledLines returns the length of the whole lines in text that no later byte can make part of a secret.
func settledLines(text []byte) int {
	// Once a byte that cannot be encoded has been passed, whatever is wrapped over an earlier line end is here whole.
	runEnded := false
	for at := len(text) - 1; at >= 0; at-- {
		if !isLineEnd(text[at]) {
			if !isPadding(text[at]) && !mayBeEncoded(text[at]) {
				runEnded = true
			}
			continue
		}
		line := bytes.TrimRight(text[:at], "\r\x00")
		if runEnded || !endsInLongRun(line) {
			return at + 1
		}
		at = len(line)
	}
	return 0
}

// lastEventEnd returns the end of the last blank line after from, which ends a server-sent event, or else 0.
func lastEventEnd(text []byte, from int) (end int) {
	for _, blank := range []string{"\n\n", "\r\n\r\n", "\r\r"} {
		if at := bytes.LastIndex(text[from:], []byte(blank)); at >= 0 {
			end = max(end, from+at+len(blank))
		}
	}
	return end
}
