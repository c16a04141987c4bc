package bwrap

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
)

// Check says quickly whether a sandbox can be tried.
func Check() error {
	if _, err := exec.LookPath("bwrap"); err != nil {
		return fmt.Errorf("%w: bubblewrap is not installed; install your system's package `bubblewrap`",
			sandbox.ErrUnavailable)
	}
	if _, err := findNsenter(); err != nil {
		return fmt.Errorf("%w: %w", sandbox.ErrUnavailable, err)
	}
	// This is the newest call that a run needs. With these arguments it can only fail.
	if errors.Is(unix.MountSetattr(-1, "", 0, nil), unix.ENOSYS) {
		return fmt.Errorf("%w: it needs Linux 5.12 or later", sandbox.ErrUnavailable)
	}
	_, err := auditArch()
	return err
}

// Probe makes an empty sandbox. If that fails, the error wraps sandbox.ErrUnavailable, and says what to do.
func Probe() error {
	if err := Check(); err != nil {
		return err
	}
	probe := exec.Command("bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "true")
	output, err := probe.CombinedOutput()
	if err == nil {
		return nil
	}
	said, _, _ := strings.Cut(strings.TrimSpace(string(output)), "\n")
	return fmt.Errorf("%w: %s (%s)", sandbox.ErrUnavailable, remedy(os.DirFS("/")), said)
}

// appArmorRemedy loads Ubuntu's own profile, which lets bubblewrap alone make namespaces. The restriction stays on.
const appArmorRemedy = "AppArmor keeps bubblewrap from making user namespaces; run " +
	"`sudo apt install apparmor-profiles && " +
	"sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && " +
	"sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict`"

// remedy says why the system under root refuses a sandbox, and how to mend that.
func remedy(root fs.FS) string {
	setting := func(name string) string {
		value, _ := fs.ReadFile(root, "proc/sys/"+strings.ReplaceAll(name, ".", "/"))
		return strings.TrimSpace(string(value))
	}
	exists := func(name string) bool {
		_, err := fs.Stat(root, name)
		return err == nil
	}
	switch {
	case setting("user.max_user_namespaces") == "0":
		return sysctlRemedy("user.max_user_namespaces=15000")
	case setting("kernel.unprivileged_userns_clone") == "0":
		return sysctlRemedy("kernel.unprivileged_userns_clone=1")
	case exists(".dockerenv") || exists("run/.containerenv"):
		return "this container refuses namespaces; start it with `--security-opt seccomp=unconfined " +
			"--security-opt apparmor=unconfined --security-opt systempaths=unconfined`"
	case setting("kernel.apparmor_restrict_unprivileged_userns") == "1":
		return appArmorRemedy
	default:
		return "this system keeps bubblewrap from making namespaces; its administrator can allow user namespaces"
	}
}

func sysctlRemedy(assignment string) string {
	return fmt.Sprintf("user namespaces are switched off; run "+
		"`echo %s | sudo tee /etc/sysctl.d/60-userns.conf && sudo sysctl --system`", assignment)
}
