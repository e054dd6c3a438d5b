package versions

import (
	"context"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/versions/history"
)

// configToCarry returns the configuration of the newest entry that can be read, and with none the local file's.
func (s *Stack) configToCarry(ctx context.Context, past *history.History, removal *Removal) (config.Map, error) {
	local := func() config.Map {
		if s.Surroundings.Config == nil {
			return nil
		}
		return s.Surroundings.Config()
	}
	entry, err := past.NewestEntry(ctx)
	switch {
	case err != nil:
		return nil, err
	case entry == nil && removal != nil:
		return removal.Config, nil
	case entry == nil:
		return local(), nil
	case !s.Surroundings.Rekeys:
		return entry.Config, nil
	}
	// Upstream decrypts this configuration with the key of the present state.
	rekeyed := local()
	for key, value := range entry.Config {
		if current, isSet := rekeyed[key]; value.Secure() && isSet {
			entry.Config[key] = current
		} else if value.Secure() {
			delete(entry.Config, key)
		}
	}
	return entry.Config, nil
}
