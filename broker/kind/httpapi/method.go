package httpapi

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// knownMethods has no TRACE, which would reflect the credential, and no CONNECT, which would leave the origin.
var knownMethods = []string{
	"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS",
	"QUERY", "PURGE", "PROPFIND", "PROPPATCH", "REPORT", "MKCOL",
}

func cleanMethod(method string) string { return strings.ToUpper(strings.TrimSpace(method)) }

// cleanMethods cleans a list in place. A list that is left out means GET.
func cleanMethods(methods []string) ([]string, error) {
	if methods == nil {
		return []string{"GET"}, nil
	}
	if len(methods) == 0 {
		return nil, errors.New("the list is empty; name a method, or leave the key out for GET")
	}
	for i := range methods {
		methods[i] = cleanMethod(methods[i])
		if !slices.Contains(knownMethods, methods[i]) {
			return nil, fmt.Errorf("%q is not one of %s", methods[i], strings.Join(knownMethods, ", "))
		}
	}
	return methods, nil
}
