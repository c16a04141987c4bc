package db

import (
	"errors"

	"github.com/warden/warden/preset"
)

// IsServerError reports whether err is the server's own answer, after which the connection still works.
func IsServerError(err error) bool {
	_, isAnswer := errors.AsType[*ServerError](err)
	return isAnswer
}

// IsRefusal reports whether err is Warden's own refusal, such as that of a write after a lock.
func IsRefusal(err error) bool {
	_, isRefusal := errors.AsType[*preset.Refusal](err)
	return isRefusal
}
