# The checks that cannot pass here. One that does pass fails the run, as does any other failure or warning.
server:
  # Not offered: arguments mirrored in headers (x-mcp-header).
  - http-custom-header-server-validation:sep-2243-server-no-xmcp-tool
  - http-custom-header-server-validation:sep-2243-server-decode-base64
  - http-custom-header-server-validation:sep-2243-server-validate-param-match
  - http-custom-header-server-validation:sep-2243-server-reject-invalid-param-chars
  - http-custom-header-server-validation:sep-2243-server-reject-param-mismatch
  # These need the suite's own tools, prompts or resources.
  - input-required-result-basic-elicitation:sep-2322-elicitation-incomplete
  - input-required-result-basic-list-roots:sep-2322-list-roots-incomplete
  - input-required-result-basic-sampling:sep-2322-sampling-incomplete
  - input-required-result-capability-check:sep-2322-respect-client-capabilities
  - input-required-result-ignore-extra-params:sep-2322-ignore-unexpected-params
  - input-required-result-missing-input-response:sep-2322-missing-response-rerequests
  - input-required-result-multi-round:sep-2322-multi-round-r1
  - input-required-result-multiple-input-requests:sep-2322-multiple-inputs-incomplete
  - input-required-result-non-tool-request:sep-2322-non-tool-incomplete
  - input-required-result-request-state:sep-2322-request-state-incomplete
  - input-required-result-result-type:sep-2322-result-type-included
  - input-required-result-tampered-state:sep-2322-reject-tampered-state
  - json-schema-2020-12:json-schema-2020-12-tool-found
  - prompts-get-embedded-resource:prompts-get-embedded-resource
  - prompts-get-simple:prompts-get-simple
  - prompts-get-with-args:prompts-get-with-args
  - prompts-get-with-image:prompts-get-with-image
  - resources-read-binary:resources-read-binary
  - resources-read-text:resources-read-text
  - resources-templates-read:resources-templates-read
  - server-stateless:sep-2575-server-rejects-undeclared-capability
  - server-stateless:sep-2575-missing-capability-http-400
  - server-stateless:sep-2575-http-server-no-independent-requests-on-stream
  - server-stateless:sep-2575-server-no-log-without-loglevel
  - tools-call-audio:tools-call-audio
  - tools-call-embedded-resource:tools-call-embedded-resource
  - tools-call-error:tools-call-error
  - tools-call-image:tools-call-image
  - tools-call-mixed-content:tools-call-mixed-content
  - tools-call-simple-text:tools-call-simple-text
  - tools-call-with-progress:tools-call-with-progress
