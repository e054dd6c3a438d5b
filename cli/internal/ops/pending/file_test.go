package pending

import (
	"encoding/csv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const plainURN, oddURN = urnPrefix + "web", urnPrefix + "web, two"

var pendingInFile = []resource.URN{plainURN, oddURN}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := []Pair{{plainURN, "12345678901234567890"}, {oddURN, "a b,c|d"}}
	fill := strings.NewReplacer("U1", plainURN, "I1", string(want[0].ID), "U2", oddURN, "I2", string(want[1].ID)).Replace
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(fill("U1\tI1\r\nU2\tI2\r\n"))
	require.NoError(t, err)
	for _, text := range []string{
		"U1 I1\nU2 I2",
		"# found by hand\n\n  U1    I1  # sure\n\tU2\tI2\n",
		"\ufeffURN,ID\r\nU1,I1,\r\n\"U2\",\"I2\",\r\n,,\r\n",
		"sep=;\rResource;Cloud id\rU1;I1\rU2 ; I2\r",
		"\"U1\"\u00a0\"I1\"\n\"U2\" \"I2\"\n",
		"U1 | I1\nU2|I2\n",
		"U1=I1\nU2 = I2\n",
		"ID;URN\nI1;U1\nI2;U2\n",
		"Found by hand,,,\n\n,URN,ID,Note\n,U1,I1,sure\n,,,\n,\"U2\",\"I2\"\n",
		"urn\tnote\tid\nU1\t\tI1\nU2\ta note\tI2\n",
		wide,
		`[{"urn": "U1", "id": I1}, {"URN": "U2", "ID": "I2"}]`,
		"\ufeff" + `{"U1": "I1", "U2": "I2"}`,
		`{"stack": "dev", "operations": [{"operation": "create", "urn": "U1", "id": "I1"}, {"operation": "create", "urn": "x"},
			{"operation": "delete", "urn": "y", "id": "z"}, {"operation": "create", "urn": "U2", "id": "I2"}]}`,
	} {
		pairs, err := ReadPairs(strings.NewReader(fill(text)), pendingInFile)
		require.NoError(t, err, text)
		assert.Equal(t, want, pairs, text)
	}
}

func TestBadFilesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"":                                 "gives no URN and id",
		"Title\nurn,note,id\nweb\n":        "line 3 has no id",
		"urn id\n":                         "gives no URN and id",
		"web i-1\n" + plainURN + ",\n":     "line 2 has no id",
		"[\n{\"urn\": \"web\",},\n]":       "line 2: invalid character",
		`{"web": "i-1"} x`:                 "line 1: invalid character",
		`[{"urn": "web", "id": null}]`:     "entry 1 is not like",
		"PK\x03\x04\x00\xff":               "not text",
		strings.Repeat("x", maxFileSize+1): "larger than 16 MiB",
	} {
		_, err := ReadPairs(strings.NewReader(text), pendingInFile)
		assert.ErrorContains(t, err, want)
	}
}

// Whatever an id holds, it comes back whole from a file that a spreadsheet has saved.
func FuzzReadPairs(f *testing.F) {
	for _, seed := range []string{`a""b" 'c`, "a,b;c|d=e", "x # y", "id", "é"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, id string) {
		if id = strings.TrimSpace(id); id == "" || !utf8.ValidString(id) || strings.ContainsAny(id, "\r\n\x00\u00a0") {
			return // No cell on one line holds such an id.
		}
		var file strings.Builder
		require.NoError(t, csv.NewWriter(&file).WriteAll([][]string{{oddURN, id}}))
		pairs, err := ReadPairs(strings.NewReader(file.String()), pendingInFile)
		require.NoError(t, err)
		require.Equal(t, []Pair{{oddURN, resource.ID(id)}}, pairs)
	})
}
