//go:build ignore

// Writes Pulumi.yaml, since Pulumi YAML has no loops. Run `go run generate.go` in this folder.
package main

import (
	"errors"
	"log"
	"os"
	"text/template"
)

const program = `# Written by generate.go.
name: site
runtime: yaml
description: A static site of 301 files. A new edition updates every page and replaces every style sheet.

config:
  edition: {type: string, default: first}
  deployKey: {type: string, secret: true}
  files:delay: {value: 200ms}

outputs:
  edition: ${edition}

resources:
  key:
    type: files:File
    properties: {path: public/deploy.key, secretContent: "${deployKey} for the ${edition} edition"}
{{range $chapter := 50}}
  style-{{$chapter}}: {type: "files:File", properties: {pattern: "public/{{$chapter}}/${edition}-*.css", content: "/* ${edition} edition */"}}
{{- range $page := 5}}
  page-{{$chapter}}-{{$page}}: {type: "files:File", properties: {path: public/{{$chapter}}/{{$page}}.txt, content: "${edition} edition, styled by ${style-{{$chapter}}.path}"}}
{{- end}}
{{end}}`

func main() {
	out, err := os.Create("Pulumi.yaml")
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(template.Must(template.New("").Parse(program)).Execute(out, nil), out.Close()); err != nil {
		log.Fatal(err)
	}
}
