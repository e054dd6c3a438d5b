package rapidserver

import (
	"time"

	_ "cloud.google.com/go/storage"                         // Registers google.storage.v2.
	_ "cloud.google.com/go/storage/control/apiv2/controlpb" // Registers google.storage.control.v2.
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/timestamppb"
)

const api = "google.storage.v2."

// message reaches fields by name, because the generated types are internal to the client library.
// A wrong name is a fault in this package, and panics.
type message struct{ protoreflect.Message }

// fields are values by field name: scalars, messages, times, and slices for repeated fields.
type fields map[string]any

func newMessage(name string, values fields) message {
	kind, err := protoregistry.GlobalTypes.FindMessageByName(protoreflect.FullName(name))
	if err != nil {
		panic(err)
	}
	m := message{kind.New()}
	m.set(values)
	return m
}

func receive(stream interface{ RecvMsg(any) error }, name string) (message, error) {
	m := newMessage(name, nil)
	return m, stream.RecvMsg(m.Interface())
}

func (m message) field(name string) protoreflect.FieldDescriptor {
	return m.Descriptor().Fields().ByName(protoreflect.Name(name))
}

func (m message) has(name string) bool      { return m.Has(m.field(name)) }
func (m message) text(name string) string   { return m.Get(m.field(name)).String() }
func (m message) number(name string) int64  { return m.Get(m.field(name)).Int() }
func (m message) flag(name string) bool     { return m.Get(m.field(name)).Bool() }
func (m message) bytes(name string) []byte  { return m.Get(m.field(name)).Bytes() }
func (m message) child(name string) message { return message{m.Get(m.field(name)).Message()} }

func (m message) set(values fields) {
	for name, value := range values {
		if list, ok := value.([]any); ok {
			for _, item := range list {
				m.Mutable(m.field(name)).List().Append(valueOf(item))
			}
		} else {
			m.Set(m.field(name), valueOf(value))
		}
	}
}

func valueOf(value any) protoreflect.Value {
	switch value := value.(type) {
	case message:
		return protoreflect.ValueOfMessage(value.Message)
	case time.Time:
		return protoreflect.ValueOfMessage(timestamppb.New(value).ProtoReflect())
	}
	return protoreflect.ValueOf(value)
}
