.PHONY: demo

demo: build
	go build -o build/examples/ ./examples/pulumi-resource-files
	go run ./examples/demo
