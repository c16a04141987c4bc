//go:build linux

package main

import (
	"strings"
	"testing"

	"github.com/warden/warden/keychain/keychaintest"
)

func TestClientsPrintARefusalsReason(t *testing.T) {
	keychaintest.Stress(t)
	keychaintest.Need(t, "gh", "glab", "tea", "git", "git-lfs", "aws", "python3")
	w := newWorld(t)
	w.behindTLS(w)
	w.ok("preset", "add", "api", "--base-url", "https://example.com", "--auth-bearer", "key",
		"--allowed-paths", "/none")
	const setUp = `export GH_HOST=example.com GH_ENTERPRISE_TOKEN=key GH_NO_UPDATE_NOTIFIER=1 GH_TELEMETRY=0
		export GITLAB_HOST=example.com GITLAB_TOKEN=key GLAB_CHECK_UPDATE=false GLAB_SEND_TELEMETRY=false
		export AWS_ACCESS_KEY_ID=id AWS_SECRET_ACCESS_KEY=key AWS_DEFAULT_REGION=us-east-1
		export AWS_ENDPOINT_URL=https://example.com AWS_EC2_METADATA_DISABLED=true
		`
	commands := []string{
		"curl -s https://example.com/a",
		"git ls-remote https://example.com/a.git",
		"git init -q a && cd a && git remote add origin https://example.com/a.git && git lfs locks",
		"gh api user", "gh issue list -R a/b", "gh release list -R a/b", "gh run list -R a/b",
		"glab issue list -R a/b", "glab api user",
		"tea login add --name a --url https://example.com --token key --no-version-check",
		"aws s3 ls", "aws sts get-caller-identity", "aws logs describe-log-groups", "aws lambda list-functions",
		"aws ec2 describe-instances",
		`python3 -c 'import boto3; boto3.client("s3").get_object(Bucket="a", Key="b")' 2>&1 | tail -1`,
	}
	dir := w.pinnedSDKs()
	for sdk := range strings.FieldsSeq("slack stripe notion linear openai anthropic s3") {
		commands = append(commands, "node "+dir+"/refused.js "+sdk)
	}
	for _, command := range commands {
		out := w.sh("--only-presets --read "+dir, setUp+command)
		if !strings.Contains(out, "_not_allowed: preset api ") {
			t.Errorf("%s gives no reason:\n%s", command, out)
		}
	}
	w.expectSent(0)
}
