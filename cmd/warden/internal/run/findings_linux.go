package run

// findings are what planning has found that is not in the plan's entries. They name no secret's value.
type findings struct {
	// hiddenVariables are those that do not pass because they may hold a credential.
	hiddenVariables []string
	// maskedFiles are the project's files that are shown with placeholders for their secrets.
	maskedFiles []string
	// guarded are the files and folders of which the command gets a private copy.
	guarded []guardedPath
	// agentFiles are the host's files whose settings or login the launched agent gets.
	agentFiles []string
	// network says in a few sentences what the command can reach, and what can reach it.
	network []string
	// warnings are whole sentences for the start of every run, such as that a secret is in a commit.
	warnings []string
	// notices are whole sentences that the user needs once for each project, such as that commits are not signed.
	notices []string
}

type guardedPath struct{ path, why string }
