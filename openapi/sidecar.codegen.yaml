package: openapi
output: sidecar.gen.go
generate:
  models: true
output-options:
  name-normalizer: ToCamelCaseWithInitialisms
  additional-initialisms: [SHA256, LFS]
  # Schemas only: no types for the parameters of operations.
  exclude-tags: [sidecar]
  skip-prune: true
