package guard

import (
	"bytes"
	"errors"
	"slices"
)

// ErrConflict means that the command and the user have changed the same part of a file.
var ErrConflict = errors.New("you have changed the same part meanwhile")

// maxComparisons bounds the memory and time of a merge.
const maxComparisons = 4 << 20

// Merge returns base with the changes of both ours and theirs. It fails with ErrConflict if they touch the same or
// neighbouring lines.
func Merge(base, ours, theirs Version) (Version, error) {
	switch {
	case theirs.Equal(base) || theirs.Equal(ours):
		return ours, nil
	case ours.Equal(base):
		return theirs, nil
	case slices.ContainsFunc([]Version{base, ours, theirs}, func(v Version) bool { return !v.Exists || v.IsLink() }):
		return Version{}, ErrConflict
	}
	merged := Version{Exists: true, Mode: theirs.Mode}
	if theirs.Mode == base.Mode {
		merged.Mode = ours.Mode
	}
	var err error
	merged.Data, err = mergeLines(splitLines(base.Data), splitLines(ours.Data), splitLines(theirs.Data))
	return merged, err
}

func splitLines(data []byte) [][]byte { return slices.Collect(bytes.Lines(data)) }

// mergeLines goes from one line that neither side has changed to the next. In between, at most one may have a change.
func mergeLines(base, ours, theirs [][]byte) ([]byte, error) {
	inOurs := matchLines(base, ours)
	inTheirs := matchLines(base, theirs)
	var merged []byte
	var baseStart, ourStart, theirStart int
	for i := range len(base) + 1 {
		if inOurs[i] < 0 || inTheirs[i] < 0 {
			continue
		}
		basePart := bytes.Join(base[baseStart:i], nil)
		ourPart := bytes.Join(ours[ourStart:inOurs[i]], nil)
		theirPart := bytes.Join(theirs[theirStart:inTheirs[i]], nil)
		switch {
		case bytes.Equal(ourPart, basePart):
			merged = append(merged, theirPart...)
		case bytes.Equal(theirPart, basePart) || bytes.Equal(theirPart, ourPart):
			merged = append(merged, ourPart...)
		default:
			return nil, ErrConflict
		}
		if i < len(base) {
			merged = append(merged, base[i]...)
		}
		baseStart = i + 1
		ourStart = inOurs[i] + 1
		theirStart = inTheirs[i] + 1
	}
	return merged, nil
}

// matchLines returns for each line of before its index in after, or -1 if it is gone. A further element matches the
// two ends.
func matchLines(before, after [][]byte) []int {
	matches := slices.Repeat([]int{-1}, len(before)+1)
	matches[len(before)] = len(after)
	start := 0
	for start < min(len(before), len(after)) && bytes.Equal(before[start], after[start]) {
		matches[start] = start
		start++
	}
	beforeEnd := len(before)
	afterEnd := len(after)
	for start < min(beforeEnd, afterEnd) && bytes.Equal(before[beforeEnd-1], after[afterEnd-1]) {
		beforeEnd--
		afterEnd--
		matches[beforeEnd] = afterEnd
	}
	for i, j := range commonLines(before[start:beforeEnd], after[start:afterEnd]) {
		matches[start+i] = start + j
	}
	return matches
}

// commonLines maps the indexes in a of a longest common subsequence to those in b. For long files it finds none.
func commonLines(a, b [][]byte) map[int]int {
	width := len(b) + 1
	if (len(a)+1)*width > maxComparisons {
		return nil
	}
	// The element for i and j is the length of the longest for a[i:] and b[j:].
	longest := make([]int32, (len(a)+1)*width)
	for i := range slices.Backward(a) {
		for j := range slices.Backward(b) {
			longest[i*width+j] = max(longest[(i+1)*width+j], longest[i*width+j+1])
			if bytes.Equal(a[i], b[j]) {
				longest[i*width+j] = longest[(i+1)*width+j+1] + 1
			}
		}
	}
	common := map[int]int{}
	var i, j int
	for i < len(a) && j < len(b) {
		switch {
		case bytes.Equal(a[i], b[j]):
			common[i] = j
			i++
			j++
		case longest[(i+1)*width+j] >= longest[i*width+j+1]:
			i++
		default:
			j++
		}
	}
	return common
}
