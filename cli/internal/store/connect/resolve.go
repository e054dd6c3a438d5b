package connect

import (
	"context"
	"errors"

	"gocloud.dev/blob"
)

// Address is what upstream's backend passes to [Open].
type Address struct {
	Mux *blob.URLMux
	URL string
}

type addressKey struct{}

// Resolve learns what upstream makes of a backend's URL. Upstream exports that only as part of opening a backend,
// which goes on to write meta.yaml. So Resolve runs openBackend, and stops it when it gets to [Open].
func Resolve(ctx context.Context, openBackend func(context.Context) error) (Address, error) {
	var address Address
	err := openBackend(context.WithValue(ctx, addressKey{}, &address))
	switch {
	case address.Mux != nil:
		return address, nil
	case err == nil:
		return address, errors.New("this build of the CLI does not open backends through its own stores")
	}
	return address, err
}

// stopIfResolving returns an error if the caller is [Resolve].
func stopIfResolving(ctx context.Context, mux *blob.URLMux, rawURL string) error {
	address, ok := ctx.Value(addressKey{}).(*Address)
	if !ok {
		return nil
	}
	*address = Address{mux, rawURL}
	return errors.New("the URL was only to be resolved")
}
