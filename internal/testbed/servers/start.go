package servers

import (
	"context"
	"fmt"
	"os"
)

// Start starts the server of a kind. The context bounds only the start; the caller stops the server.
func Start(ctx context.Context, kind Kind) (Server, error) {
	start := map[Kind]func(context.Context) (Server, error){
		Files:     startFiles,
		S3:        startS3,
		SeaweedFS: startSeaweedFS,
		MinIO:     startMinIO,
		GCS:       startGCS,
		Azure:     startAzure,
		Rapid:     startRapid,
		Postgres:  startPostgres,
	}[kind]
	if start == nil {
		return nil, fmt.Errorf("there is no server for the store %q", kind)
	}
	server, err := start(ctx)
	if err != nil {
		return nil, fmt.Errorf("starting the %s server: %w", kind, err)
	}
	return server, nil
}

// Kinds returns the stores to test on this machine: all of them, less SeaweedFS and MinIO where they are not
// installed, which `make servers` announces. In CI they are always included, so that their absence fails.
func Kinds() []Kind {
	kinds := []Kind{Files, S3, GCS, Azure, Rapid, Postgres}
	if expected(seaweedTool) {
		kinds = append(kinds, SeaweedFS)
	}
	if expected(minioTool) {
		kinds = append(kinds, MinIO)
	}
	return kinds
}

func expected(tool string) bool {
	_, err := findTool(tool)
	return err == nil || os.Getenv("CI") == "true"
}

// IsolatedEnv returns the variables, as NAME=value, that keep Pulumi and the cloud SDKs off the network and away
// from the user's own credentials. A backend's Env goes after it, and a CLI also needs a PULUMI_HOME of its own.
func IsolatedEnv() []string {
	return []string{
		"PULUMI_SKIP_UPDATE_CHECK=true",
		"PULUMI_HIDE_NOTIFICATIONS=true", // which later versions of upstream fetch
		"PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION=true",
		"AWS_EC2_METADATA_DISABLED=true",
		"AWS_ACCESS_KEY_ID=" + s3AccessKey,
		"AWS_SECRET_ACCESS_KEY=" + s3SecretKey,
		"AWS_SESSION_TOKEN=",
		"AWS_PROFILE=",
		"AWS_CONFIG_FILE=" + os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		"GCE_METADATA_HOST=127.0.0.1:1",
		"GOOGLE_CREDENTIALS=",
		"GOOGLE_OAUTH_ACCESS_TOKEN=dummy",
		"AZURE_STORAGE_ACCOUNT=" + azureAccount,
		"AZURE_STORAGE_KEY=" + azureKey,
		"AZURE_STORAGE_SAS_TOKEN=",
		"AZURE_STORAGE_CONNECTION_STRING=",
	}
}
