package kind

import "github.com/warden/warden/preset"

// Action is a request as a person sees it and the log records it. Windows are matched against it.
type Action struct {
	// Target is where it goes, Verb is what it does there, and Object is what it does that to.
	Target, Verb, Object string
	// A person sees the details and the body whole. The log has only their names and sizes.
	Details []Details
	Body    []byte
	// Exact is the verb and its object as they will be sent. With the details and the body, it tells one request
	// from any other.
	Exact string

	// Approval is what the preset asks for. The zero value denies. The pipeline settles AutoReads by Read.
	Approval preset.Approval
	// Rule names the part of the preset that admitted the request.
	Rule string
	// Read is set if the request changes nothing.
	Read bool

	// Effect tells a person what the request alone does not. Note does the same for the log.
	Effect, Note string
	// Advice is added to the agent's refusal if the person says no, or does not answer.
	Advice string
	// NeedsWhole is set if nothing but the person's reading limits the request. Where it is shown in part, it cannot
	// be approved.
	NeedsWhole bool
	// NeedsCaller is set if an approval cannot be kept for a repeat, since nothing would show that it is the same.
	NeedsCaller bool
	// AnswerStands is set if a person's yes or no also answers each identical request of the same client, until a lock
	// or a change to the preset. Effect must say so.
	AnswerStands bool
	// Streams is set if the request has no bound on its length. The kind then applies the preset's timeout to pauses.
	Streams bool
	// Once keeps a read from starting again when its preset changes under it. A write never does.
	Once bool

	// The rest is needed only if Approval.For(Read) is Prompt.

	// Sentence heads the question in plain words, such as "Comment on issue 41 in acme/shop". It must be true of the
	// request. Each value of an agent's in it must have gone through Mention.
	Sentence string
	// Readable, if set, returns the body in a form that a person can judge, as lines, or "" if there is none. It is
	// shown in place of Body, which stays one key away. It must stand for all of the body, and say what it decoded or
	// only measured. It is called only when a person may be asked.
	Readable func() string
	// Scope says, for a person, which requests a window that is opened on this one covers. Two requests share a
	// window only if their scopes are equal. With none, no window applies.
	Scope string
	// PlainScope, if set, is shown in place of Scope. It must be true of every request with that scope.
	PlainScope string
	// AlwaysDigests are the digests of the [[always]] entries that cover this read. The first is for a new entry.
	// With none, the read cannot be always allowed.
	AlwaysDigests []string
}

// DetailGroup is one sort of detail, such as a statement's parameters.
type DetailGroup struct {
	// Key is the group's key in the JSON of the log and of approval.command.
	Key string
	// A person sees each field on a line of its own: Label, the field's name, Separator and its value.
	Label, Separator string
}

// Details are an action's fields of one group.
type Details struct {
	Group  *DetailGroup
	Fields []Field
	// LoggedWhole is how many of the first fields have their names in the log uncut. Others may be cut or only counted.
	LoggedWhole int
}

// Field is a named value.
type Field struct{ Name, Value string }

// Outcome is what came of a run.
type Outcome struct {
	// Status is the upstream's own code for the log, and Failed is set if that means an error.
	Status int
	Failed bool
	// CutShort says, for the log, why the request did not run to its end although there is a result.
	CutShort *preset.Refusal
	// Code marks a failure in the log, if the upstream has no status that would.
	Code preset.Code
	// Rows and RowsChanged are a statement's counts, for the log. Each is nil if there is none.
	Rows, RowsChanged *int64
	// Head is the first lines of the agent's result, and Body is the rest. The pipeline scrubs both.
	Head string
	Body []byte
	// Shape, if set, decides what the agent gets of Body once that has been scrubbed.
	Shape func(clean []byte) View
	// Recall holds the arguments that the tool requires even to read on in a result that was cut.
	Recall map[string]string

	// Streamed and Redactions count, for the log, what the kind has itself given to the client or masked.
	Streamed, Redactions int

	// Next, if set, is a further request of the same call.
	Next *Step
}

// View is what the agent gets of a body.
type View struct {
	Body []byte
	// Image is the media type of a Body that is an image, and not text.
	Image string
	// Note says why there is no Body.
	Note       string
	Redactions int
}

// Step is a request that an outcome leads to. It goes through the whole pipeline, but must be a read, and never asks
// a person.
type Step struct {
	Request Request
	// Continues is set if the step only finishes the request before it, as a retry does, and so goes under its
	// approval. Any other step needs to be allowed by itself; if it is not, the call ends with the outcome before it.
	Continues bool
	// Replaces is set if the run sent nothing of its request, having learnt from the server that it needs a stricter
	// check. The step then counts as the call's first: it may be a write, and may ask a person.
	Replaces bool
}
