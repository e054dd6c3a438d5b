package servers

import (
	"strings"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
)

// seekingS3 lists only as far as a prefix reaches. s3mem goes through the whole bucket, which with thousands of stacks
// would be all that a benchmark measures.
type seekingS3 struct{ *s3mem.Backend }

func (s seekingS3) ListBucket(bucket string, prefix *gofakes3.Prefix, page gofakes3.ListBucketPage) (*gofakes3.ObjectList, error) {
	if prefix == nil || prefix.Prefix == "" {
		return s.Backend.ListBucket(bucket, prefix, page)
	}
	list, count, lastFolder := gofakes3.NewObjectList(), int64(0), ""
	for marker, hasMore := max(page.Marker, prefix.Prefix[:len(prefix.Prefix)-1]), true; hasMore; {
		some, err := s.Backend.ListBucket(bucket, nil, gofakes3.ListBucketPage{Marker: marker, MaxKeys: 32})
		if err != nil {
			return nil, err
		}
		for _, object := range some.Contents {
			var match gofakes3.PrefixMatch
			switch {
			case object.Key > prefix.Prefix && !strings.HasPrefix(object.Key, prefix.Prefix):
				list.NextMarker = ""
				return list, nil
			case !prefix.Match(object.Key, &match):
				continue
			case match.CommonPrefix && match.MatchedPart == lastFolder:
			case count == page.MaxKeys && count > 0:
				list.IsTruncated = true
				return list, nil
			case match.CommonPrefix:
				lastFolder, count = match.MatchedPart, count+1
				list.AddPrefix(lastFolder)
			default:
				count++
				list.Add(object)
			}
			list.NextMarker = object.Key
		}
		marker, hasMore = some.NextMarker, some.IsTruncated
	}
	list.NextMarker = ""
	return list, nil
}
