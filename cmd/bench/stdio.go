package main

import (
	"fmt"
	"net/http"
	"os/exec"
	"time"
)

// benchStdio times `warden mcp` beside a server that checks nothing.
func (r *rig) benchStdio(store string, u user) {
	baselineCommand := func() *exec.Cmd { return exec.Command(r.binary("passthrough"), r.apiURL) }
	wardenCommand := func() *exec.Cmd { return u.warden("mcp") }
	baseline := r.connect(baselineCommand())
	defer baseline.close()
	warden := r.connect(wardenCommand())
	defer warden.close()
	time.Sleep(200 * time.Millisecond) // This lets them finish starting.
	idle := []float64{baseline.residentMiB(), warden.residentMiB()}

	r.row("stdio, "+store, "direct", "pass-through", "warden", "ratio")
	for _, size := range replySizes {
		path := sizePath(size.bytes)
		want := string(r.api.body(size.bytes))
		millis := r.inTurns(
			timed(size.calls, baseline.call(getParams("api", path+openSuffix), want)),
			timed(size.calls, warden.call(getParams("api", path), want)),
			timed(size.calls, r.get(http.DefaultClient, r.apiURL+path+openSuffix, size.bytes)),
		)
		r.comparisonRow(size.name+", ms", millis[2], millis)
	}

	small := string(r.api.body(1024))
	rates := r.inTurns(
		baseline.callsPerSecond(getParams("api", sizePath(1024)+openSuffix), small),
		warden.callsPerSecond(getParams("api", sizePath(1024)), small),
	)
	r.comparisonRow(fmt.Sprintf("calls a second, %d in flight", callsInFlight), "", rates)
	loaded := []float64{baseline.residentMiB(), warden.residentMiB()}

	starts := r.inTurns(timed(15, r.starting(baselineCommand)), timed(15, r.starting(wardenCommand)))
	r.comparisonRow("start to first reply, ms", "", starts)
	r.comparisonRow("memory idle, MiB", "", idle)
	r.comparisonRow("memory after load, MiB", "", loaded)
}

// starting times a server up to its first reply. Its exit is not timed.
func (r *rig) starting(command func() *exec.Cmd) contender {
	return func() func() { return r.connect(command()).close }
}

// comparisonRow takes figures that start with the baseline's, and then Warden's.
func (r *rig) comparisonRow(name string, direct any, figures []float64) {
	baseline := figures[0]
	warden := figures[1]
	r.row(name, direct, baseline, warden, warden/baseline)
}
