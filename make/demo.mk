.PHONY: examples demo

# The CLI, and the provider that the demo and the tutorial use.
examples: build
	go build -o build/examples/ ./examples/pulumi-resource-files

demo: examples
	go run ./examples/demo
