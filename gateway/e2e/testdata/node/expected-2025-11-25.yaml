# The checks that cannot pass here. One that does pass fails the run, as does any other failure or warning.
server:
  # Not offered: logging.
  - logging-set-level:logging-set-level
  - tools-call-with-logging:tools-call-with-logging
  # Not offered: subscriptions to resources.
  - resources-subscribe:resources-subscribe
  - resources-unsubscribe:resources-unsubscribe
  # Not offered: sessions.
  - server-sse-multiple-streams:server-sse-multiple-streams-session
  - server-sse-polling:server-sse-polling-session
  # These need the suite's own tools, prompts or resources.
  - completion-complete:completion-complete
  - elicitation-sep1034-defaults:elicitation-sep1034-general
  - elicitation-sep1330-enums:elicitation-sep1330-general
  - json-schema-2020-12:json-schema-2020-12-tool-found
  - prompts-get-embedded-resource:prompts-get-embedded-resource
  - prompts-get-simple:prompts-get-simple
  - prompts-get-with-args:prompts-get-with-args
  - prompts-get-with-image:prompts-get-with-image
  - resources-read-binary:resources-read-binary
  - resources-read-text:resources-read-text
  - resources-templates-read:resources-templates-read
  - tools-call-audio:tools-call-audio
  - tools-call-elicitation:tools-call-elicitation
  - tools-call-embedded-resource:tools-call-embedded-resource
  - tools-call-error:tools-call-error
  - tools-call-image:tools-call-image
  - tools-call-mixed-content:tools-call-mixed-content
  - tools-call-sampling:tools-call-sampling
  - tools-call-simple-text:tools-call-simple-text
  - tools-call-with-progress:tools-call-with-progress
