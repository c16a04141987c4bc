package guard

import (
	"encoding/binary"
	"io/fs"
	"maps"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/warden/warden/cmd/warden/internal/sandbox/trap"
)

// A verb is what a system call does to a name.
type verb int

const (
	opening verb = iota + 1
	renaming
	linking
	symlinking
	makingFolder
	makingNode
	unlinking
	removingFolder
)

// A signature says where a system call has its arguments. Positions count from 1, and 0 means that it has none such.
type signature struct {
	verb verb
	// dir and path name what is made or removed. fromDir and from name its source, or a link's target.
	dir, path, fromDir, from int
	flags, mode              int
	// implied are flags that the call stands for.
	implied int
}

// signatures has the calls that every architecture has, and its olderSignatures.
var signatures = func() map[uint32]signature {
	all := map[uint32]signature{
		unix.SYS_OPENAT:    {verb: opening, dir: 1, path: 2, flags: 3, mode: 4},
		unix.SYS_OPENAT2:   {verb: opening, dir: 1, path: 2},
		unix.SYS_RENAMEAT2: {verb: renaming, fromDir: 1, from: 2, dir: 3, path: 4, flags: 5},
		unix.SYS_LINKAT:    {verb: linking, fromDir: 1, from: 2, dir: 3, path: 4, flags: 5},
		unix.SYS_SYMLINKAT: {verb: symlinking, from: 1, dir: 2, path: 3},
		unix.SYS_MKDIRAT:   {verb: makingFolder, dir: 1, path: 2},
		unix.SYS_MKNODAT:   {verb: makingNode, dir: 1, path: 2},
		unix.SYS_UNLINKAT:  {verb: unlinking, dir: 1, path: 2, flags: 3},
	}
	maps.Copy(all, olderSignatures)
	return all
}()

// trapRules returns the calls that the guard needs to see. An open that cannot create a file is not among them.
func trapRules() []trap.Rule {
	rules := []trap.Rule{
		{Number: unix.SYS_CLONE, AnyOf: unix.CLONE_NEWNS},
		{Number: unix.SYS_UNSHARE, AnyOf: unix.CLONE_NEWNS},
		{Number: unix.SYS_MOUNT, AnyOf: unix.MS_PRIVATE, FlagsAt: mountFlagsAt},
		{Number: unix.SYS_LANDLOCK_RESTRICT_SELF},
	}
	for number, s := range signatures {
		rule := trap.Rule{Number: number}
		if s.verb == opening && s.flags != 0 {
			rule.AnyOf = unix.O_CREAT
			rule.FlagsAt = uint32(s.flags - 1) //nolint:gosec // It is a position.
		}
		rules = append(rules, rule)
	}
	return rules
}

// A name is a path as a call gives it, which if it is relative starts from the caller's descriptor dir.
type name struct {
	dir  int
	path string
}

// A request is a trapped call with its arguments.
type request struct {
	*trap.Call
	verb     verb
	to, from name
	flags    int
	mode     fs.FileMode
	// hasOwnRoot is set if the call takes its folder for the root.
	hasOwnRoot bool
	// namespace is the sandbox's own mount namespace.
	namespace fs.FileInfo
	// staysWithWarden is set if the kernel must not get the call, since it takes a name away in a nested sandbox.
	staysWithWarden bool
}

func decode(call *trap.Call) (request, error) {
	s := signatures[call.Number]
	r := request{Call: call, verb: s.verb, flags: s.implied}
	if s.flags != 0 {
		r.flags = call.Int(s.flags - 1)
	}
	if s.mode != 0 {
		r.mode = fs.FileMode(call.Args[s.mode-1]) & fs.ModePerm //nolint:gosec // Only the lowest bits count.
	}
	if r.verb == unlinking && r.flags&unix.AT_REMOVEDIR != 0 {
		r.verb = removingFolder
	}
	if call.Number == unix.SYS_OPENAT2 {
		if err := r.readOpenHow(); err != nil {
			return r, err
		}
	}
	var err error
	r.to, err = readName(call, s.dir, s.path)
	if err != nil || s.from == 0 {
		return r, err
	}
	r.from, err = readName(call, s.fromDir, s.from)
	return r, err
}

func (r *request) readOpenHow() error {
	var how unix.OpenHow
	data := make([]byte, unix.SizeofOpenHow)
	if _, err := r.Read(r.Args[2], data); err != nil {
		return err
	}
	if _, err := binary.Decode(data, binary.NativeEndian, &how); err != nil {
		return err
	}
	r.hasOwnRoot = how.Resolve&unix.RESOLVE_IN_ROOT != 0
	r.flags = int(how.Flags)                     //nolint:gosec // The kernel refuses flags that do not fit.
	r.mode = fs.FileMode(how.Mode) & fs.ModePerm //nolint:gosec // Only the lowest bits count.
	return nil
}

func readName(call *trap.Call, dir, path int) (name, error) {
	n := name{dir: unix.AT_FDCWD}
	if dir != 0 {
		n.dir = call.Int(dir - 1)
	}
	var err error
	n.path, err = call.Path(path - 1)
	return n, err
}

// creates reports whether the call can bring a name into being.
func (r *request) creates() bool {
	if r.verb == opening {
		return r.flags&unix.O_CREAT != 0
	}
	return r.verb != unlinking && r.verb != removingFolder
}

// followsLink reports whether the call would create what a link at its path leads to.
func (r *request) followsLink() bool {
	return r.verb == opening && r.flags&(unix.O_EXCL|unix.O_NOFOLLOW) == 0
}

// createsDotName reports whether the call can make a name that begins with a dot, as those of tools' settings do.
func (r *request) createsDotName() bool {
	_, last := r.to.split()
	return r.creates() && isDotName(last)
}

func isDotName(name string) bool { return strings.HasPrefix(name, ".") }
