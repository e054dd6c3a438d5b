package rapidserver

import (
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
)

const maxPageSize = 1000

var unaryCalls = map[string]struct {
	request, bucketField, objectField string
	serve                             func(*Bucket, message) (message, error)
}{
	"GetBucket":    {api + "GetBucketRequest", "name", "name", (*Bucket).getBucket},
	"GetObject":    {api + "GetObjectRequest", "bucket", "object", (*Bucket).getObject},
	"ListObjects":  {api + "ListObjectsRequest", "parent", "prefix", (*Bucket).listObjects},
	"MoveObject":   {api + "MoveObjectRequest", "bucket", "destination_object", (*Bucket).moveObject},
	"DeleteObject": {api + "DeleteObjectRequest", "bucket", "object", (*Bucket).deleteObject},
	"DeleteFolder": {"google.storage.control.v2.DeleteFolderRequest", "name", "name", (*Bucket).deleteFolder},
}

func emptyReply() message { return message{new(emptypb.Empty).ProtoReflect()} }

func (b *Bucket) getBucket(message) (message, error) {
	return newMessage(api+"Bucket", fields{"name": bucketPrefix + b.Name, "location_type": "zone"}), nil
}

// findRequested returns the object that a request names, if the request's condition holds.
func (b *Bucket) findRequested(request message) (*object, error) {
	o, err := b.find(request.text("object"), request.number("generation"))
	if err != nil {
		return nil, err
	}
	return o, b.checkGeneration(request.text("object"), request, "if_generation_match")
}

func (b *Bucket) getObject(request message) (message, error) {
	o, err := b.findRequested(request)
	if err != nil {
		return message{}, err
	}
	return b.describe(request.text("object"), o), nil
}

func (b *Bucket) deleteObject(request message) (message, error) {
	if _, err := b.findRequested(request); err != nil {
		return message{}, err
	}
	delete(b.objects, request.text("object"))
	return emptyReply(), nil
}

func (b *Bucket) moveObject(request message) (message, error) {
	source, destination := request.text("source_object"), request.text("destination_object")
	o, err := b.find(source, 0)
	if err != nil {
		return message{}, err
	}
	if err := b.checkGeneration(source, request, "if_source_generation_match"); err != nil {
		return message{}, err
	}
	if err := b.checkGeneration(destination, request, "if_generation_match"); err != nil {
		return message{}, err
	}
	if err := b.admitWrite(destination); err != nil {
		return message{}, err
	}
	delete(b.objects, source)
	o.Updated = time.Now()
	b.place(destination, o)
	return b.describe(destination, o), nil
}

func (b *Bucket) listObjects(request message) (message, error) {
	prefix, delimiter := request.text("prefix"), request.text("delimiter")
	names := slices.Collect(maps.Keys(b.objects))
	if request.flag("include_folders_as_prefixes") {
		names = slices.AppendSeq(names, maps.Keys(b.folders))
	}
	isPrefix := map[string]bool{}
	for _, name := range names {
		rest, ok := strings.CutPrefix(name, prefix)
		first, _, folded := strings.Cut(rest, delimiter)
		if folded = folded && delimiter != ""; folded {
			name = prefix + first + delimiter
		}
		if ok && name > request.text("page_token") && (folded || b.objects[name] != nil) {
			isPrefix[name] = folded
		}
	}

	reply := newMessage(api+"ListObjectsResponse", nil)
	page := slices.Sorted(maps.Keys(isPrefix))
	if len(page) > maxPageSize {
		page = page[:maxPageSize]
		reply.set(fields{"next_page_token": page[maxPageSize-1]})
	}
	for _, name := range page {
		if isPrefix[name] {
			reply.set(fields{"prefixes": []any{name}})
		} else {
			reply.set(fields{"objects": []any{b.describe(name, b.objects[name])}})
		}
	}
	return reply, nil
}

func (b *Bucket) deleteFolder(request message) (message, error) {
	folder := strings.TrimPrefix(request.text("name"), bucketPrefix+b.Name+"/folders/")
	if !b.folders[folder] {
		return message{}, status.Error(codes.NotFound, "The folder does not exist.")
	}
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(b.objects)), maps.Keys(b.folders)) {
		if name != folder && strings.HasPrefix(name, folder) {
			return message{}, status.Error(codes.FailedPrecondition, "The folder you tried to delete is not empty.")
		}
	}
	delete(b.folders, folder)
	return emptyReply(), nil
}
