package scrub

// Most secrets are long, and made of the bytes of a token alone. However such a secret is encoded, escaped or wrapped,
// it takes up an unbroken run of those bytes and the bytes of escapes, and the run is no shorter than the needle. So
// text that has no such run need not be searched. The classes of bytes are fixed, so that the time which this takes
// does not depend on which bytes the secret has.

// tokenBytes are those of the usual secrets, and of hex and base64.
const tokenBytes = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz-_.~+/="

// maxRun is the longest run that is asked for. A longer one would rule out little more.
const maxRun = 64

var (
	isTokenByte = byteSet(tokenBytes)
	// isRunByte has every byte that can stand in a match of a token: in an escape, a line end or padding too.
	// A byte that is missed here is a secret that leaks.
	isRunByte = byteSet(tokenBytes + introducers + "#;" + "\r\n" + "\x00")
)

func byteSet(members string) (set [256]bool) {
	for _, b := range []byte(members) {
		set[b] = true
	}
	return set
}

// leastRun returns the length of the run that every match of n begins with, which is 0 unless n is a token.
func (n needle) leastRun() int {
	for _, b := range []byte(n.text) {
		if !isTokenByte[b] {
			return 0
		}
	}
	return min(len(n.text), maxRun)
}

// nextRun returns the first offset, from at on, at which a run of length bytes begins, or else len(text).
func nextRun(text []byte, at, length int) int {
	for at+length <= len(text) {
		// The bytes are read from the last to the first, since one that breaks the run rules out all before it.
		window := text[at : at+length]
		last := len(window) - 1
		for last >= 0 && isRunByte[window[last]] {
			last--
		}
		if last < 0 {
			return at
		}
		at += last + 1
	}
	return len(text)
}
