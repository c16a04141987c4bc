//go:build linux

package main

import (
	"archive/zip"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/warden/warden/keychain/keychaintest"
)

// gitLabObject has the fields that glab needs of a project, a user, an issue, a merge request, a job and the rest.
const gitLabObject = `{"id":7,"iid":7,"project_id":7,"source_project_id":7,"target_project_id":7,
"name":"shop","title":"v1","username":"dev","path":"shop","path_with_namespace":"acme/team/shop",
"namespace":{"full_path":"acme/team"},"default_branch":"main","issues_enabled":true,"merge_requests_enabled":true,
"web_url":"https://gitlab.com/acme/team/shop","http_url_to_repo":"https://gitlab.com/acme/team/shop.git",
"readme_url":"https://gitlab.com/acme/team/shop/-/blob/main/README.md","runners_token":"runner-canary",
"state":"opened","status":"success","valid":true,"ref":"main","sha":"abc","tag_name":"v1.0","content":"eA==",
"source_branch":"fix/crash","target_branch":"main","detailed_merge_status":"mergeable","user":{"can_merge":true},
"author":{"username":"dev"},"owner":{"username":"dev"},"pipeline":{"id":7,"status":"success"},"commit":{},
"head_pipeline":{"id":7,"status":"success"},"references":{"full":"acme/team/shop!7"},"time_stats":{},
"permissions":{"project_access":{"access_level":40}},"source_issue":{"id":7,"iid":7},"target_issue":{"id":7},
"ssh_url_to_repo":"git@gitlab.com:acme/team/shop.git","issue_type":"issue","url":"/uploads/1/a",
"full_path":"/-/project/7/uploads/1/a",
"assets":{"sources":[{"format":"zip","url":"https://gitlab.com/acme/team/shop/-/archive/v1.0/shop-v1.0.zip"}]},
"last_activity_at":"2026-01-01T00:00:00Z","milestone":{"title":"v1"},"description":"Text",
"created_at":"2026-01-01T00:00:00Z","updated_at":"2026-01-01T00:00:00Z","released_at":"2026-01-01T00:00:00Z"}`

const gitLabThread = `{"id":"6a9c17506a9c17506a9c17506a9c17506a9c1750","notes":[` + gitLabObject + `]}`

var gitLabLists = strings.Fields(`projects users search contributors issues merge_requests notes versions closes_issues
	pipelines jobs bridges pipeline_schedules releases labels milestones events statuses all`)

// mockGitLab answers each request with gitLabObject, in the shape that its endpoint has.
func mockGitLab(rw http.ResponseWriter, r *http.Request) {
	last := path.Base(r.URL.Path)
	isRead := r.Method == http.MethodGet
	rw.Header().Set("Content-Type", "application/json")
	switch {
	case last == "download":
		rw.Header().Set("Content-Type", "application/zip")
		_ = zip.NewWriter(rw).Close()
	case last == "v2.0":
		http.Error(rw, `{"message":"404 Not Found"}`, http.StatusNotFound)
	case last == "changelog":
		fmt.Fprint(rw, `{"notes":"None"}`)
	case last == "iterations":
		fmt.Fprint(rw, `[{"id":7}]`)
	case last == "discussions":
		fmt.Fprint(rw, "[", gitLabThread, "]")
	case strings.Contains(r.URL.Path, "/discussions/"):
		fmt.Fprint(rw, gitLabThread)
	case isRead && slices.Contains(gitLabLists, last):
		fmt.Fprint(rw, "[", gitLabObject, "]")
	case last == "8":
		fmt.Fprint(rw, strings.Replace(gitLabObject, "opened", "closed", 1))
	default:
		fmt.Fprint(rw, gitLabObject)
	}
}

// glab has no configuration here but what the template's variables give it.
func TestGlabWorksWithTheGitLabTemplates(t *testing.T) {
	keychaintest.Stress(t)
	w := newWorld(t)
	keychaintest.Need(t, "glab", "git")
	w.routes.HandleFunc("gitlab.com/", mockGitLab)
	w.routes.Handle("gitlab.com/acme/team/shop.git/", w.gitBackend())
	w.routes.HandleFunc("example.com/", mockGitLab)
	w.mockHosts(w, "gitlab.com", "example.com")
	w.pipe(token, "secret", "add", "gitlab_token")
	for _, template := range []string{"gitlab-read", "gitlab-write", "gitlab-git"} {
		w.ok("preset", "add", template)
	}
	w.approveBy("true")
	w.env = append(w.env, "GLAB_CHECK_UPDATE=false", "GLAB_SEND_TELEMETRY=false")
	w.withGit(`repo project; cd project; put notes.txt Notes; git checkout -qb fix/crash
		git clone -q --bare . ../served/acme/team/shop.git
		git remote add origin https://gitlab.com/acme/team/shop.git; git update-ref refs/remotes/origin/main HEAD`)

	w.runForgeCommands("glab", "read", "--preset gitlab-read --preset gitlab-git")
	w.runForgeCommands("glab", "write", "--preset gitlab-write --preset gitlab-git")
	expect(t, w.sh("--only-presets --preset gitlab-read", "glab api projects/:fullpath"), `"shop"`, "!runner-canary")
	sent := w.last()
	expect(t, sent.RequestURI, "^/api/v4/projects/acme%2Fteam%2Fshop$")
	expect(t, fmt.Sprint(sent.Header), "Bearer canary", "!placeholder")

	w.pipe(token, "secret", "add", "own_token")
	w.ok("preset", "add", "own", "--template", "gitlab-read", "--base-url", "https://example.com",
		"--auth-bearer", "own_token")
	w.withGit("repo project/own; git -C project/own remote add origin https://example.com/acme/own.git")
	expect(t, w.sh("--only-presets --preset own", "cd own; glab issue list"), "#7", "exit status 0")
	expect(t, w.last().Host+w.last().RequestURI, "^example.com/api/v4/projects/acme%2Fown/issues")

	w.runForgeCommands("glab", "refused", "--preset gitlab-write")
}
