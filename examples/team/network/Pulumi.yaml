name: network
runtime: yaml
backend:
  url: file:///${backends}
backends:
  dev: file://../state/dev?create_dir=true
  network/prod: file://../state/network-prod?create_dir=true
  app/prod: file://../state/app-prod?create_dir=true
config:
  subnet: {type: string, default: 10.0.1.0/24}
resources:
  routes:
    type: files:File
    properties: {path: "cloud/${pulumi.stack}/routes", content: "${subnet}"}
outputs:
  subnet: ${routes.content}
  token: {fn::secret: an example}
