package redis

import (
	"slices"
	"strconv"

	"github.com/warden/warden/broker/kind/db"
	"github.com/warden/warden/preset"
)

const (
	// maxCount bounds the counts that would have the server work, or fill its memory, for as long as the agent likes.
	maxCount = 100_000

	noRollback = "Redis cannot roll this back, and max_affected does not apply."
)

// A command is a statement that the table admits.
type command struct {
	// verb is the table's name for it, and words are what is sent.
	verb  string
	class class
	words []string
}

func check(statement db.Statement) (db.Checked, *preset.Refusal) {
	c, refusal := parse(statement)
	if refusal != nil {
		return db.Checked{}, refusal
	}
	return db.Checked{Verb: c.verb, Irreversible: c.effect()}, nil
}

// parse refuses a statement that must not be sent.
func parse(statement db.Statement) (command, *preset.Refusal) {
	words, literal, refusal := split(statement)
	if refusal != nil {
		return command{}, refusal
	}
	c := command{words: words}
	c.verb, c.class = classify(words[:literal]) // A parameter never chooses the command.
	if why := c.objection(statement.Write); why != "" {
		return command{}, db.StatementNotAllowed.Refuse("%v", preset.Loggable(why))
	}
	return c, nil
}

// objection says why the command is refused, or returns "". It has none of the agent's own words.
func (c command) objection(mayWrite bool) string {
	switch {
	case c.class == unknown:
		return "the query does not begin with a Redis command that Warden knows to be safe"
	case c.class == administration:
		return c.verb + " is for administration, which is never allowed"
	case c.class == connectionState:
		return c.verb + " needs a connection of its own, and each call is one command on a shared one"
	case c.class == script:
		return c.verb + " is never allowed, since a script can call other commands and cannot always be stopped"
	case c.class == otherDatabase, c.verb == "COPY" && c.hasOption(3, "DB"):
		return c.verb + " would reach beyond the preset's database number"
	case c.class == blockingWrite, c.verb == "XREADGROUP" && c.hasOption(4, "BLOCK"):
		return c.verb + " would wait, and could take an item after its caller has gone; use a form that does not wait"
	case c.class == write && !mayWrite:
		return c.verb + " can change data, so it needs write: true"
	case c.class == costly && !mayWrite:
		return c.verb + " can hold up the whole server, so it needs write: true"
	case c.hasHugeCount():
		return c.verb + " takes a count of at most " + strconv.Itoa(maxCount)
	default:
		return ""
	}
}

// hasOption reports whether option is among the words from index start on. It may take a value for the option.
func (c command) hasOption(start int, option string) bool {
	rest := c.words[min(start, len(c.words)):]
	return slices.ContainsFunc(rest, func(word string) bool { return upper(word) == option })
}

func (c command) hasHugeCount() bool {
	switch c.verb {
	case "HRANDFIELD", "SRANDMEMBER", "VRANDMEMBER", "ZRANDMEMBER":
		// A negative count repeats members, so the key's size does not bound the reply.
		return c.number(2) < -maxCount
	case "SCAN":
		for i := 2; i < len(c.words); i++ {
			if upper(c.words[i]) == "COUNT" && c.number(i+1) > maxCount {
				return true
			}
		}
	}
	return false
}

// number returns the word at index i as a number, or 0 if there is no such number.
func (c command) number(i int) int64 {
	if i >= len(c.words) {
		return 0
	}
	number, _ := strconv.ParseInt(c.words[i], 10, 64) // The server refuses what this cannot read.
	return number
}

// effect is what a person is told before they approve the command as a write.
func (c command) effect() string {
	switch {
	case c.verb == "FLUSHDB":
		return "It deletes every key in the database. " + noRollback
	case c.class == costly:
		return "It changes nothing, but on a large key it holds up every other client, and it cannot be stopped."
	default:
		return noRollback
	}
}

// columns names the items of a row, for a reply that is a list.
func (c command) columns() []string {
	switch c.verb {
	case "HGETALL":
		return []string{"field", "value"}
	case "SCAN", "HSCAN", "SSCAN", "ZSCAN":
		return []string{"cursor", "items"}
	case "ZRANGE", "ZRANGEBYSCORE", "ZREVRANGE", "ZREVRANGEBYSCORE":
		if c.hasOption(4, "WITHSCORES") {
			return []string{"member", "score"}
		}
	}
	return []string{"value"}
}
