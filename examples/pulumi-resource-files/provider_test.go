package main

import (
	"os"
	"testing"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/structpb"
)

func TestLifeOfAFile(t *testing.T) {
	root, err := os.OpenRoot(t.TempDir())
	require.NoError(t, err)
	defer root.Close()
	p, ctx := &filesProvider{root: root}, t.Context()
	plain, secret := file{path: "a/b.txt", content: "a longer text"}, file{path: "a/b.txt", content: "key", isSecret: true}

	created, err := p.Create(ctx, &pulumirpc.CreateRequest{Properties: plain.properties()})
	require.NoError(t, err)
	_, err = p.Create(ctx, &pulumirpc.CreateRequest{Properties: secret.properties()})
	assert.ErrorContains(t, err, "a/b.txt already exists")
	imported, err := p.Read(ctx, &pulumirpc.ReadRequest{Id: created.Id})
	require.NoError(t, err)
	assert.Equal(t, plain, fileFrom(imported.Inputs))

	_, err = p.Update(ctx, &pulumirpc.UpdateRequest{Id: created.Id, News: secret.properties()})
	require.NoError(t, err)
	refreshed, err := p.Read(ctx, &pulumirpc.ReadRequest{Id: created.Id, Inputs: secret.properties()})
	require.NoError(t, err)
	assert.Equal(t, secret, fileFrom(refreshed.Properties))
	info, err := root.Stat(created.Id)
	require.NoError(t, err)
	assert.EqualValues(t, 0o600, info.Mode().Perm())

	for range 2 {
		_, err = p.Delete(ctx, &pulumirpc.DeleteRequest{Id: created.Id})
		require.NoError(t, err)
	}
	gone, err := p.Read(ctx, &pulumirpc.ReadRequest{Id: created.Id})
	require.NoError(t, err)
	assert.Empty(t, gone.Id)
}

func TestOnlyANewPathReplaces(t *testing.T) {
	diff := func(wanted file) *pulumirpc.DiffResponse {
		response, err := (&filesProvider{}).Diff(t.Context(),
			&pulumirpc.DiffRequest{Olds: file{path: "a"}.properties(), News: wanted.properties()})
		require.NoError(t, err)
		return response
	}
	assert.Equal(t, pulumirpc.DiffResponse_DIFF_NONE, diff(file{path: "a"}).Changes)
	assert.Equal(t, []string{"content"}, diff(file{path: "a", content: "new"}).Diffs)
	assert.Empty(t, diff(file{path: "a", content: "new"}).Replaces)
	assert.Equal(t, []string{"path"}, diff(file{path: "b"}).Replaces)
}

func TestPathsStayInsideTheProject(t *testing.T) {
	for path, failures := range map[string]int{"a/b": 0, "": 1, "../a": 1, "/a": 1} {
		response, err := (&filesProvider{}).Check(t.Context(), &pulumirpc.CheckRequest{News: file{path: path}.properties()})
		require.NoError(t, err)
		assert.Len(t, response.Failures, failures, path)
	}
}

func TestAPatternIsFilledInOnce(t *testing.T) {
	check := func(pattern, current string) string {
		news := &structpb.Struct{Fields: map[string]*structpb.Value{"pattern": structpb.NewStringValue(pattern)}}
		response, err := (&filesProvider{}).Check(t.Context(), &pulumirpc.CheckRequest{News: news, Olds: file{path: current}.properties()})
		require.NoError(t, err)
		return fileFrom(response.Inputs).path
	}
	first := check("a/first-*.css", "")
	assert.Regexp(t, `^a/first-[0-9a-f]{7}\.css$`, first)
	assert.Equal(t, first, check("a/first-*.css", first))
	assert.Regexp(t, `^a/second-`, check("a/second-*.css", first))
}
