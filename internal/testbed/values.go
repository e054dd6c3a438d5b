package testbed

import (
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	"google.golang.org/protobuf/types/known/structpb"
)

// unknownString stands for a string that a preview cannot know.
const unknownString = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"

// Values are inputs or outputs. Each is a Secret, an IDOf, or plain JSON data.
type Values map[string]any

// Secret is a string that the CLI must encrypt.
type Secret string

// IDOf is the id of the named resource, and makes whatever holds it depend on that resource.
type IDOf string

// encode gives the wire form, asking resolve for the id in each IDOf.
func (v Values) encode(resolve func(property, name string) (string, error)) (*structpb.Struct, error) {
	fields := make(map[string]any, len(v))
	for property, value := range v {
		switch value := value.(type) {
		case Secret:
			fields[property] = map[string]any{sig.Key: sig.Secret, "value": string(value)}
		case IDOf:
			id, err := resolve(property, string(value))
			if err != nil {
				return nil, err
			}
			fields[property] = id
		default:
			fields[property] = value
		}
	}
	return structpb.NewStruct(fields)
}

func decodeValues(wire *structpb.Struct) Values {
	values := Values(wire.AsMap())
	for property, value := range values {
		if object, ok := value.(map[string]any); ok && object[sig.Key] == sig.Secret {
			values[property] = Secret(fmt.Sprint(object["value"]))
		}
	}
	return values
}
