name: yaml-site
runtime: yaml
resources:
  first:
    type: pulumi:index:Stash
    properties:
      input: gate
  second:
    type: pulumi:index:Stash
    properties:
      # While the file "gate" is a pipe, the program stops here, having seen the first result.
      input:
        fn::readFile: ./${first.output}
outputs:
  greeting: ${second.output}
