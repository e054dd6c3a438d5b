package checkpoint

import (
	"encoding/json"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/require"
)

func FuzzAnOutlineIsTheStateLessItsProperties(f *testing.F) {
	for _, resource := range []string{
		`{"urn":"urn:pulumi:dev::p::a:b:C::x\u00e9\ud83d","custom":true,"inputs":{"a":[1e3,"\"}"]},"outputs":null,"dependencies":["y"]}`,
		`{"URN":"x","created":"2026-01-02T03:04:05Z","customTimeouts":{"create":1.5},"propertyDependencies":{"a":null,"b":[]}}`,
		`{"urn":"x","inputs":5}`, `{"urn":"x","outputs":[]}`, `{"urn":7}`, `{"urn":"x","protect":"yes"}`, `{"created":"soon"}`, `null`, `[]`,
	} {
		f.Add(resource)
	}
	f.Fuzz(func(t *testing.T, resource string) {
		body := []byte(`{"stack":"dev","latest":{"manifest":{"magic":"m"},"resources":[` + resource + `]}}`)
		if !json.Valid(body) {
			return // Decode refuses it.
		}
		c := &Checkpoint{Version: apitype.DeploymentSchemaVersionCurrent, Body: body}
		whole, wholeErr := c.State()
		outline, err := c.Outline()
		require.Equal(t, wholeErr == nil, err == nil, "%v, %v", wholeErr, err)
		if err == nil {
			for i := range whole.Latest.Resources {
				whole.Latest.Resources[i].Inputs, whole.Latest.Resources[i].Outputs = nil, nil
			}
			require.JSONEq(t, marshalled(t, whole.Latest), marshalled(t, outline))
		}
	})
}
