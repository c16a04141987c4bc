package audit

// Record is the type of a line, for the test that every field has a limit.
type Record = record

// RollAt sets the size at which the current file becomes a segment, so that a test can have many small ones.
func (l *Log) RollAt(size int64) { l.rollAt = size }
