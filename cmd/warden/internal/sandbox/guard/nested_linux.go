package guard

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/warden/warden/cmd/warden/internal/sandbox/trap"
)

// Linux refuses to rename or remove a mount's file only in a namespace that has the mount, and a nested sandbox can
// leave that mount behind. So the kernel never gets such a call from one. It would read the path again, which the
// caller can have changed by then. Warden makes the call itself, on the names that it has checked.

// mountFlagsAt is the position of mount's flags, from 0.
const mountFlagsAt = 3

// keepReceivingMounts passes over a call that makes mounts private, as `unshare --mount` does. A file that the host
// saves could then not be covered again in there. A nested sandbox sends out no mounts either way.
func keepReceivingMounts(call *trap.Call) {
	if call.Args[mountFlagsAt]&^(unix.MS_REC|unix.MS_SILENT) == unix.MS_PRIVATE {
		call.Return(nil)
		return
	}
	call.Continue()
}

// takesName reports whether the call can take a name away.
func (r *request) takesName() bool {
	return r.verb == renaming || r.verb == unlinking || r.verb == removingFolder
}

// isNested reports whether the caller may have other mounts than the sandbox's own.
func (r *request) isNested() bool {
	namespace, err := os.Stat(fmt.Sprintf("/proc/%d/ns/mnt", r.Thread))
	return err != nil || !os.SameFile(namespace, r.namespace)
}

// makeCall renames or removes a name in the caller's place.
func (a *action) makeCall() error {
	if a.isLandlocked(a.request) || !a.IsWaiting() {
		return unix.EPERM
	}
	if err := a.checkTakeable(a.target); err != nil {
		return err
	}
	folder := descriptor(a.target.folder)
	target := a.to.withSlash(a.target.name)
	switch a.verb {
	case unlinking:
		return unix.Unlinkat(folder, target, a.flags)
	case removingFolder:
		return unix.Unlinkat(folder, target, a.flags|unix.AT_REMOVEDIR)
	default:
		if err := a.checkTakeable(a.source); err != nil {
			return err
		}
		source := a.from.withSlash(a.source.name)
		return unix.Renameat2(descriptor(a.source.folder), source, folder, target, uint(a.flags))
	}
}

// checkTakeable refuses what the kernel would refuse to a caller with all the sandbox's mounts, but not to Warden.
func (a *action) checkTakeable(s spot) error {
	if s.folder == nil {
		return unix.ENOENT
	}
	_, isMount := s.look()
	if s.path != "" && !isMount {
		_, isMount = a.seenAt(s.path)
	}
	switch {
	case isReadOnly(s.folder):
		return unix.EROFS
	case isMount || a.isPinned(s):
		return unix.EBUSY
	case s.isBorrowed || os.Geteuid() == 0 && !s.isWritable():
		return unix.EACCES
	default:
		return nil
	}
}

// withSlash gives last the slash at the end of n, if there is one. It makes a call fail for all but a folder.
func (n name) withSlash(last string) string {
	if strings.HasSuffix(n.path, "/") {
		return last + "/"
	}
	return last
}
