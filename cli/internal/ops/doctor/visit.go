package doctor

import (
	"context"
	"errors"
	"net/url"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/connect"
)

// Visit opens a backend's store and examines it. A store that cannot be opened is a finding like any other.
func Visit(ctx context.Context, address connect.Address, options Options) *Report {
	u, err := url.Parse(address.URL)
	if err != nil {
		return unreachable(Patient{URL: &url.URL{}}, errors.Unwrap(err)) // The outer error quotes any password.
	}
	open := connect.Open
	if options.ReadOnly {
		open = connect.OpenExisting
	}
	connection, err := open(ctx, address.Mux, address.URL)
	if err != nil {
		return unreachable(Patient{URL: u}, err)
	}
	defer connection.Store.Close()
	return Examine(ctx, Patient{u, connection.Service, connection.Prefix, connection.Folder}, options)
}

func unreachable(patient Patient, err error) *Report {
	check := Check{Group: Layout, Name: "open the store", Error: err.Error()}.
		fault(Reads, "", "Check the URL and the credentials, and that what the URL names exists.")
	report := &Report{URL: patient.location(), Checks: []Check{check}}
	report.conclude()
	return report
}
