package main

import (
	"bytes"
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"text/tabwriter"
)

// A rig is a scratch folder, the binaries, a local API, and the table of results. Any failure ends the process.
type rig struct {
	rounds   int
	table    *tabwriter.Writer
	dir      string
	api      *api
	apiURL   string
	cleanups []func()
}

func newRig(rounds int) *rig {
	return &rig{rounds: rounds, table: tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0), api: newAPI()}
}

// setUp builds the binaries, and starts the API.
func (r *rig) setUp() {
	dir, err := os.MkdirTemp("", "bench")
	r.must(err)
	r.dir = dir
	r.Cleanup(func() { _ = os.RemoveAll(dir) })

	const commands = "github.com/warden/warden/cmd/"
	build := exec.Command("go", "build", "-o", dir+"/bin/", commands+"warden", commands+"bench/passthrough")
	build.Env = append(os.Environ(), "CGO_ENABLED=0") // Releases are built so.
	r.run(build)

	server := httptest.NewServer(r.api)
	r.Cleanup(server.Close)
	r.apiURL = server.URL
}

// binary returns the path of a program that setUp built.
func (r *rig) binary(name string) string { return filepath.Join(r.dir, "bin", name) }

// run runs cmd to its end, and returns its stdout.
func (r *rig) run(cmd *exec.Cmd) []byte {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		r.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return out
}

// row adds a line to the table.
func (r *rig) row(cells ...any) {
	for _, cell := range cells {
		fmt.Fprint(r.table, formatCell(cell), "\t")
	}
	fmt.Fprintln(r.table)
}

func formatCell(cell any) string {
	number, isNumber := cell.(float64)
	switch {
	case !isNumber:
		return fmt.Sprint(cell)
	case number >= 100:
		return fmt.Sprintf("%.0f", number)
	default:
		return fmt.Sprintf("%.2f", number)
	}
}

func (r *rig) endTable() {
	r.row()
	r.must(r.table.Flush())
}

func (r *rig) must(err error) {
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) close() {
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
}

// The methods below are a test's, so that keychaintest can run its bus and keyring for the rig.

func (*rig) Helper()                             {}
func (r *rig) Cleanup(f func())                  { r.cleanups = append(r.cleanups, f) }
func (r *rig) Skip(args ...any)                  { r.Fatal(args...) }
func (r *rig) Fatalf(format string, args ...any) { r.Fatal(fmt.Sprintf(format, args...)) }

func (r *rig) Fatal(args ...any) {
	r.close()
	log.Fatal(args...)
}
