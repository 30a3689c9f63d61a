openapi: 3.0.3
info:
  title: Backup Observatory API
  version: "1"
  description: |
    The Observatory's routes that the gateway calls, in both of its generations: June 2026 ("June")
    and about August 2026 ("later"). A fact holds for both unless it names one. There is no rate
    limit. Later adds `request_id` to each envelope, and the header `X-Request-ID`.
security:
  - jwt: []

paths:
  /health:
    get:
      operationId: health
      summary: Liveness
      security: []
      responses:
        "200":
          description: The process is up. Later adds `uptime_seconds` and `timestamp` to `data`.
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}

  /ready:
    get:
      operationId: ready
      summary: Readiness (later only)
      security: []
      responses:
        "200":
          description: Every one of `data.components` works.
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
        "404": {$ref: "#/components/responses/NotFound"}
        "503":
          description: A component is down, even if only the model API key is missing. See `error.details`.
          content: &failure {application/json: {schema: {$ref: "#/components/schemas/Failure"}}}

  /auth/login:
    post:
      operationId: login
      summary: Exchange the one user's password for a JWT
      security: []
      requestBody:
        required: true
        content:
          application/x-www-form-urlencoded:
            schema:
              type: object
              required: [username, password]
              properties:
                username: {type: string}
                password: {type: string, format: password}
      responses:
        "200":
          description: The token, with no envelope.
          content: {application/json: {schema: {$ref: "#/components/schemas/AccessToken"}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "422": {$ref: "#/components/responses/Invalid"}

  /investigations:
    get:
      operationId: listInvestigations
      summary: List investigations
      description: It changes nothing and needs the JWT, so the gateway uses it to check its credentials.
      parameters:
        - {name: limit, in: query, schema: {type: integer}}
      responses:
        "200":
          description: The token is accepted. The gateway does not read the body.
          content: {application/json: {schema: {}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "500": {$ref: "#/components/responses/Failure"}

  /search:
    post:
      operationId: search
      summary: Search logs, results, fixes and chats (later only)
      description: >-
        With no hit in the index, the whole query is looked for as one substring, logs first, and the
        list is cut at `limit`: logs can push fixes out unless `source_types` is set.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SearchRequest"}}}
      responses:
        "200":
          description: The hits.
          content: {application/json: {schema: {$ref: "#/components/schemas/SearchResponse"}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "422": {$ref: "#/components/responses/Invalid"}
        "500": {$ref: "#/components/responses/Failure"}

  /backup-fixes:
    post:
      operationId: createFix
      summary: Record a fix
      description: Not idempotent. Unknown run ids are dropped, yet echoed back. The fix is not indexed.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/FixRequest"}}}
      responses:
        "201":
          description: The fix, with no envelope.
          content: {application/json: {schema: {$ref: "#/components/schemas/FixCreated"}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "422": {$ref: "#/components/responses/Invalid"}
        "500": {$ref: "#/components/responses/Failure"}

  /reports/send:
    post:
      operationId: sendReport
      summary: Mail a report
      description: >-
        Both generations take only the id of a stored report and answer 422 to a `ReportRequest`, the
        body that the backup system's design gives this route. In June no report can be sent at all.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              oneOf:
                - $ref: "#/components/schemas/ReportRequest"
                - {type: object, required: [report_id], properties: {report_id: {type: string}}}
      responses:
        "200":
          description: The attempt was made. A failed mail is 200 too.
          content: {application/json: {schema: {$ref: "#/components/schemas/ReportResponse"}}}
        "400": {description: The stored report has no recipients., content: *failure}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "422": {$ref: "#/components/responses/Invalid"}
        "500": {$ref: "#/components/responses/Failure"}

  /api/tools/execute:
    post:
      operationId: executeTool
      summary: Run one of the Observatory's own tools (later only)
      description: >-
        A developer route that skips the Observatory's approval step. The gateway uses it for
        `send_report_email` alone. The markdown is put into HTML unescaped.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/ToolRequest"}}}
      responses:
        "200":
          description: The tool ran. A failed mail is 200 too.
          content: {application/json: {schema: {$ref: "#/components/schemas/ToolResponse"}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "422": {$ref: "#/components/responses/Invalid"}
        "500": {$ref: "#/components/responses/Failure"}

components:
  securitySchemes:
    jwt:
      type: http
      scheme: bearer
      bearerFormat: JWT
      description: >-
        HS256 under `JWT_SECRET`, with `exp`, and with the one configured user as `sub`. A token that
        has an `aud` claim is refused. `X-Internal-Secret` is not accepted.

  responses:
    Unauthorized: {description: "The password is wrong, or the token is missing, bad or expired.", content: *failure}
    NotFound: {description: "This generation has no such route, or the report or tool is unknown.", content: *failure}
    Invalid: {description: The body does not have the fields that the route wants., content: *failure}
    Failure:
      description: An unhandled error. June answers plain text; later includes the exception's text.
      content:
        application/json: {schema: {$ref: "#/components/schemas/Failure"}}
        text/plain: {schema: {type: string}}

  schemas:
    AccessToken:
      description: A JWT from the login. There is no refresh, and only its `exp` tells when it ends.
      type: object
      required: [access_token, token_type]
      properties:
        access_token: {type: string}
        token_type: {type: string}

    SearchRequest:
      description: A query.
      type: object
      required: [query]
      properties:
        query: {type: string}
        limit: {type: integer, description: "20 unless given. Not clamped."}
        source_types:
          description: >-
            Any of `execution_log`, `backup_result`, `backup_fix`, `investigation` and `chat_message`.
            The last two are users' chat text. All unless given.
          type: array
          items: {type: string}

    SearchResponse:
      description: The envelope around a search's hits.
      type: object
      required: [success, data]
      properties:
        success: {type: boolean}
        message: {type: string}
        data: {$ref: "#/components/schemas/SearchData"}

    SearchData:
      description: The hits of a search.
      type: object
      required: [results]
      properties:
        results: {type: array, items: {$ref: "#/components/schemas/SearchHit"}}
        total: {type: integer}
        message: {type: string, description: "Why nothing was searched: a blank query, or no database configured."}

    SearchHit:
      description: A matching row. It has no timestamp, and no run id when it comes from the substring search.
      type: object
      required: [id, source_type, source_id, content, score]
      properties:
        id: {description: A number or a string., x-go-type: json.RawMessage}
        source_type: {type: string}
        source_id: {type: string, description: The id of the source row.}
        content: {type: string, description: "The stored text, unredacted."}
        score:
          description: At most about 0.016 from the index, and a constant from 0.75 to 0.90 otherwise.
          type: number
          format: double
        metadata: {description: Varies with the source., type: object, nullable: true, x-go-type: json.RawMessage, x-omitempty: true}

    FixRequest:
      description: A fix to record. The names are camelCase, and a `commit_hash` is silently ignored.
      type: object
      required: [title, affectedRuns]
      properties:
        title: {type: string}
        description: {type: string}
        commitHash: {type: string}
        author: {type: string}
        affectedRuns: {type: array, items: {type: integer, format: int64}, description: "May be empty, but not null."}

    FixCreated:
      description: >-
        A recorded fix. June adds `title`, `description`, `commit_hash`, `author` and `affected_runs`;
        later adds `message` and `affectedRuns`. Either list only echoes the request.
      type: object
      required: [id]
      properties:
        id: {type: integer, format: int64}

    ReportRequest:
      description: A report to mail to the server's own recipients.
      type: object
      required: [subject, content_markdown]
      properties:
        subject: {type: string}
        content_markdown: {type: string}

    ReportResponse:
      description: The envelope around a report. Its `success` is true, and `data` may be null, when the mail failed.
      type: object
      required: [success, data]
      properties:
        success: {type: boolean}
        message: {type: string}
        data: {allOf: [{$ref: "#/components/schemas/Report"}], nullable: true}

    Report:
      description: A stored report. It was mailed only if one of `status` and `success` says so.
      type: object
      properties:
        id: {type: string}
        status: {type: string, description: Only `sent` means sent.}
        success: {type: boolean}

    ToolRequest:
      description: A call of the tool `send_report_email`.
      type: object
      required: [tool_name, args]
      properties:
        tool_name: {type: string}
        args: {$ref: "#/components/schemas/MailArgs"}

    MailArgs:
      description: A mail. With `recipients` left out, as here, the server's own setting is used.
      type: object
      required: [subject, content_markdown]
      properties:
        subject: {type: string}
        content_markdown: {type: string}

    ToolResponse:
      description: The envelope around a tool's outcome. Its `success` is true even when the mail failed.
      type: object
      required: [success, data]
      properties:
        success: {type: boolean}
        message: {type: string}
        data: {allOf: [{$ref: "#/components/schemas/ToolOutcome"}], nullable: true}

    ToolOutcome:
      description: What a tool did.
      type: object
      required: [success]
      properties:
        name: {type: string}
        success: {type: boolean, description: Only true means sent.}
        result: {allOf: [{$ref: "#/components/schemas/ToolResult"}], nullable: true, x-omitempty: true}
        error: {type: string, nullable: true, x-omitempty: true}

    ToolResult:
      description: The mailer's own answer.
      type: object
      required: [success]
      properties:
        success: {type: boolean}
        message: {type: string}

    Status:
      type: object
      required: [success, data]
      properties:
        success: {type: boolean}
        message: {type: string}
        data:
          type: object
          required: [status]
          properties:
            status: {type: string}
            components: {type: object, required: [database, go_backend, configuration]}
            uptime_seconds: {type: number}

    Failure:
      oneOf:
        - description: June. For 422, `detail` is a list.
          type: object
          required: [detail]
          properties:
            detail: {oneOf: [{type: string}, {type: array, items: {type: object}}]}
        - description: Later.
          type: object
          required: [success, message, data, error]
          properties:
            success: {type: boolean, enum: [false]}
            message: {type: string}
            data: {nullable: true}
            error:
              type: object
              required: [code, message]
              properties:
                code:
                  type: string
                  enum: [UNAUTHORIZED, FORBIDDEN, NOT_FOUND, RATE_LIMITED, SERVICE_UNAVAILABLE, INTERNAL_ERROR,
                    VALIDATION_ERROR, HTTP_ERROR]
                message: {type: string}
                details: {nullable: true}
                request_id: {type: string}
