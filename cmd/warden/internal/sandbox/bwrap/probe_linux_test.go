package bwrap

import (
	"strings"
	"testing"
	"testing/fstest"
)

func TestEachCauseHasItsRemedy(t *testing.T) {
	for _, c := range []struct{ file, content, want string }{
		{"proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n", "apparmor_parser -r"},
		{"proc/sys/kernel/apparmor_restrict_unprivileged_userns", "0\n", "its administrator"},
		{"proc/sys/kernel/unprivileged_userns_clone", "0\n", "kernel.unprivileged_userns_clone=1"},
		{"proc/sys/user/max_user_namespaces", "0\n", "user.max_user_namespaces=15000"},
		{".dockerenv", "", "--security-opt"},
	} {
		got := remedy(fstest.MapFS{c.file: {Data: []byte(c.content)}})
		if !strings.Contains(got, c.want) {
			t.Errorf("with %s = %q: %s", c.file, c.content, got)
		}
	}
}
