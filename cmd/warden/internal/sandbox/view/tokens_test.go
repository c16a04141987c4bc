package view

import (
	"errors"
	"strings"
	"testing"
)

// In each file, what stands between « and » must go, and all else must stay.
func TestSettingsLoseOnlyTheirTokens(t *testing.T) {
	files := map[string]string{
		"npmrc": "@acme:registry=https://npm.example/\n«//npm.example/:_authToken=canary\n»" +
			"«//npm.example:8443/a/:_password = \"canary\"\n»«_auth=canary\n»«; _authToken=canary\n»" +
			"//other.example/:_authToken=${NPM_TOKEN}\nalways-auth=true\nregistry=https://«me:canary@»npm.example/\n",
		"yarnrc": "\"@acme:registry\" \"https://npm.example/\"\n«\"//npm.example/:_authToken\" \"canary\"\n»",
		"yarnrc.yml": "npmScopes:\n  acme:\n    npmRegistryServer: https://npm.example\n«    npmAuthToken: canary\n»" +
			"«    npmAuthIdent: \"me:canary\"\n»    npmAlwaysAuth: true\n",
		"bunfig": "[install.scopes]\nacme = { token = \"«canary»\", url = \"https://npm.example/\" }\n",
		"pip": "[global]\nindex-url = https://«canary@»pypi.example/simple\nextra-index-url =\n" +
			"    https://«me:can%40ary@»pypi.example/a\n    https://me:${PASSWORD}@pypi.example/b\n",
		"cargo":  "[registries.acme]\nindex = \"sparse+https://crates.example/\"\n«token = \"Bearer canary\" # mine\n»",
		"conda":  "channels:\n  - https://conda.example/t/«ab-01234567-89ab-cdef-0123-456789abcdef»/acme\n",
		"proxy":  "«https-proxy=http://proxy.example:3128\n»«cafile=/home/me/ca.pem\n»fund=false\n",
		"go":     "GOPRIVATE=git.example\nGOPROXY=https://«me:canary@»proxy.example,direct\n",
		"gradle": "org.gradle.jvmargs=-Xmx2g -Dhttp.proxyPassword=«canary»\n«signing.password=canary\n»",
		"maven": "<server>\n<id>acme</id><username>me</username>\n<password>«canary»</password>\n" +
			"<passphrase>\n«canary»\n</passphrase></server>\n<url>https://repo.example/</url>\n",
	}
	for name, file := range files {
		var want strings.Builder
		for part := range strings.SplitSeq(file, "«") {
			pieces := strings.Split(part, "»")
			want.WriteString(pieces[len(pieces)-1])
		}
		clean := strings.NewReplacer("«", "", "»", "").Replace(file)
		wanted := want.String()
		for variant, given := range map[string]string{
			"clean":   clean,
			"old Mac": strings.ReplaceAll(clean, "\n", "\r"),
			"Windows": "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"),
		} {
			got, err := withoutTokens([]byte(given))
			if err != nil || string(got) != wanted {
				t.Errorf("%s, %s: %v\n got %q\nwant %q", name, variant, err, got, wanted)
			}
		}
	}
}

func TestATokenOverSeveralLinesWithholdsTheFile(t *testing.T) {
	for _, file := range []string{
		"npmAuthToken: |\n  canary\n",
		"token = \"\"\"\ncanary\"\"\"\n",
		"signing.password=can\\\n  ary\n",
		"pem=-----BEGIN PRIVATE KEY-----\ncanary\n",
	} {
		if got, err := withoutTokens([]byte(file)); !errors.Is(err, errTokenSpansLines) {
			t.Errorf("%q gave %q, %v", file, got, err)
		}
	}
}
