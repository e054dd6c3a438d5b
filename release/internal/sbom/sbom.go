// Package sbom lists the Go modules in a release's programs, as a CycloneDX bill of materials.
// It goes by the programs' own build info, so it covers upstream's language hosts too.
package sbom

import (
	"bytes"
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"strings"

	cdx "github.com/CycloneDX/cyclonedx-go"

	"github.com/pulumi-journaling/pulumi-journaling/release/internal/bundle"
)

// A Bill gathers a release's bundles. It holds no time or serial number, so the same bundles give the same bytes.
type Bill struct {
	release    cdx.Component
	components map[string]cdx.Component
	// parts maps a component to those that it holds.
	parts map[string][]string
}

// New starts the bill of a version.
func New(version string) *Bill {
	const name = "pulumi-journaling"
	return &Bill{
		release:    cdx.Component{BOMRef: name, Type: cdx.ComponentTypeApplication, Name: name, Version: version},
		components: map[string]cdx.Component{}, parts: map[string][]string{},
	}
}

// Add lists a bundle, its Go programs and their modules.
func (b *Bill) Add(name string, files bundle.Files) {
	b.add(b.release.BOMRef, cdx.Component{BOMRef: name, Type: cdx.ComponentTypeFile, Name: name})
	for _, member := range files.Names() {
		info, err := buildinfo.Read(bytes.NewReader(files[member].Data))
		if err != nil {
			continue // a script or a text
		}
		program := name + "/" + member
		b.add(name, cdx.Component{
			BOMRef: program, Type: cdx.ComponentTypeApplication, Name: member,
			Hashes: &[]cdx.Hash{{Algorithm: cdx.HashAlgoSHA256, Value: fmt.Sprintf("%x", sha256.Sum256(files[member].Data))}},
		})
		standard := &debug.Module{Path: "stdlib", Version: "v" + strings.TrimPrefix(info.GoVersion, "go")}
		for _, m := range append(info.Deps, &info.Main, standard) {
			b.add(program, library(m))
		}
	}
}

// library names a module that a folder replaces, as our patched copy does, by the version that it was made from.
func library(m *debug.Module) cdx.Component {
	const unversioned = "(devel)"
	if m.Replace != nil && m.Replace.Version != "" && m.Replace.Version != unversioned {
		m = m.Replace
	}
	c := cdx.Component{Type: cdx.ComponentTypeLibrary, Name: m.Path, PackageURL: "pkg:golang/" + m.Path}
	if m.Version != "" && m.Version != unversioned {
		c.Version = m.Version
		c.PackageURL += "@" + strings.ReplaceAll(m.Version, "+", "%2B")
	}
	c.BOMRef = c.PackageURL
	return c
}

func (b *Bill) add(holder string, c cdx.Component) {
	b.components[c.BOMRef] = c
	b.parts[holder] = append(b.parts[holder], c.BOMRef)
}

// Format returns the bill as JSON.
func (b *Bill) Format() ([]byte, error) {
	var components []cdx.Component
	for _, ref := range slices.Sorted(maps.Keys(b.components)) {
		components = append(components, b.components[ref])
	}
	var dependencies []cdx.Dependency
	for _, ref := range slices.Sorted(maps.Keys(b.parts)) {
		parts := slices.Compact(slices.Sorted(slices.Values(b.parts[ref])))
		dependencies = append(dependencies, cdx.Dependency{Ref: ref, Dependencies: &parts})
	}
	bom := cdx.NewBOM()
	bom.Metadata, bom.Components, bom.Dependencies = &cdx.Metadata{Component: &b.release}, &components, &dependencies
	var text bytes.Buffer
	err := cdx.NewBOMEncoder(&text, cdx.BOMFileFormatJSON).SetPretty(true).EncodeVersion(bom, cdx.SpecVersion1_6)
	return text.Bytes(), err
}
