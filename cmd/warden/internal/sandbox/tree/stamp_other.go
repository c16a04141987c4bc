//go:build !linux

package tree

import "time"

func stampingDevices([]string) []uint64 { return nil }

func stampOf(string, []uint64, time.Time) stamp { return stamp{} }
