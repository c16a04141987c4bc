package tree

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// zfsMagic is missing from package unix.
const zfsMagic = 0x2fc12fc1

// stampingDevices returns the devices, among those of roots, whose file systems are known to keep a folder's change
// time exactly. Network and foreign ones may not.
func stampingDevices(roots []string) []uint64 {
	var devices []uint64
	for _, root := range roots {
		var system unix.Statfs_t
		var status unix.Stat_t
		if unix.Statfs(root, &system) != nil || unix.Lstat(root, &status) != nil {
			continue
		}
		switch uint32(system.Type) { //nolint:gosec // These numbers have 32 bits.
		case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC,
			unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfsMagic:
			devices = append(devices, status.Dev)
		}
	}
	return devices
}

// stampOf returns a folder's stamp. It is zero on other devices, and if the folder has changed since settled.
func stampOf(folder string, devices []uint64, settled time.Time) stamp {
	var status unix.Stat_t
	if len(devices) == 0 || unix.Lstat(folder, &status) != nil {
		return stamp{}
	}
	if !slices.Contains(devices, status.Dev) || status.Ctim.Nano() > settled.UnixNano() {
		return stamp{}
	}
	return stamp{Device: status.Dev, Inode: status.Ino, Changed: status.Ctim.Nano()}
}
