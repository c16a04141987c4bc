// Bench times the real binary, with every check on, beside its baselines in the same run. It verifies every reply.
package main

import (
	"flag"
	"log"
	"strings"
)

// parts are what -parts can name. Each prints one table.
var parts = map[string]func(*rig){
	"stdio":    func(r *rig) { r.benchStdio("file store", r.newFileUser()) },
	"keyring":  func(r *rig) { r.benchStdio("gnome-keyring", r.newKeyringUser()) },
	"proxy":    (*rig).benchProxy,
	"ssh":      (*rig).benchSSH,
	"postgres": (*rig).benchPostgres,
	"scale":    (*rig).benchScale,
}

func main() {
	log.SetFlags(0)
	names := flag.String("parts", "stdio,keyring,proxy", `what to time; "ssh", "postgres" and "scale" are there too`)
	rounds := flag.Int("rounds", 7, "how often the contenders take turns; the median round counts")
	clientURL := flag.String("proxy-client", "", "internal: time this URL from within warden run")
	isPostgresClient := flag.Bool("postgres-client", false, "internal: time queries to $DATABASE_URL")
	flag.Parse()
	if *rounds < 1 {
		log.Fatal("-rounds must be at least 1")
	}
	var chosen []func(*rig)
	for name := range strings.SplitSeq(*names, ",") {
		part, ok := parts[strings.TrimSpace(name)]
		if !ok {
			log.Fatalf("there is no part called %q", name)
		}
		chosen = append(chosen, part)
	}

	r := newRig(*rounds)
	defer r.close()
	if *clientURL != "" {
		r.serveAsProxyClient(*clientURL)
		return
	}
	if *isPostgresClient {
		r.serveAsPostgresClient()
		return
	}
	r.setUp()
	for _, part := range chosen {
		part(r)
		r.endTable()
	}
}
