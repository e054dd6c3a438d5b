package doctor

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/run/settings"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/store/pgstore"
	"github.com/pulumi-journaling/pulumi-journaling/cli/internal/ui/terminal"
)

const offSwitch = settings.JournalingVar + "=false"

// grant says how to give rights on the keys that start with a prefix, in the store's own terms.
func (e *examination) grant(prefix string, rights []Right) string {
	prefix = e.Prefix + prefix
	switch e.URL.Scheme {
	case "s3":
		return "Add this to the role's policy, and remove any Deny that covers it:\n" +
			s3Statements(e.URL.Host, prefix, rights)
	case "gs":
		return fmt.Sprintf("Grant %s on the bucket %s. A condition on the role must let in %s, and listing takes none.",
			inTerms(rights, map[Right]string{
				List: "storage.objects.list", Read: "storage.objects.get",
				Write: "storage.objects.create", Delete: "storage.objects.delete",
			}), e.URL.Host, prefix)
	case "azblob":
		role := "Reader"
		if slices.Contains(rights, Write) || slices.Contains(rights, Delete) {
			role = "Contributor"
		}
		return fmt.Sprintf("Assign the role Storage Blob Data %s on the container %s, or give the SAS token the permissions %s.",
			role, e.URL.Host, inTerms(rights, map[Right]string{List: "l", Read: "r", Write: "c, w", Delete: "d"}))
	case "postgres":
		return "Run this as the table's owner, who must first log in once if there is no table yet:\n  " +
			pgstore.GrantStatement(e.URL,
				inTerms(rights, map[Right]string{List: "SELECT", Read: "SELECT", Write: "INSERT, UPDATE", Delete: "DELETE"}))
	default:
		return fmt.Sprintf("Let this user read, write and search %s and the folders above it, and .pulumi/tmp. "+
			"For several users, give them one group, a setgid state folder and the umask 002.",
			terminal.ShellWord(path.Join(e.URL.Path, path.Dir(prefix))))
	}
}

func inTerms(rights []Right, terms map[Right]string) string {
	var words []string
	for _, right := range rights {
		words = append(words, terms[right])
	}
	return strings.Join(slices.Compact(words), ", ")
}

// s3Statements puts each statement on an indented line.
func s3Statements(bucket, prefix string, rights []Right) string {
	type statement struct {
		Effect    string
		Action    []string
		Resource  string
		Condition any `json:",omitempty"`
	}
	var statements []statement
	objects := statement{Effect: "Allow", Resource: "arn:aws:s3:::" + bucket + "/" + prefix + "*"}
	for _, right := range rights {
		if right == List {
			statements = append(statements, statement{
				"Allow", []string{"s3:ListBucket"}, "arn:aws:s3:::" + bucket,
				map[string]any{"StringLike": map[string]string{"s3:prefix": prefix + "*"}},
			})
		} else {
			objects.Action = append(objects.Action,
				map[Right]string{Read: "s3:GetObject", Write: "s3:PutObject", Delete: "s3:DeleteObject"}[right])
		}
	}
	if len(objects.Action) > 0 {
		statements = append(statements, objects)
	}
	lines := make([]string, len(statements))
	for i, s := range statements {
		encoded, _ := json.Marshal(s) // Strings always encode.
		lines[i] = "  " + string(encoded)
	}
	return strings.Join(lines, ",\n")
}

// conditionsCure is the way out of a store on which no journal is safe.
func (e *examination) conditionsCure() string {
	cure := "Set " + offSwitch + " to use this store as upstream Pulumi does."
	switch e.URL.Scheme {
	case "s3":
		return cure + " To journal, the store and any proxy before it must honour If-None-Match and If-Match on PutObject. " +
			"Ceph 16 does so only on a bucket that has never had versioning."
	case "postgres":
		return cure + " To journal, use a database that has PostgreSQL's xmin column."
	case "file":
		return cure + " To journal, use a file system with file locks, or mount this one with them."
	}
	return cure
}
