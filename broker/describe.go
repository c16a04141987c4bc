package broker

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/warden/warden/approval"
	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// describeCall puts a call into the log's terms, with names and sizes in place of values.
func describeCall(client Client, call Call, a Admitted) audit.Intent {
	action := a.Action
	if a.Grant == nil && call.Request != nil {
		action = call.Request.Describe()
	}
	intent := client.intent(call.Tool)
	intent.Preset = call.Preset
	if a.Preset != nil {
		intent.Env = a.Env
	} else {
		intent.Env, _ = preset.ParseEnv(call.Env) // What is not a name stays out of the log.
	}
	intent.Verb = action.Verb
	intent.Target = action.Target
	intent.Object = action.Object
	intent.Details = sizesOf(action.Details)
	intent.BodyBytes = len(action.Body)
	intent.Detail = action.Note
	return intent
}

func sizesOf(details []kind.Details) audit.Details {
	var sizes audit.Details
	for _, group := range details {
		for i, field := range group.Fields {
			if sizes == nil {
				sizes = audit.Details{}
			}
			key := group.Group.Key
			size := audit.Size{Name: field.Name, Bytes: len(field.Value), Whole: i < group.LoggedWhole}
			sizes[key] = append(sizes[key], size)
		}
	}
	return sizes
}

// describeQuestion puts an admitted call into a person's terms. q says who asks.
func describeQuestion(q approval.Question, a Admitted) approval.Question {
	action := a.Action
	q.Preset = a.Name
	q.Env = a.Env
	q.Stamp = stampOf(a.Confirmed)
	q.Target = action.Target
	q.Verb = action.Verb
	q.Object = action.Object
	q.Read = action.Read
	q.Effect = action.Effect
	q.NeedsWhole = action.NeedsWhole
	q.NeedsCaller = action.NeedsCaller
	q.Fingerprint = fingerprint(action)
	q.Sentence = action.Sentence
	q.SetBody(action.Body)
	if action.Readable != nil {
		q.SetReadable(action.Readable())
	}
	for _, group := range action.Details {
		q.Details = withDetails(q.Details, group)
	}
	if a.OffersWindow() {
		q.Window = a.Window
		q.Scope = action.Scope
		q.PlainScope = action.PlainScope
	}
	// A person cannot always allow what they could not see.
	if len(action.AlwaysDigests) > 0 && !q.BodyIsCut() {
		q.AlwaysKey = action.AlwaysDigests[0]
	}
	return q
}

// withDetails adds a group's fields to a question's list for that group. It adds the list too if need be, so that a
// person sees every detail even if the kind has not declared its group.
func withDetails(shown []approval.Detail, details kind.Details) []approval.Detail {
	group := details.Group
	i := slices.IndexFunc(shown, func(d approval.Detail) bool { return d.Key == group.Key })
	if i < 0 {
		i = len(shown)
		shown = append(shown, approval.Detail{Key: group.Key, Label: group.Label})
	}
	for _, field := range details.Fields {
		shown[i].Values = append(shown[i].Values, field.Name+group.Separator+field.Value)
	}
	return shown
}

// fingerprint is equal only for actions that would send the same. Each part is quoted, so none can run into the next.
func fingerprint(action kind.Action) approval.Fingerprint {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q %q %q\n", action.Target, action.Verb, action.Object, action.Exact)
	for _, group := range action.Details {
		for _, field := range group.Fields {
			fmt.Fprintf(hash, "%q %q %q\n", group.Group.Key, field.Name, field.Value)
		}
	}
	fmt.Fprint(hash, "\n")
	hash.Write(action.Body)
	return approval.Fingerprint(hash.Sum(nil))
}
