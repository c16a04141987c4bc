package network

import (
	"os"
	"strings"
	"testing"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
)

func TestASystemWithSystemdResolved(t *testing.T) {
	root := t.TempDir()
	writeFile(t, root+"/run/resolve/stub.conf", "nameserver 127.0.0.53\n")
	writeFile(t, root+"/etc/hosts", "10.0.0.5 git.corp\n")
	writeFile(t, root+"/etc/nsswitch.conf", "passwd: sss\n hosts: mymachines resolve [!UNAVAIL=return] files dns\n")
	links := map[string]string{"/etc/resolv.conf": "../run/resolv.conf", "/run/resolv.conf": "resolve/stub.conf"}
	for link, target := range links {
		if err := os.Symlink(target, root+link); err != nil {
			t.Fatal(err)
		}
	}
	plan := &sandbox.Plan{}
	plan.Add(sandbox.Entry{Path: "/", Access: sandbox.Read}, sandbox.Entry{Path: root + "/run"})
	PlanResolver(plan, root+"/etc", "box")

	if got := plan.Covering(root + "/run/resolv.conf"); got.Target != "resolve/stub.conf" {
		t.Errorf("the link in the hidden folder is %+v", got)
	}
	endings := map[string]string{
		"/run/resolve/stub.conf": "nameserver 127.0.0.1\nsearch .\n",
		"/etc/nsswitch.conf":     "passwd: sss\nhosts: files dns\n",
		"/etc/hosts":             "ip6-loopback\n127.0.0.1 box\n",
	}
	for path, want := range endings {
		got := string(plan.Covering(root + path).Content)
		if !strings.HasSuffix(got, want) || strings.Contains(got, "corp") {
			t.Errorf("%s has %q", path, got)
		}
	}
}
