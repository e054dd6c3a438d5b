name: blog
runtime: yaml
config:
  edition: {type: string, default: first}
resources:
  style:
    type: files:File
    properties: {pattern: "public/${edition}-*.css", content: "body {}"}
  home:
    type: files:File
    properties: {path: public/index.html, content: "styled by ${style.path}"}
