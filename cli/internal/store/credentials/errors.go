package credentials

import (
	"errors"
	"fmt"
	"net"
	"regexp"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// The SDKs flatten most causes into text, and helpers are other programs, so the words are all there is to go by.
var (
	outage = regexp.MustCompile(`(?i)dial tcp|connection (reset|refused|aborted)|broken pipe|no such host|i/o timeout|` +
		`handshake timeout|Client\.Timeout|deadline exceeded|network is unreachable|: (unexpected )?EOF\b|` +
		`max retries exceeded|throttling|(status ?code:?|response:?|token:|compute: Received) ?(408|429|5\d\d)\b`)
	// Where no credentials are set up, the search for them ends at the instance metadata service.
	metadataService = regexp.MustCompile(`IMDS|169\.254\.169\.254`)
)

// helperOutput is followed by all that a credential_process printed, secrets included.
const helperOutput = "parse failed of process output"

// explain returns ErrDenied unless the cause is an outage. It keeps only the cause's text: a token service's status
// must not pass for the store's.
func explain(cloud string, err error, obtainedBefore bool) error {
	text := err.Error()
	if before, _, found := strings.Cut(text, helperOutput); found {
		text = before + "credential_process did not print valid JSON"
	}
	text = strings.Join(strings.Fields(text), " ")
	failure := fmt.Errorf("could not get %s credentials: %s", cloud, text)

	_, network := errors.AsType[*net.OpError](err)
	noneSetUp := !obtainedBefore && metadataService.MatchString(text)
	if (network || outage.MatchString(text)) && !noneSetUp {
		return failure
	}
	return fmt.Errorf("%w: %w", store.ErrDenied, failure)
}
