package signing

import (
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/warden/warden/broker/kind"
)

// describeHash is for a program that sent only a hash. Its window is its own, since the hash may be of anything.
func describeHash(e envelope) kind.Action {
	return kind.Action{
		Object:   fmt.Sprintf("hash %s:%s", e.HashAlgorithm, hex.EncodeToString(e.Hash)),
		Sentence: "Sign for git something that Warden cannot see",
		Effect:   "The program sent only a hash. It may be of any commit, tag or push certificate, in any repository.",
		Scope:    "signatures of anything for git, unseen",
	}
}

// describeText is for a program that sent the text. Only commits and tags have a window.
func describeText(text []byte) kind.Action {
	const scope = "signatures of any commit or tag"
	head, message, _ := strings.Cut(string(text), "\n\n")
	subject, _, _ := strings.Cut(message, "\n")
	header := func(name string) string { return kind.Mention(headerOf(head, name)) }
	action := kind.Action{Body: text}
	switch {
	// A server reads a certificate by its headers, whatever the first is. So a commit with one of them is no commit.
	case strings.HasPrefix(head, "certificate version ") || hasAnyHeader(head, "nonce", "pusher", "pushee"):
		action.Object = "push certificate"
		action.Sentence = "Sign a push certificate"
		action.Effect = "It tells a server that you yourself ask for these changes to its refs."
	case strings.HasPrefix(head, "tree "):
		action.Object = "commit of tree " + header("tree")
		action.Sentence = "Sign the commit " + kind.Mention(subject)
		action.Effect = "The signature also covers the commit's files and history, which Warden has not seen."
		action.Scope = scope
	case strings.HasPrefix(head, "object "):
		action.Object = "tag " + header("tag") + " of " + header("object")
		action.Sentence = "Sign the tag " + header("tag")
		action.Effect = "The signature also covers what is tagged, which Warden has not seen."
		action.Scope = scope
	default:
		action.Object = "other text"
		action.Sentence = "Sign for git a text that is no commit, tag or push certificate"
	}
	return action
}

// headerOf returns the value of the first header of this name, or "".
func headerOf(head, name string) string {
	_, rest, _ := strings.Cut("\n"+head, "\n"+name+" ")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

func hasAnyHeader(head string, names ...string) bool {
	for _, name := range names {
		if strings.Contains(head, "\n"+name+" ") {
			return true
		}
	}
	return false
}
