package gitconfig

import (
	"path/filepath"
	"slices"
	"strings"
)

// UsualSystemFile is the system's config, unless a variable says otherwise.
const UsualSystemFile = "/etc/gitconfig"

// namingKeys are the keys, beside the includes, whose value is a file or folder of plain settings.
var namingKeys = []Key{
	"core.excludesfile", "core.attributesfile", "core.hookspath", "commit.template", "init.templatedir",
	"blame.ignorerevsfile", "diff.orderfile", "gpg.ssh.allowedsignersfile",
}

// IsInclude reports whether the key includes another config file, on a condition or not.
func (k Key) IsInclude() bool { return k == "include.path" || k.Pattern() == "includeif.*.path" }

// Includes returns the config files that the file at path includes, whatever their conditions. They need not exist.
func (f *File) Includes(path, userHome string) []string {
	var paths []string
	for _, entry := range f.Entries() {
		if entry.Key.IsInclude() && entry.Value != "" {
			paths = append(paths, ExpandPath(entry.Value, filepath.Dir(path), userHome))
		}
	}
	return paths
}

// NamedPaths returns the other files and folders that the file names, such as core.excludesFile. It leaves out
// relative ones, which are in whichever repository git is working on.
func (f *File) NamedPaths(userHome string) []string {
	var paths []string
	for _, entry := range f.Entries() {
		path := ExpandPath(entry.Value, "", userHome)
		if slices.Contains(namingKeys, entry.Key) && filepath.IsAbs(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// ExpandPath returns the path that value stands for. A relative one starts at dir.
func ExpandPath(value, dir, userHome string) string {
	value = strings.TrimPrefix(value, ":(optional)")
	if value == "~" || strings.HasPrefix(value, "~/") {
		return filepath.Join(userHome, value[1:])
	}
	if filepath.IsAbs(value) {
		return filepath.Clean(value)
	}
	return filepath.Join(dir, value)
}

// SystemFile returns where git looks for the system's config, or "" if it is told not to.
func SystemFile(getenv func(string) string) string {
	if isTrue(getenv("GIT_CONFIG_NOSYSTEM")) {
		return ""
	}
	if path := getenv("GIT_CONFIG_SYSTEM"); filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return UsualSystemFile
}

// UserFiles returns where git looks for the user's own config, in the order in which it reads them.
func UserFiles(userHome string, getenv func(string) string) []string {
	if path := getenv("GIT_CONFIG_GLOBAL"); filepath.IsAbs(path) {
		return []string{filepath.Clean(path)}
	}
	base := getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(base) {
		base = filepath.Join(userHome, ".config")
	}
	return []string{filepath.Join(base, "git", "config"), filepath.Join(userHome, ".gitconfig")}
}
