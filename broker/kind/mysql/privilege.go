package mysql

import (
	"context"
	"slices"
	"strings"
)

// harmlessEverywhere are the rights that an account may have on *.* and still be held to reading. Any other, and so
// each dynamic one that a later server adds, makes it privileged.
var harmlessEverywhere = []string{
	"USAGE", "PROCESS", "SHOW DATABASES", "SHOW VIEW", "SHOW_ROUTINE", "SHOW CREATE ROUTINE", "REFERENCES",
	"LOCK TABLES", "CREATE TEMPORARY TABLES", "EXECUTE", "REPLICATION CLIENT", "BINLOG MONITOR", "SLAVE MONITOR",
	"REPLICA MONITOR",
}

const readsHashes = "an account that can read the hashes of passwords, in the database mysql"

func (c *conn) Privilege(ctx context.Context) (string, error) {
	err := c.use(ctx, false, c.findPrivilege)
	return c.privilege, err
}

// findPrivilege asks anew for each run, since a role's new right reaches a session at once. SHOW GRANTS has the rights
// of the active roles too, and a read cannot activate another.
func (c *conn) findPrivilege() error {
	if c.privilege != "" {
		return nil
	}
	grants, err := c.fetch("SHOW GRANTS")
	for _, row := range grants {
		if c.privilege = privilegeIn(row[0]); c.privilege != "" {
			break
		}
	}
	return err
}

// privilegeIn reads one line of SHOW GRANTS. The line may have a hash in it, so only a right's name is quoted.
func privilegeIn(grant string) string {
	rest, isGrant := strings.CutPrefix(grant, "GRANT ")
	rights, object, hasObject := cutUnquoted(rest, " ON ")
	if !isGrant || !hasObject {
		return "" // It names a role, or takes a right away.
	}
	if strings.HasPrefix(object, "*.* ") {
		return privilegeEverywhere(rights)
	}
	database, table, _ := cutUnquoted(object, ".")
	canRead := strings.Contains(rights, "SELECT") || strings.Contains(rights, "ALL PRIVILEGES")
	isHarmless := strings.HasPrefix(unquote(table), "time_zone") || strings.HasPrefix(unquote(table), "help_")
	if canRead && !isHarmless && matchesLike(strings.ToLower(unquote(database)), "mysql") {
		return readsHashes
	}
	return ""
}

func privilegeEverywhere(rights string) string {
	var found []string
	for right := range strings.SplitSeq(rights, ",") {
		if right = strings.TrimSpace(right); !slices.Contains(harmlessEverywhere, right) {
			found = append(found, right)
		}
	}
	switch {
	case len(found) == 0:
		return ""
	case slices.Contains(found, "SUPER") || slices.Contains(found, "ALL PRIVILEGES"):
		return "a superuser"
	case slices.Contains(found, "FILE"):
		return "an account with FILE"
	case slices.Contains(found, "SELECT"):
		return readsHashes
	default:
		return "an account with " + found[0] + " on *.*"
	}
}

// cutUnquoted is strings.Cut for a separator that is not within a quoted name.
func cutUnquoted(text, separator string) (before, after string, found bool) {
	for i := 0; i < len(text); {
		switch {
		case strings.HasPrefix(text[i:], separator):
			return text[:i], text[i+len(separator):], true
		case text[i] == '`' || text[i] == '"':
			i += dialect{}.quotedLength(text[i:])
		default:
			i++
		}
	}
	return text, "", false
}

func unquote(name string) string { return strings.Trim(name, "`\"") }

// matchesLike matches a name against the pattern of a grant, in which % and _ are wildcards.
func matchesLike(pattern, name string) bool {
	switch {
	case pattern == "":
		return name == ""
	case pattern[0] == '%':
		rest := strings.TrimLeft(pattern, "%")
		return matchesLike(rest, name) || name != "" && matchesLike(pattern, name[1:])
	case name == "":
		return false
	case pattern[0] == '\\' && len(pattern) > 1:
		return pattern[1] == name[0] && matchesLike(pattern[2:], name[1:])
	default:
		return (pattern[0] == '_' || pattern[0] == name[0]) && matchesLike(pattern[1:], name[1:])
	}
}
