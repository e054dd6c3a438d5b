package bridge

import (
	"context"
	"encoding/json"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/pkg/v3/secrets"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/logging"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions/history"
)

const (
	maxFailures    = 10
	maxFailureSize = 2 << 10
)

// failures are the first errors that a run shows.
type failures struct {
	mu   sync.Mutex
	list []history.Failure
}

// Observe is given each of the engine's events.
func (f *failures) Observe(event engine.Event) {
	if event.Type != engine.DiagEvent {
		return
	}
	if payload := event.Payload().(engine.DiagEventPayload); payload.Severity == diag.Error && !payload.Ephemeral {
		f.add(string(payload.URN), colors.Never.Colorize(payload.Message))
	}
}

func (f *failures) add(urn, message string) {
	// The command that shows it later does not know this run's secrets, and so cannot mask them.
	if message = strings.TrimSpace(logging.FilterString(message)); len(message) > maxFailureSize {
		// A stack trace has its cause at one end or the other.
		message = strings.ToValidUTF8(message[:maxFailureSize/2]+"\n…\n"+message[len(message)-maxFailureSize/2:], "")
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.list) < maxFailures {
		f.list = append(f.list, history.Failure{URN: urn, Message: message})
	}
}

// seal encrypts them, since a provider's error can quote a secret. It returns nil if it cannot.
func (f *failures) seal(ctx context.Context, manager secrets.Manager) *history.Sealed {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.list) == 0 || manager == nil {
		return nil
	}
	text, _ := json.Marshal(f.list) // Strings always marshal.
	ciphertext, err := manager.Encrypter().EncryptValue(ctx, string(text))
	if err != nil {
		return nil
	}
	return &history.Sealed{Provider: apitype.SecretsProvidersV1{Type: manager.Type(), State: manager.State()}, Ciphertext: ciphertext}
}
