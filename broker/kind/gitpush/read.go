package gitpush

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/warden/warden/preset"
)

// MaxBytes is the most that Read takes, which is enough for about 8,000 refs.
const MaxBytes = 1 << 20

const (
	maxOptions = 100
	sha1Digits = 40
	// sha256Digits is the length of an id if the client names that format among its capabilities.
	sha256Digits = 64
)

// knownCapabilities leave the meaning of the commands as it is shown. Those that end in "=" take any value.
var knownCapabilities = []string{
	"report-status", "report-status-v2", "side-band", "side-band-64k", "quiet", "atomic", "ofs-delta", "delete-refs",
	"push-options", "object-format=sha1", "object-format=sha256", "agent=", "session-id=",
}

// Read reads a push up to its pack, and takes no byte of that. It refuses whatever a server could read in another
// way. It never waits for more than a client sends before it listens, so source may be a live stream.
//
// With a refusal, the push has no commands, and serves only to Report that refusal.
func Read(source io.Reader) (*Push, *preset.Refusal) {
	r := &reader{packets: packetReader{source: source, left: MaxBytes}, seen: map[string]bool{}}
	err := r.readCommands()
	if err == nil && r.push.has("push-options") {
		err = r.readOptions()
	}
	if err == nil {
		return &r.push, nil
	}
	code := preset.InvalidRequest
	if errors.Is(err, errTooLong) {
		code = preset.TooLarge
	}
	unread := &Push{capabilities: r.push.capabilities}
	return unread, code.Refuse("the push cannot be checked: %v", preset.Loggable(err))
}

// A reader's errors quote nothing of the push.
type reader struct {
	packets packetReader
	push    Push
	seen    map[string]bool
}

func (p *Push) has(capability string) bool { return slices.Contains(p.capabilities, capability) }

func (r *reader) readCommands() error {
	for {
		packet, err := r.packets.next()
		if err != nil || packet == "" {
			return err
		}
		if r.push.Signed {
			return errors.New("something follows its certificate")
		}
		if err := r.readLine(strings.TrimSuffix(packet, "\n")); err != nil {
			return err
		}
	}
}

func (r *reader) readLine(line string) error {
	if id, isShallow := strings.CutPrefix(line, "shallow "); isShallow {
		if !isID(id, sha1Digits) && !isID(id, sha256Digits) {
			return errors.New("a shallow line has a bad object id")
		}
		return nil
	}
	// Only the first command has capabilities. On a later one, git would heed them and other servers would not.
	if len(r.push.Commands) > 0 {
		return r.addCommand(line)
	}
	line, capabilities, _ := strings.Cut(line, "\x00")
	if err := r.setCapabilities(capabilities); err != nil {
		return err
	}
	if line == "push-cert" {
		return r.readCertificate()
	}
	return r.addCommand(line)
}

func (r *reader) setCapabilities(list string) error {
	r.push.capabilities = strings.FieldsFunc(list, func(c rune) bool { return c == ' ' })
	for _, capability := range r.push.capabilities {
		name, value, _ := strings.Cut(capability, "=")
		isKnown := slices.Contains(knownCapabilities, capability) || slices.Contains(knownCapabilities, name+"=")
		// A server that only searches the list would find an option's capability within a value too.
		if !isKnown || !isText(value) || strings.Contains(value, "push-options") {
			return errors.New("it asks for a capability that Warden does not know")
		}
	}
	if r.push.has("object-format=sha1") && r.push.has("object-format=sha256") {
		return errors.New("it names two object formats")
	}
	return nil
}

func (r *reader) addCommand(line string) error {
	digits := sha1Digits
	if r.push.has("object-format=sha256") {
		digits = sha256Digits
	}
	words := strings.SplitN(line, " ", 3)
	if len(words) != 3 || !isID(words[0], digits) || !isID(words[1], digits) {
		return errors.New("a command is not two object ids and a ref")
	}
	command := Command{Old: words[0], New: words[1], Ref: words[2]}
	if !IsRef(command.Ref) {
		return errors.New("a ref's name is not a valid one under refs/, in UTF-8")
	}
	if r.seen[command.Ref] {
		return errors.New("it names a ref twice")
	}
	r.seen[command.Ref] = true
	r.push.Commands = append(r.push.Commands, command)
	return nil
}

func isID(text string, digits int) bool {
	return len(text) == digits && strings.Trim(text, "0123456789abcdef") == ""
}

// readCertificate reads a signed push: a head, an empty line, the commands and a signature. The head repeats the
// options, and git refuses a push whose own options differ from those.
func (r *reader) readCertificate() error {
	r.push.Signed = true
	lines, err := r.certificateLines()
	if err != nil {
		return err
	}
	beginsSignature := func(line string) bool { return strings.HasPrefix(line, "-----BEGIN ") }
	gap := slices.Index(lines, "")
	signature := slices.IndexFunc(lines, beginsSignature)
	// git takes all before the last signature for commands, so there must be only one.
	if gap < 1 || signature < gap+2 || slices.ContainsFunc(lines[signature+1:], beginsSignature) {
		return errors.New("its certificate is not a head, commands and one signature")
	}
	// It would also read on through a signature of a sort that it does not know.
	if !slices.Contains(signatureStarts, lines[signature]) {
		return errors.New("its certificate has an unknown sort of signature")
	}
	hasOptions := slices.ContainsFunc(lines[:gap], func(line string) bool {
		return strings.HasPrefix(line, "push-option")
	})
	if hasOptions && !r.push.has("push-options") {
		return errors.New("its certificate has options that the push does not")
	}
	for _, line := range lines[gap+1 : signature] {
		if err := r.addCommand(line); err != nil {
			return err
		}
	}
	return nil
}

var signatureStarts = []string{
	"-----BEGIN PGP SIGNATURE-----", "-----BEGIN SSH SIGNATURE-----", "-----BEGIN SIGNED MESSAGE-----",
}

func (r *reader) certificateLines() ([]string, error) {
	// git drops what a longer line has past its buffer.
	const maxLine = 4000
	var lines []string
	for {
		packet, err := r.packets.next()
		if err != nil {
			return nil, err
		}
		if packet == "push-cert-end\n" {
			return lines, nil
		}
		line, isWhole := strings.CutSuffix(packet, "\n")
		if !isWhole || !isText(line) || len(line) > maxLine {
			return nil, errors.New("a packet of its certificate is not one line of text")
		}
		lines = append(lines, line)
	}
}

func (r *reader) readOptions() error {
	for {
		packet, err := r.packets.next()
		if err != nil || packet == "" {
			return err
		}
		option := strings.TrimSuffix(packet, "\n")
		// A server would stop at a NUL, and act on less than was shown.
		if strings.Contains(option, "\x00") {
			return errors.New("an option has a NUL")
		}
		if len(r.push.Options) == maxOptions {
			return errors.New("it has over 100 options")
		}
		r.push.Options = append(r.push.Options, option)
	}
}
