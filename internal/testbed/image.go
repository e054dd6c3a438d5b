package testbed

import (
	"context"
	"os"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/internal/testbed/servers"
)

// Image is a copy of a stack at one moment, which is much cheaper to restore than to deploy again.
type Image struct {
	// Objects is every key of the backend, but for history and backups.
	Objects  map[string][]byte
	config   []byte
	holdings holdings
}

// Capture copies the backend, the stack's configuration and what the provider holds.
func (s *Stack) Capture(ctx context.Context, from servers.Objects) (Image, error) {
	image := Image{Objects: map[string][]byte{}, holdings: s.Provider.snapshot()}
	keys, err := from.Keys(ctx, "")
	if err != nil {
		return Image{}, err
	}
	for _, key := range keys {
		if strings.HasPrefix(key, ".pulumi/history/") || strings.HasPrefix(key, ".pulumi/backups/") ||
			strings.HasSuffix(key, ".bak") || strings.HasSuffix(key, ".attrs") {
			continue
		}
		if image.Objects[key], err = from.Get(ctx, key); err != nil {
			return Image{}, err
		}
	}
	image.config, err = os.ReadFile(s.ConfigPath())
	return image, err
}

// Restore takes the place of Init, given an empty backend and an image of a stack with the same names.
func (s *Stack) Restore(ctx context.Context, image Image, to servers.Objects) error {
	for key, data := range image.Objects {
		if err := to.Put(ctx, key, data); err != nil {
			return err
		}
	}
	s.Provider.restore(image.holdings)
	return os.WriteFile(s.ConfigPath(), image.config, 0o600)
}

// Mirror makes the provider hold what another does.
func (p *Provider) Mirror(other *Provider) { p.restore(other.snapshot()) }
