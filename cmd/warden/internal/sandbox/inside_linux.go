package sandbox

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/warden/warden/cmd/warden/internal/proxy"
)

// Inside is the sandbox's first program. It leads the loopback to the proxy outside, and runs the command.
// args are the signals that are passed on, the addresses to forward, and the command.
func Inside(args []string) (Exit, error) {
	if !IsInside() || len(args) < 3 {
		return Exit{}, errors.New("this is for `warden run` to start")
	}
	syscall.CloseOnExec(controlFD)
	control := os.NewFile(controlFD, "control")
	for field := range strings.FieldsSeq(args[0]) {
		number, err := strconv.Atoi(field)
		if err != nil {
			return Exit{}, err
		}
		signal.Notify(make(chan os.Signal, 1), syscall.Signal(number)) // and so no longer ignored by the command
	}
	if _, err := control.Write([]byte{started}); err != nil {
		return Exit{}, err
	}
	if err := lead(ProxyAddress, ""); err != nil {
		return Exit{}, err
	}
	via, err := url.Parse(os.Getenv("HTTPS_PROXY"))
	if err != nil {
		return Exit{}, err
	}
	for address := range strings.FieldsSeq(args[1]) {
		// It fails only if another name for the same address has the port already.
		_ = lead(address, fmt.Sprintf("CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\nProxy-Authorization: %s\r\n\r\n", address, proxy.Authorization(via.User)))
	}
	cmd := onThisTerminal(args[2:], os.Environ())
	if err := cmd.Start(); err != nil {
		return Exit{Code: notFound}, err
	}
	go func() {
		for number := make([]byte, 1); ; {
			if _, err := control.Read(number); err != nil {
				return
			}
			_ = cmd.Process.Signal(syscall.Signal(number[0]))
		}
	}()
	exit := wait(cmd)
	if exit.Signal != nil {
		_, _ = control.Write([]byte{byte(exit.Code - 128)}) //nolint:gosec // a signal's number fits
	}
	return Exit{Code: exit.Code}, nil
}

// lead passes each connection to address on to the proxy, after a CONNECT if there is one.
func lead(address, connect string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer near.Close()
				far, err := net.Dial("unix", filepath.Join(Dir, ProxySocket))
				if err != nil {
					return
				}
				defer far.Close()
				if connect == "" || established(far, connect) {
					proxy.Splice(near, far)
				}
			}()
		}
	}()
	return nil
}

func established(conn net.Conn, connect string) bool {
	answer := make([]byte, len(proxy.Established))
	_, _ = io.WriteString(conn, connect) // the read reports it
	_, err := io.ReadFull(conn, answer)
	return err == nil && string(answer) == proxy.Established
}
