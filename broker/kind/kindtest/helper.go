package kindtest

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// The programs that a home runs are the test binary itself, so the suite needs no shell.
const helperFlag = "--kindtest-helper"

// The files by which a slow secret's command says that it runs, and is told to finish.
const (
	startedFile = "started"
	finishFile  = "finish"
)

// RunHelper does not return in a process that the suite has started as a user's program.
func RunHelper() {
	if len(os.Args) != 4 || os.Args[1] != helperFlag {
		return
	}
	role, dir := os.Args[2], os.Args[3]
	switch role {
	case "approve":
		os.Exit(0)
	case "deny":
		os.Exit(1)
	default:
		printSecretWhenTold(dir)
		os.Exit(0)
	}
}

func printSecretWhenTold(dir string) {
	if err := os.WriteFile(filepath.Join(dir, startedFile), nil, 0o600); err != nil {
		os.Exit(2)
	}
	for !exists(filepath.Join(dir, finishFile)) && exists(dir) {
		time.Sleep(10 * time.Millisecond)
	}
	fmt.Println(Secret)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func helperCommand(t testing.TB, role, dir string) []string {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	return []string{self, helperFlag, role, dir}
}
