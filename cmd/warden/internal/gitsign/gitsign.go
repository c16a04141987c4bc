// Package gitsign is Warden as git's gpg.ssh.program under `warden run`.
//
// ssh-keygen would send the run's socket only a hash. This sends the text, so that a person can read what they sign,
// and it prints the reason for a refusal. All else that git asks for, such as to verify, is left to ssh-keygen.
package gitsign

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"

	"github.com/spf13/pflag"
	"golang.org/x/crypto/ssh"

	"github.com/warden/warden/broker/kind/signing"
	"github.com/warden/warden/broker/kind/sshkey"
	"github.com/warden/warden/cmd/warden/internal/sandbox"
	"github.com/warden/warden/cmd/warden/internal/sandbox/process"
)

// SocketVariable names the run's socket, if that is not sandbox.SigningSocket.
const SocketVariable = "WARDEN_SIGNING_SOCKET"

// IsCall reports whether args, less the program's name, are git's for ssh-keygen. git lets no word go before them.
func IsCall(args []string) bool { return len(args) > 0 && args[0] == "-Y" }

// Run does what ssh-keygen would do with args.
func Run(args []string) (process.Exit, error) {
	key, textFile, isForAgent := parseSigning(args)
	if isForAgent {
		err := sign(key, textFile)
		if !errors.Is(err, signing.ErrOtherKey) {
			return process.Exit{}, err
		}
	}
	return process.Run(slices.Concat([]string{"ssh-keygen"}, args), os.Environ(), "")
}

// parseSigning reports whether args ask for git's signature of one file, by a key of which they give the public half.
func parseSigning(args []string) (key ssh.PublicKey, textFile string, isForAgent bool) {
	flags := pflag.NewFlagSet("ssh-keygen", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	operation := flags.StringP("operation", "Y", "", "")
	namespace := flags.StringP("namespace", "n", "", "")
	keyFile := flags.StringP("key", "f", "", "")
	flags.BoolP("agent", "U", false, "")
	if flags.Parse(args) != nil || *operation != "sign" || *namespace != "git" || flags.NArg() != 1 {
		return nil, "", false
	}
	line, _ := os.ReadFile(*keyFile) // ssh-keygen says what is wrong with it.
	key = sshkey.ParsePublic(string(line))
	return key, flags.Arg(0), key != nil
}

// sign puts the signature beside textFile, where git looks for it.
func sign(key ssh.PublicKey, textFile string) error {
	text, err := os.ReadFile(textFile)
	if err != nil {
		return err
	}
	socket := cmp.Or(os.Getenv(SocketVariable), sandbox.SigningSocket)
	conn, err := net.Dial("unix", socket) //nolint:gosec // Whoever set the variable could connect there too.
	if err != nil {
		return fmt.Errorf("git can sign through Warden only under `warden run`, with a signing preset: %w", err)
	}
	defer conn.Close()
	signature, err := signing.SignText(conn, key, text)
	if err != nil {
		return err
	}
	return os.WriteFile(textFile+".sig", signature, 0o600)
}
