package password_test

import (
	"fmt"
	"net/url"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/logging"
	"github.com/stretchr/testify/assert"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/password"
)

func TestHide(t *testing.T) {
	const hidden = "postgres://me:xxxxx@host/db"
	for rawURL, want := range map[string]string{
		"postgres://me:SECRET@host/db":                      hidden,
		"postgres://me:SECRET%40%7e@host/db":                hidden,
		"postgres://me:aSECRET@SECRET@host/db":              hidden, // Filters are global, so it must not start as the first does.
		"postgres://me:SECRET/SECRET@host/db":               hidden,
		"postgres://me:SECRET#SECRET@host/db":               hidden,
		"postgres://me:12#SECRET@host/db":                   hidden,
		`postgres://me:SECRET"\ 100%@host/db`:               hidden,
		"postgresql://me:SECRET@host/db?user=a@b":           "postgresql://me:xxxxx@host/db?user=a@b",
		"postgres://host:5432/db?password=SECRET@!&table=t": "postgres://host:5432/db?password=xxxxx&table=t",
		"postgres://host/db?a=b&sslpassword=SECRET%20x":     "postgres://host/db?a=b&sslpassword=xxxxx",
		"postgres://host:5432/db?user=me@example":           "postgres://host:5432/db?user=me@example",
		"postgres://me@host:5432/db?sslkey=/my.key":         "postgres://me@host:5432/db?sslkey=/my.key",
		"file:///home/a:b@c":                                "file:///home/a:b@c",
	} {
		assert.Equal(t, want, password.Hide(rawURL))
		u, err := url.Parse(rawURL)
		if err == nil {
			u.RawQuery = u.Query().Encode()
		}
		assert.NotContains(t, logging.FilterString(fmt.Sprintf("%s %[1]q %v %v", rawURL, u, err)), "SECRET", rawURL)
	}
}
