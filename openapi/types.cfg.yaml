# Settings of oapi-codegen for backend.yaml and observatory.yaml.
package: openapi
generate:
  models: true
output-options:
  name-normalizer: ToCamelCaseWithInitialisms
  prefer-skip-optional-pointer: true
  overlay:
    path: types.overlay.yaml
  skip-prune: true
  # No Go code uses these.
  exclude-schemas: [Failure, Health, Readiness, SnapshotPage, Status]
