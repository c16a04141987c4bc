package httpapi

import (
	"slices"
	"strings"
	"testing"
)

// These follow a project's number, or a group's number or name, in the endpoints of GitLab that can return a
// credential. A "*" is a name that the caller chooses.
var (
	projectSecrets = strings.Fields(`variables variables/* variables.json hooks hooks/1 hooks/1/events triggers
		triggers/1 pipelines/1/variables pipeline_schedules/1 pipeline_schedules/1/variables/* integrations/*
		services/* deploy_keys deploy_tokens access_tokens remote_mirrors mirror/pull secure_files/1/download
		terraform/state/* terraform/state/*/versions/1 error_tracking/client_keys export/download
		export_relations/download cluster_agents/1/tokens clusters/1 pages/domains/* runners audit_events`)
	groupSecrets = strings.Fields(`variables variables/* variables.json hooks hooks/1 hooks/1/events integrations/slack
		deploy_tokens access_tokens export/download export_relations/download clusters/1 runners audit_events
		service_accounts/1/personal_access_tokens manage/personal_access_tokens`)
)

// spellings returns path with each choice of its slashes written as %2F.
func spellings(path string) []string {
	first, rest, hasSlash := strings.Cut(path, "/")
	if !hasSlash {
		return []string{path}
	}
	var all []string
	for _, tail := range spellings(rest) {
		all = append(all, first+"/"+tail, first+"%2F"+tail)
	}
	return all
}

// endpointsUnder fills in each "*" with names that end a path which the templates admit.
func endpointsUnder(prefix string, endpoints []string) []string {
	var paths []string
	for _, endpoint := range endpoints {
		for _, name := range []string{"KEY", "issues", "projects", "jobs"} {
			paths = append(paths, prefix+strings.ReplaceAll(endpoint, "*", name))
		}
	}
	return slices.Compact(paths)
}

// A proxy in front of GitLab may decode %2F, so each spelling of an endpoint must be refused.
func TestNoSpellingReachesGitLabsCredentials(t *testing.T) {
	endpoints := slices.Concat(endpointsUnder("projects/42/", projectSecrets),
		endpointsUnder("groups/7/", groupSecrets), endpointsUnder("groups/acme/", groupSecrets))
	for _, template := range []string{"gitlab-read", "gitlab-write"} {
		p := parseTemplate(t, template)
		for _, endpoint := range endpoints {
			for _, path := range spellings(endpoint) {
				if got := classify(check(p, Request{Path: "/" + path})); got != "refused" {
					t.Errorf("%s: /%s is %s", template, path, got)
				}
			}
		}
	}
}
