package db

import "strconv"

// IsSafeInteger reports whether every reader of JSON keeps number exact. Many hold it in a float64.
func IsSafeInteger(number int64) bool {
	const limit = 1 << 53
	return -limit < number && number < limit
}

// AppendInteger appends number to a row: as a JSON number if it is safe, and otherwise as a string.
func AppendInteger(row []byte, number int64) []byte {
	if IsSafeInteger(number) {
		return strconv.AppendInt(row, number, 10)
	}
	return strconv.AppendQuote(row, strconv.FormatInt(number, 10))
}
