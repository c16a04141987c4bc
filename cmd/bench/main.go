// Bench times the real binary, with every check on, beside its baselines in the same run. It verifies every reply.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

func main() {
	log.SetFlags(0)
	parts := flag.String("parts", "stdio,keyring,proxy", "what to time; \"scale\" is there too, and takes a minute")
	rounds := flag.Int("rounds", 7, "how often the contenders take turns; the median round counts")
	client := flag.String("proxy-client", "", "internal: time this URL from within warden run")
	flag.Parse()
	r := &rig{rounds: *rounds, out: tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)}
	defer r.close()
	if *client != "" {
		r.proxyClient(*client)
		return
	}
	r.setUp()
	for part := range strings.SplitSeq(*parts, ",") {
		run, ok := map[string]func(){
			"stdio":   func() { r.stdio("file store", r.fileHome()) },
			"keyring": func() { r.stdio("gnome-keyring", r.keyringHome()) },
			"proxy":   r.proxy, "scale": r.scale,
		}[part]
		if !ok {
			r.Fatal("no part called ", part)
		}
		run()
		r.row()
		r.must(r.out.Flush())
	}
}

func (r *rig) row(cells ...any) {
	for _, cell := range cells {
		if number, ok := cell.(float64); ok {
			cell = fmt.Sprintf("%.*f", map[bool]int{true: 0, false: 2}[number >= 100], number)
		}
		fmt.Fprint(r.out, cell, "\t")
	}
	fmt.Fprintln(r.out)
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}

// A contender does the timed work once. It returns a check of the reply, which is not timed.
type contender func() (verify func())

// medianMillis times count runs.
func medianMillis(count int, c contender) float64 {
	times := make([]float64, count)
	for i := range times {
		started := time.Now()
		verify := c()
		times[i] = float64(time.Since(started)) / float64(time.Millisecond)
		verify()
	}
	return median(times)
}

// inTurns returns each measure's median round. Taking turns spreads the machine's moods over all of them.
func (r *rig) inTurns(measures ...func() float64) []float64 {
	rounds := make([][]float64, len(measures))
	for range r.rounds {
		for i, measure := range measures {
			rounds[i] = append(rounds[i], measure())
		}
	}
	medians := make([]float64, len(measures))
	for i := range rounds {
		medians[i] = median(rounds[i])
	}
	return medians
}

func timed(count int, c contender) func() float64 {
	return func() float64 { return medianMillis(count, c) }
}
