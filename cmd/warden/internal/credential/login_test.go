package credential

import "testing"

func TestOnlyAPlainURLHasItsPasswordFound(t *testing.T) {
	for text, want := range map[string]string{
		"postgres://app:a%40b:c@db.example:5432/shop?sslmode=require": "a%40b:c at db.example",
		"postgresql+asyncpg://app:hunter2@[::1]/shop":                 "hunter2 at ::1",
		"postgres://app:a@db/b@db/shop":                               "",
		"postgres://app:12/b@db/shop":                                 "",
		"postgres://app@db/shop?password=hunter2":                     "",
		"postgres://app:hunter2@db/shop and more":                     "",
		"app:hunter2@db": "",
	} {
		got := ""
		if password, host, found := PasswordOf(text); found {
			got = password.In(text) + " at " + host
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
