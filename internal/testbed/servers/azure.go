package servers

import (
	"context"
	"fmt"
	"net/http"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"gocloud.dev/blob/azureblob"
)

// The account that Azurite is told to serve. The key is the base64 of "not a secret".
const azureAccount, azureKey = "devstoreaccount1", "bm90IGEgc2VjcmV0"

type azureServer struct {
	*child
	address string
	relay   http.Handler
}

func startAzure(ctx context.Context) (_ Server, err error) {
	s := &azureServer{}
	s.child, err = startChild(ctx, "azurite/node_modules/.bin/azurite-blob", func(string) (childSpec, error) {
		ports, err := freePorts(1)
		if err != nil {
			return childSpec{}, err
		}
		s.address = "127.0.0.1:" + ports[0]
		s.relay = newRelay(s.address)
		return childSpec{
			args: []string{
				"--blobHost", "127.0.0.1", "--blobPort", ports[0],
				"--disableTelemetry", "--inMemoryPersistence", "--silent", "--skipApiVersionCheck",
			},
			env:   []string{"AZURITE_ACCOUNTS=" + azureAccount + ":" + azureKey},
			ready: accepts(s.address),
		}, nil
	})
	return s, err
}

func (s *azureServer) NewBackend(ctx context.Context, options Options) (Backend, error) {
	name := newBucketName()
	key, err := container.NewSharedKeyCredential(azureAccount, azureKey)
	if err != nil {
		return nil, err
	}
	client, err := container.NewClientWithSharedKeyCredential(
		fmt.Sprintf("http://%s/%s/%s", s.address, azureAccount, name), key, nil)
	if err != nil {
		return nil, err
	}
	if _, err := client.Create(ctx, nil); err != nil {
		return nil, err
	}
	direct, err := azureblob.OpenBucket(ctx, client, nil)
	if err != nil {
		return nil, err
	}
	front, err := startFront(options.refusing(s.relay, refuseAsAzure), options)
	if err != nil {
		return nil, err
	}
	return &bucketBackend{
		url:    fmt.Sprintf("azblob://%s?protocol=http&domain=%s", name, front.address),
		env:    []string{"AZURE_STORAGE_ACCOUNT=" + azureAccount, "AZURE_STORAGE_KEY=" + azureKey},
		front:  front,
		direct: direct,
	}, nil
}

// WriteAzureError answers a request as Azure does when it fails.
func WriteAzureError(w http.ResponseWriter, status int, code string) {
	w.Header().Set("X-Ms-Error-Code", code)
	w.WriteHeader(status)
}
