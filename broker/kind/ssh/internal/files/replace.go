package files

import (
	"context"
	"io/fs"

	"github.com/warden/warden/broker/kind/ssh/internal/remotefs"
)

// replace runs an upload. fill writes its content, and returns the attributes that it is to have.
func replace(
	ctx context.Context, run Run, upload *remotefs.Upload, newMode fs.FileMode,
	fill func() (remotefs.Attributes, error),
) error {
	keep := run.OnAbort(upload.Discard)
	defer keep()
	write := func() error {
		if err := upload.Begin(ctx, newMode); err != nil {
			return err
		}
		attributes, err := fill()
		if err != nil {
			return err
		}
		if err := upload.Finish(attributes); err != nil {
			return err
		}
		// Up to here a lock still has the temporary file removed.
		if err := run.Session.LastLook(); err != nil {
			return err
		}
		keep()
		// An abort that began before keep lets any write through, and the rename must not be one of them.
		if cause := context.Cause(ctx); cause != nil {
			return cause
		}
		run.Session.Sent()
		return upload.Commit()
	}
	err := write()
	if err != nil {
		upload.Discard()
		upload.Close()
	}
	return err
}
