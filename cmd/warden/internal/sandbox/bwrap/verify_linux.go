package bwrap

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
)

var errNotAsPlanned = errors.New("it is not what was planned")

// verify checks that the sandbox is what the plan says, before anything runs in it.
//
// bubblewrap takes paths, and follows links. Another run on the same project could swap a folder for a link while
// bubblewrap works, and so have a mount show another folder, or miss the file that it should cover.
func (b *Box) verify(plan *sandbox.Plan) error {
	root, err := b.ask(message{Verb: openRoot}, nil)
	if err != nil {
		return err
	}
	defer root.Close()
	v := verifier{plan: plan, opened: map[string]int{"": int(root.Fd())}, mounts: map[uint64]bool{}}
	defer v.close()
	for _, entry := range plan.Entries() {
		if entry.Access == sandbox.Link || entry.Access == sandbox.Seeded {
			continue
		}
		if err := v.check(entry); err != nil {
			const format = "%s changed while the sandbox was made, so nothing was run; try again (%w)"
			return fmt.Errorf(format, entry.Path, err)
		}
	}
	return nil
}

type verifier struct {
	plan *sandbox.Plan
	// opened has a descriptor for each entry that was checked, and for the root under "".
	opened map[string]int
	// mounts has their mounts' ids.
	mounts map[uint64]bool
}

// check makes sure that entry has a mount of its own, within that of the entry around it, and with the right source.
// Since no mount counts twice, none is left over that could be somewhere else.
func (v *verifier) check(entry sandbox.Entry) error {
	around := v.plan.Around(entry).Path
	fd, err := openWithoutLinks(v.opened[around], strings.TrimPrefix(entry.Path, around+"/"))
	if err != nil {
		return err
	}
	v.opened[entry.Path] = fd
	inside, err := identify(fd)
	if err != nil {
		return err
	}
	if inside.Attributes&unix.STATX_ATTR_MOUNT_ROOT == 0 || v.mounts[inside.Mnt_id] {
		return errNotAsPlanned
	}
	v.mounts[inside.Mnt_id] = true
	if entry.HostPath() == "" {
		return nil
	}
	return checkSource(entry.HostPath(), inside)
}

func checkSource(hostPath string, inside unix.Statx_t) error {
	fd, err := openWithoutLinks(unix.AT_FDCWD, hostPath)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	host, err := identify(fd)
	if err != nil {
		return err
	}
	if host.Ino != inside.Ino || host.Dev_major != inside.Dev_major || host.Dev_minor != inside.Dev_minor {
		return errNotAsPlanned
	}
	return nil
}

func (v *verifier) close() {
	for path, fd := range v.opened {
		if path != "" {
			_ = unix.Close(fd) // Nothing was written through it.
		}
	}
}

func openWithoutLinks(dir int, path string) (int, error) {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	return unix.Openat2(dir, path, &how)
}

func identify(fd int) (unix.Statx_t, error) {
	var info unix.Statx_t
	err := unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_INO|unix.STATX_MNT_ID, &info)
	return info, err
}
