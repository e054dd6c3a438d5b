version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, forbidigo, misspell, nolintlint, unconvert, usestdlibvars, wastedassign]
  settings:
    forbidigo:
      forbid:
        - pattern: \.Skip(f|Now)?$
          msg: list what is left out in make/test.mk
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
