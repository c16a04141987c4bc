package preset

// Placeholder is what a program gets in a secret's place. In a masked file, a hyphen and a number follow it.
const Placeholder = "warden-placeholder"

var placeholder = LazyRegexp(`^` + Placeholder + `(-\d{6})?$`)

// IsPlaceholder reports whether value is a placeholder, and nothing more.
func IsPlaceholder(value string) bool { return placeholder().MatchString(value) }
