package audit

// RollAt makes segments small.
func (l *Log) RollAt(size int64) { l.rollAt = size }
