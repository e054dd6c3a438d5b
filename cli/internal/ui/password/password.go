// Package password keeps the password of a PostgreSQL backend's URL out of what the CLI prints.
package password

import (
	"errors"
	"maps"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/logging"
)

const mask = "xxxxx"

var (
	// The longer scheme is not a backend's, but it is what people paste.
	scheme = regexp.MustCompile(`(?i)^\s*postgres(ql)?://`)
	// With sslinline, sslkey holds the key itself.
	inQuery = regexp.MustCompile(`(?i)([?&]password=|[?&]sslpassword=|[?&]sslkey=-----)([^&]+)`)
)

// Hide returns a backend's URL as it may be shown. From then on, errors and logs that quote the URL are masked too:
// upstream's own filter misses a password that is percent-encoded or is a parameter.
//
// It goes by the text, because a URL that does not parse is the one most likely to be quoted.
func Hide(rawURL string) string {
	start := scheme.FindString(rawURL)
	if start == "" {
		return rawURL
	}
	rest := inQuery.ReplaceAllStringFunc(rawURL[len(start):], func(parameter string) string {
		parts := inQuery.FindStringSubmatch(parameter)
		name, value := parts[1][1:], parts[2]
		decoded, _ := url.QueryUnescape(value)
		filter(name, "", value, url.QueryEscape(decoded))
		return parts[1] + mask
	})

	userinfo := rest[:max(endOfUserinfo(start, rest), 0)]
	user, secret, _ := strings.Cut(userinfo, ":")
	if secret == "" {
		return start + rest
	}
	decoded, _ := url.PathUnescape(secret)
	filter(":", "@", secret, strings.TrimPrefix(url.UserPassword("", decoded).String(), ":"))
	if _, err := url.Parse(rawURL); err != nil {
		// The parser quotes the part of the password that it stumbled on, and the URL up to any "#".
		if before, _, cut := strings.Cut(secret, "#"); cut {
			filter(user+":", `"`, before)
		}
		logging.AddGlobalSecretFilter([]string{errors.Unwrap(err).Error()},
			"the URL is not valid; percent-encode the password, or put it in PGPASSWORD")
	}
	return start + user + ":" + mask + rest[len(userinfo):]
}

// endOfUserinfo returns the index of the "@" before the host, or -1.
func endOfUserinfo(start, rest string) int {
	u, err := url.Parse(strings.TrimSpace(start) + rest)
	// A password with a bare "/" or "#" can leave a URL that parses, with the "@" in its path or fragment.
	if err != nil || strings.Contains(u.Path+u.Fragment, "@") {
		return strings.LastIndex(rest, "@")
	}
	if end := strings.IndexAny(rest, "/?#"); end >= 0 {
		rest = rest[:end]
	}
	return strings.LastIndex(rest, "@")
}

// filter masks each spelling only where it stands between before and after, so that a password such as "postgres"
// does not eat other words.
func filter(before, after string, spellings ...string) {
	for _, spelling := range spellings {
		if quoted := strconv.Quote(spelling); spelling != "" {
			logging.AddGlobalSecretFilter(
				[]string{before + spelling + after, before + quoted[1:len(quoted)-1] + after}, before+mask+after)
		}
	}
}

var credential = regexp.MustCompile(`(?i)password|secret|token|^sig$|key$`)

// Strip returns a backend's URL without any credential, to be stored. It is empty if the URL does not parse.
func Strip(rawURL string) string {
	u, err := url.Parse(strings.TrimSpace(rawURL))
	if err != nil {
		return ""
	}
	if u.User != nil {
		u.User = url.User(u.User.Username())
	}
	query := u.Query()
	maps.DeleteFunc(query, func(name string, _ []string) bool { return credential.MatchString(name) })
	u.RawQuery = query.Encode()
	return u.String()
}
