//go:build unix

package audit

import "os"

func openToRead(path string) (*os.File, error) {
	return os.Open(path)
}

func openToAppend(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
}
