package httpapi

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// TRACE would reflect the credential, and CONNECT would leave the origin.
var knownMethods = []string{
	"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "QUERY", "PURGE", "PROPFIND", "PROPPATCH", "REPORT", "MKCOL",
}

func cleanMethod(method string) string { return strings.ToUpper(strings.TrimSpace(method)) }

func cleanMethods(methods []string) ([]string, error) {
	if methods == nil {
		return []string{"GET"}, nil
	}
	if len(methods) == 0 {
		return nil, errors.New("the list is empty; name a method, or leave the key out for GET")
	}
	for i := range methods {
		if methods[i] = cleanMethod(methods[i]); !slices.Contains(knownMethods, methods[i]) {
			return nil, fmt.Errorf("%q is not one of %s", methods[i], strings.Join(knownMethods, ", "))
		}
	}
	return methods, nil
}
