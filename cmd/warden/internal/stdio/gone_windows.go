package stdio

// readerIsGone cannot tell on Windows, short of writing to the pipe.
func readerIsGone(Output) bool { return false }
