package stdio

import "os"

// readerIsGone cannot tell on Windows, short of writing to the pipe.
func readerIsGone(*os.File) bool { return false }
