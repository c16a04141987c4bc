//go:build unix && !linux

package ui

import "golang.org/x/sys/unix"

const readTermios = unix.TIOCGETA
