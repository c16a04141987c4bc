package doctor

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/warden/warden/broker/home"
)

// checkPermissions looks for anything in the home, or a key file, that another account could open.
func checkPermissions(h *home.Home) *area {
	a := &area{name: "permissions"}
	if runtime.GOOS == "windows" {
		return a.otherwise("left to the profile's access list")
	}
	checkPrivate(a, h.Dir)
	if keyFile, _ := h.KeyFile(); keyFile != "" {
		checkPrivate(a, keyFile)
	}
	return a.otherwise("%s is private", h.Dir)
}

// checkPrivate checks root and all below it. It passes over what it cannot reach, which the other checks report.
func checkPrivate(a *area, root string) {
	_ = filepath.WalkDir(root, func(path string, _ fs.DirEntry, _ error) error {
		info, err := os.Stat(path) // A link counts as what it leads to.
		if err == nil && isShared(info.Mode()) {
			a.add(Fault, "%s has mode %o, and is not private; run `chmod go-rwx %[1]s`", path, info.Mode().Perm())
		}
		return nil
	})
}

// isShared reports whether the group or others have any access. A socket is guarded by its folder instead.
func isShared(mode fs.FileMode) bool {
	return mode.Type() != fs.ModeSocket && mode.Perm()&0o077 != 0
}
