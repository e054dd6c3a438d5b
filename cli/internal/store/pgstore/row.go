package pgstore

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store"
)

// A row's value is base64 between these two, as upstream writes it.
const (
	rowStart = `{"data":"`
	rowEnd   = `"}`
)

// maxObjectSize leaves an object's base64 under the 1 GB that a field holds.
const maxObjectSize = 750_000_000

// decodedSize is SQL for the size of the object in the row text "body". It parses only JSON that something has
// reformatted, since the length and the padding tell the size of the rest.
const decodedSize = `CASE
	WHEN left(body, 9) = '` + rowStart + `'
	THEN (octet_length(body) - 11) / 4 * 3 - 4 + length(replace(right(body, 4), '=', ''))
	ELSE coalesce(octet_length(rtrim(body::json ->> 'data', '='))::bigint * 3 / 4, 0) END`

// frontOfRow is SQL for a row that holds only the first bytes of the object. One that was reformatted stays whole.
func frontOfRow(size int64) string {
	length := len(rowStart) + base64.StdEncoding.EncodedLen(int(size))
	return fmt.Sprintf(`(SELECT CASE WHEN left(body, %d) = '%s' AND octet_length(body) > %d THEN left(body, %d) || '%s' ELSE body END
		FROM (SELECT data::text AS body OFFSET 0) AS whole)`, len(rowStart), rowStart, length+len(rowEnd), length, rowEnd)
}

func encodeRow(data []byte) (string, error) {
	if len(data) > maxObjectSize {
		return "", fmt.Errorf("%w: it has %d bytes and a row holds %d; compress state with PULUMI_DIY_BACKEND_GZIP=true",
			store.ErrTooLarge, len(data), maxObjectSize)
	}
	return rowStart + base64.StdEncoding.EncodeToString(data) + rowEnd, nil
}

func decodeRow(row []byte) ([]byte, error) {
	encoded, starts := bytes.CutPrefix(row, []byte(rowStart))
	encoded, ends := bytes.CutSuffix(encoded, []byte(rowEnd))
	if starts && ends {
		if data, err := base64.StdEncoding.AppendDecode([]byte{}, encoded); err == nil {
			return data, nil
		}
	}
	var parsed struct {
		Data []byte `json:"data"`
	}
	if err := json.Unmarshal(row, &parsed); err != nil || parsed.Data == nil {
		return nil, fmt.Errorf(`%w: the row is not {"data": "<base64>"}; restore it from a backup`, store.ErrRejected)
	}
	return parsed.Data, nil
}
