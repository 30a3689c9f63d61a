overlay: 1.0.0
info:
  title: Prepares a document for the type generator
  version: "1"
actions:
  - description: No types for operations.
    target: $.paths.*
    remove: true
  - description: Nor for their parameters and responses.
    target: $.components['parameters','responses','securitySchemes']
    remove: true
  - description: Only a field that can be null is a pointer.
    target: $.components.schemas.*.properties[?(@.nullable == true && !@['x-go-type'])]
    update: {x-go-type-skip-optional-pointer: false}
