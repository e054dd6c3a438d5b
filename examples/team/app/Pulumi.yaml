name: app
runtime: yaml
backend:
  url: file:///${backends}
backends:
  dev: file://../state/dev?create_dir=true
  network/prod: file://../state/network-prod?create_dir=true
  app/prod: file://../state/app-prod?create_dir=true
config:
  edition: {type: string, default: first}
resources:
  network:
    type: pulumi:pulumi:StackReference
    properties: {name: "organization/network/${pulumi.stack}"}
  server:
    type: files:File
    properties: {path: "cloud/${pulumi.stack}/server", content: '${edition} edition, in ${network.outputs["subnet"]}'}
  login:
    type: files:File
    properties: {path: "cloud/${pulumi.stack}/login", secretContent: '${network.outputs["token"]}'}
