package approval

// Outcome is how an Ask ended. Only Approved and Windowed let a call go, so the zero value is safe.
type Outcome int

const (
	// Pending means that nobody answered in time.
	Pending Outcome = iota
	// NoChannel means that there is no way to reach a person.
	NoChannel
	// Kept means that the approval came too late for this call. Its repeat may go.
	Kept
	// Withdrawn means that the policy changed, or the desk closed. The caller must check the call again.
	Withdrawn
	// Full means that MaxWaiting of the client's questions are waiting already, so this one was not asked.
	Full
	// Denied means that the person said no.
	Denied
	// Approved means that the person said yes to this call.
	Approved
	// Windowed means that a window covers the call.
	Windowed
)

// Decision is what came of asking.
type Decision struct {
	Outcome Outcome
	// ID names the question. If a window covers the call, it names the question that opened the window.
	ID string
	// Via names the channel that answered, if one did.
	Via string
}
