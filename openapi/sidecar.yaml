openapi: 3.0.3
info:
  title: Archives and run requests
  version: "1"
  description: |
    Routes for reading the worker's archives and their git history, for restoring from them, and for asking it to run.
    github-backup-sidecar serves them, and the Backend may adopt them.

    Every error that a caller should read is a 4xx, because the gateway hides
    the text of a 5xx and counts it against its breaker. No message holds a
    path of the host. A route that is not served answers 404 or 405 with any
    code but `not_found`. A list is never null.
servers:
  - url: http://127.0.0.1:8091
security:
  - assertion: []

paths:
  /health:
    get:
      operationId: health
      tags: [sidecar]
      summary: Say that the server is up
      security: []
      responses:
        "200":
          description: The server is up.
          content: {application/json: {schema: {$ref: "#/components/schemas/SidecarHealth"}}}

  /api/archives:
    get:
      operationId: listArchives
      tags: [sidecar]
      summary: List every archive, without reading any
      responses:
        "200":
          description: The archives, sorted by name.
          content: {application/json: {schema: {$ref: "#/components/schemas/ArchiveList"}}}
        default: {$ref: "#/components/responses/SidecarRefusal"}

  /api/archive-lookup:
    get:
      operationId: lookUpArchive
      tags: [sidecar]
      summary: Find the archive of a repository
      description: |
        Tries `<owner>__<repo>.bundle` and `<owner>__<repo>.tar.gz` in lower
        case, then `<repo>.tar.gz` as typed, then that name in any case if
        exactly one file has it. A bare name takes the last two steps only.
      parameters:
        - {name: repo, in: query, required: true, description: "`owner/name` or a bare name, in the case typed.", schema: {type: string}}
      responses:
        "200":
          description: The first match.
          content: {application/json: {schema: {$ref: "#/components/schemas/ArchiveMatch"}}}
        default: {$ref: "#/components/responses/SidecarRefusal"}

  /api/archives/{name}/verify:
    get:
      operationId: verifyArchive
      tags: [sidecar]
      summary: Read a whole archive and check it
      description: Damage, or a checksum other than the recorded one, is `integrity_failed`.
      parameters:
        - $ref: "#/components/parameters/ArchiveName"
        - $ref: "#/components/parameters/ArchiveVersion"
        - $ref: "#/components/parameters/StoreCommit"
        - $ref: "#/components/parameters/BundleRef"
        - {name: blobs, in: query, description: Also gives each file's git blob ID., schema: {type: boolean, default: false}}
      responses:
        "200":
          description: Every check that was made has passed.
          content: {application/json: {schema: {$ref: "#/components/schemas/Verification"}}}
        default: {$ref: "#/components/responses/SidecarRefusal"}

  /api/archives/{name}/files:
    get:
      operationId: listArchiveFiles
      tags: [sidecar]
      summary: List a page of an archive's entries
      parameters:
        - $ref: "#/components/parameters/ArchiveName"
        - $ref: "#/components/parameters/ArchiveVersion"
        - $ref: "#/components/parameters/StoreCommit"
        - $ref: "#/components/parameters/BundleRef"
        - name: prefix
          in: query
          description: Keeps paths that start with this text; `src/` keeps what is inside that folder. A leading `./` is dropped.
          schema: {type: string}
        - {name: offset, in: query, schema: {type: integer, minimum: 0, default: 0}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 200}}
      responses:
        "200":
          description: Entries in the byte order of their paths.
          content: {application/json: {schema: {$ref: "#/components/schemas/ArchiveFiles"}}}
        default: {$ref: "#/components/responses/SidecarRefusal"}

  /api/archives/{name}/file:
    get:
      operationId: readArchiveFile
      tags: [sidecar]
      summary: Read one entry of an archive
      description: A file over 10 MiB is `too_large`. Links are never followed, and a damaged archive yields nothing.
      parameters:
        - $ref: "#/components/parameters/ArchiveName"
        - $ref: "#/components/parameters/ArchiveVersion"
        - $ref: "#/components/parameters/StoreCommit"
        - $ref: "#/components/parameters/BundleRef"
        - {name: path, in: query, required: true, description: The path as listed., schema: {type: string}}
      responses:
        "200":
          description: The entry.
          content: {application/json: {schema: {$ref: "#/components/schemas/ArchiveFile"}}}
        default: {$ref: "#/components/responses/SidecarRefusal"}

  /api/store:
    get:
      operationId: readStore
      tags: [sidecar]
      summary: Compare the archive folder with its git HEAD, and HEAD with the remote
      description: |
        A folder that is no git repository has `is_git: false`, and its files are
        `untracked`. A `.git` that cannot be read is `not_configured`.
      parameters:
        - {name: remote, in: query, description: "With false, the remote is not asked, as if none were set.", schema: {type: boolean, default: true}}
      responses:
        "200":
          description: The state of the store.
          content: {application/json: {schema: {$ref: "#/components/schemas/Store"}}}
        default: {$ref: "#/components/responses/SidecarRefusal"}

  /api/store/changes:
    get:
      operationId: listStoreChanges
      tags: [sidecar]
      summary: List the versions and removals of archives along HEAD's first-parent history
      description: A folder that is no git repository has no changes.
      parameters:
        - {name: after, in: query, description: The `last` of an earlier page. Without it the list begins at the first commit., schema: {type: string}}
        - name: limit
          in: query
          description: A page ends with the commit that brings it to this many changes, so no commit is split.
          schema: {type: integer, minimum: 1, maximum: 10000, default: 5000}
      responses:
        "200":
          description: The changes, oldest first.
          content: {application/json: {schema: {$ref: "#/components/schemas/StoreChanges"}}}
        default: {$ref: "#/components/responses/SidecarRefusal"}

  /api/comparison:
    get:
      operationId: compareArchives
      tags: [sidecar]
      summary: List a page of the paths that differ between two archives
      description: Files, links and submodules are compared by content, type and executable bit. Folders are not listed.
      parameters:
        - {name: from_name, in: query, required: true, schema: {type: string}}
        - {name: from_commit, in: query, description: A commit of the store. None means the folder., schema: {type: string}}
        - {name: from_version, in: query, description: The version that the archive must still be in., schema: {type: string}}
        - {name: to_name, in: query, required: true, schema: {type: string}}
        - {name: to_commit, in: query, description: A commit of the store. None means the folder., schema: {type: string}}
        - {name: to_version, in: query, description: The version that the archive must still be in., schema: {type: string}}
        - {name: after, in: query, description: Keeps the paths that sort after this one., schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 200}}
      responses:
        "200":
          description: Changes in the byte order of their paths.
          content: {application/json: {schema: {$ref: "#/components/schemas/Comparison"}}}
        default: {$ref: "#/components/responses/SidecarRefusal"}

  /api/search:
    post:
      operationId: searchArchives
      tags: [sidecar]
      summary: Find text, or secrets, in archives
      description: |
        It changes nothing; it is a POST because the list of archives can be long.
        Only redacted text is matched and returned, and the markers that redaction adds never match.
        An archive that cannot be read is named in `failures`, and the search goes on.
        A page may end before `limit`, even with no match: only the last page has no `next`.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SearchInput"}}}
      responses:
        "200":
          description: Matches in the order of the archives, then of their members, then of lines.
          content: {application/json: {schema: {$ref: "#/components/schemas/SearchResult"}}}
        default: {$ref: "#/components/responses/SidecarRefusal"}

  /api/restore-plan:
    get:
      operationId: planRestore
      tags: [sidecar]
      summary: Say where a restore of a repository would go, without making one
      description: Without a restore folder the answer is `not_configured`.
      parameters:
        - {name: repo, in: query, description: "`owner/name` or a bare name. Without it the remote keeps its placeholders.", schema: {type: string}}
      responses:
        "200":
          description: The destinations.
          content: {application/json: {schema: {$ref: "#/components/schemas/RestorePlan"}}}
        default: {$ref: "#/components/responses/SidecarRefusal"}

  /api/restores:
    get:
      operationId: listRestores
      tags: [sidecar]
      summary: List the restores that are on record
      responses:
        "200":
          description: The jobs, oldest first. Each has an empty `result.not_included`.
          content: {application/json: {schema: {$ref: "#/components/schemas/RestoreJobList"}}}
        default: {$ref: "#/components/responses/SidecarRefusal"}
    post:
      operationId: startRestore
      tags: [sidecar]
      summary: Start to build a git repository from archives, in a new folder
      responses:
        "200":
          description: The job is on disk.
          content: {application/json: {schema: {$ref: "#/components/schemas/RestoreJob"}}}
        default: {$ref: "#/components/responses/SidecarRefusal"}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/RestoreInput"}}}

  /api/restores/{id}:
    get:
      operationId: readRestore
      tags: [sidecar]
      summary: Report on a restore
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: The job.
          content: {application/json: {schema: {$ref: "#/components/schemas/RestoreJob"}}}
        default: {$ref: "#/components/responses/SidecarRefusal"}

  /api/disk:
    get:
      operationId: diskSpace
      tags: [sidecar]
      summary: Report the space on the disk that holds the archives
      responses:
        "200":
          description: The space.
          content: {application/json: {schema: {$ref: "#/components/schemas/DiskSpace"}}}
        default: {$ref: "#/components/responses/SidecarRefusal"}

  /api/run-requests:
    get:
      operationId: listRunRequests
      tags: [sidecar]
      summary: List the pending requests and those claimed lately
      responses:
        "200":
          description: The requests, newest first.
          content: {application/json: {schema: {$ref: "#/components/schemas/RunRequestList"}}}
        default: {$ref: "#/components/responses/SidecarRefusal"}
    post:
      operationId: requestRun
      tags: [sidecar]
      summary: Queue a request for a backup run
      description: A repeat returns the pending request for that target. A forced request is a repeat only of another forced one.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/RunRequestInput"}}}
      responses:
        "200":
          description: The request is on disk.
          content: {application/json: {schema: {$ref: "#/components/schemas/RunRequestReceipt"}}}
        default: {$ref: "#/components/responses/SidecarRefusal"}

components:
  securitySchemes:
    assertion:
      type: apiKey
      in: header
      name: X-Gateway-Assertion
      description: An HS256 JWT, good for one request within 60 seconds, that names the audience, method, URI and the body's SHA-256.

  parameters:
    ArchiveName:
      {name: name, in: path, required: true, description: The `name` of an archive., schema: {type: string}}
    ArchiveVersion:
      name: version
      in: query
      description: The `version` of the archive. If it no longer holds, the answer is `archive_changing`.
      schema: {type: string}
    StoreCommit:
      name: commit
      in: query
      description: The full ID of a commit in the first-parent history of the store's HEAD. The archive is read as that commit has it, not from the folder.
      schema: {type: string}
    BundleRef:
      name: ref
      in: query
      description: The ref of a bundle to read, such as `refs/tags/v1`, `v1` or `main`. A tar.gz has no refs, so there it is `invalid_argument`.
      schema: {type: string}

  responses:
    SidecarRefusal:
      description: |
        400 `invalid_argument`, 401 `unauthorized`, 404 `not_found`, 408 `timeout`,
        409 `archive_changing`, 413 `too_large`, 422 `integrity_failed`,
        424 `not_configured`, 429 `rate_limited`, 500 `internal`, and
        404 `unknown_route`.
      headers:
        Retry-After: {description: "Seconds to wait, sent with 429.", schema: {type: integer}}
      content: {application/json: {schema: {$ref: "#/components/schemas/SidecarError"}}}

  schemas:
    Archive:
      description: is one file in the archive folder, or in a commit of the store.
      type: object
      required: [name, format, size_bytes, modified_at, version]
      properties:
        name: {type: string}
        format: {type: string, enum: [bundle, tar.gz], x-go-type: string}
        size_bytes: {type: integer, format: int64}
        modified_at: {type: string, format: date-time, description: is the time of Commit if there is one.}
        version: {type: string, description: "is opaque, and changes whenever the file does."}
        commit: {type: string, description: is the commit of the store that was asked for; none means the folder., x-go-type-skip-optional-pointer: true}

    ArchiveList:
      description: holds every archive.
      type: object
      required: [archives]
      properties:
        archives: {type: array, items: {$ref: "#/components/schemas/Archive"}}

    ArchiveMatch:
      description: is the archive of a repository, and the rule that found it.
      type: object
      required: [archive, resolved_by]
      properties:
        archive: {$ref: "#/components/schemas/Archive"}
        resolved_by: {type: string, enum: [owner_bundle, owner_tar_gz, legacy_name, legacy_name_any_case], x-go-type: string}

    Verification:
      description: describes an archive that passed every check made.
      type: object
      required: [archive, sha256, refs, total_refs, pack_verified, not_checked]
      properties:
        archive: {$ref: "#/components/schemas/Archive"}
        sha256: {type: string, description: is in lower-case hex.}
        expected_sha256:
          type: string
          description: is the recorded checksum, if there is one. A Backend may take it from its own records.
          x-go-type-skip-optional-pointer: true
        refs:
          type: array
          description: are the first 1000 refs of a bundle. A tar.gz has none.
          items: {$ref: "#/components/schemas/ArchiveRef"}
        total_refs: {type: integer}
        pack_verified: {type: boolean, description: says that git unpacked the bundle and found all that its refs need.}
        not_checked:
          type: array
          description: has a sentence for each check that the format allows but that was left out.
          items: {type: string}
        blob: {type: string, description: is the git blob ID of the bytes that were read. An older sidecar sends neither it nor the counts., x-go-type-skip-optional-pointer: true}
        committed: {type: boolean, description: "says that Blob is this file's blob at the store's HEAD, or at the commit that was asked for.", x-go-type-skip-optional-pointer: true}
        pushed: {type: boolean, description: "says that it is committed, and that this version is on the remote. It is absent if the folder is no git repository."}
        head_commit: {type: string, description: "is the commit of a bundle's default branch, or of the ref that was asked for.", x-go-type-skip-optional-pointer: true}
        total_files: {type: integer, description: "counts the files and links. It is absent if they were not counted, as in a bundle that was not unpacked."}
        lfs_pointers: {type: array, description: are the paths of the first 200 LFS pointers., items: {type: string}, x-go-type-skip-optional-pointer: true}
        submodules: {type: array, description: are the paths of the first 200 submodules., items: {type: string}, x-go-type-skip-optional-pointer: true}
        total_lfs_pointers: {type: integer, description: counts the LFS pointers in the whole archive., x-go-type-skip-optional-pointer: true}
        total_submodules: {type: integer, description: counts the submodules in the whole archive., x-go-type-skip-optional-pointer: true}
        blobs: {$ref: "#/components/schemas/BlobList"}

    BlobList:
      description: |-
        has an archive's files as git would store them, for comparing with a commit's tree.
        It is absent unless it was asked for, and where the files were not counted.
      type: object
      required: [files]
      properties:
        files: {type: array, description: are the files and symbolic links., items: {$ref: "#/components/schemas/FileBlob"}}
        too_many: {type: boolean, description: "says that Files is empty, since the archive has over 50,000 or their paths exceed 4 MiB.", x-go-type-skip-optional-pointer: true}
        reencoded:
          type: array
          description: are globs for the files to which a .gitattributes gives a working-tree-encoding.
          items: {type: string}
          x-go-type-skip-optional-pointer: true

    FileBlob:
      description: is a file or symbolic link of an archive, and the git blobs that it can be a checkout of.
      type: object
      required: [path, mode, id]
      properties:
        path: {type: string, description: starts at the repository's root.}
        path_escaped: {type: boolean, description: is as in ArchiveEntry., x-go-type-skip-optional-pointer: true}
        mode: {type: string, description: "is 100644, 100755 or 120000."}
        id: {type: string, description: is the SHA-1 blob ID of its bytes. It is empty for a hard link without a target.}
        unconverted:
          type: array
          description: are the blob IDs that it has with CRLF turned into LF, with each expanded ident emptied, or with both.
          items: {type: string}
          x-go-type-skip-optional-pointer: true
        lfs_pointer: {type: string, description: "is the blob ID of the Git LFS pointer to it, if any .gitattributes has filter=lfs.", x-go-type-skip-optional-pointer: true}
        ident: {type: string, description: is the blob ID in its first expanded ident., x-go-type-skip-optional-pointer: true}
        size: {type: integer, format: int64, description: is set with Ident., x-go-type-skip-optional-pointer: true}
        min_size:
          type: integer
          format: int64
          description: |-
            is set if an attribute ends its lines in CRLF. A blob of MinSize to MaxSize bytes may have been checked out as this
            file, though it has none of these IDs: its line ends were mixed, or the file is too large to convert back.
          x-go-type-skip-optional-pointer: true
        max_size: {type: integer, format: int64, description: goes with MinSize., x-go-type-skip-optional-pointer: true}

    ArchiveRef:
      description: is a branch, tag or other ref in a bundle.
      type: object
      required: [name, object_id]
      properties:
        name: {type: string}
        object_id: {type: string}

    ArchiveEntry:
      description: is a file, folder or link inside an archive.
      type: object
      required: [path, type, size_bytes]
      properties:
        path: {type: string, description: starts at the repository's root and has no trailing slash.}
        type:
          type: string
          description: |-
            is file for a hard link to a file, and hardlink only if the archive lacks the target.
            In a tar.gz, a submodule is an empty folder that .gitmodules names.
          enum: [file, directory, symlink, hardlink, submodule, other]
          x-go-type: string
        size_bytes: {type: integer, format: int64, description: is 0 for all but files.}
        link_target:
          type: string
          description: is where a symbolic or hard link points, or the commit of a submodule in a bundle.
          x-go-type-skip-optional-pointer: true
        path_escaped:
          type: boolean
          description: says that Path has %XX for bytes that a path cannot hold, such as a backslash or invalid UTF-8.
          x-go-type-skip-optional-pointer: true
        lfs_pointer: {type: boolean, description: "says that the file is a Git LFS pointer, and the archive lacks its content.", x-go-type-skip-optional-pointer: true}
        lfs_size_bytes: {type: integer, format: int64, description: is the size of the content that an LFS pointer stands for., x-go-type-skip-optional-pointer: true}

    ArchiveFiles:
      description: is a page of an archive's entries.
      type: object
      required: [archive, files, total_files]
      properties:
        archive: {$ref: "#/components/schemas/Archive"}
        files: {type: array, items: {$ref: "#/components/schemas/ArchiveEntry"}}
        total_files: {type: integer, description: "counts the entries of any type that match the prefix, on all pages."}
        ref: {type: string, description: is the ref of a bundle that was read., x-go-type-skip-optional-pointer: true}
        top_folder: {type: string, description: is the folder of a tar.gz that was left out of every path., x-go-type-skip-optional-pointer: true}
        total_archive_files: {type: integer, description: "counts the files and links in the whole archive, whatever the prefix. An older sidecar leaves it out."}
        total_lfs_pointers: {type: integer, description: counts the LFS pointers in the whole archive., x-go-type-skip-optional-pointer: true}
        total_submodules: {type: integer, description: counts the submodules in the whole archive., x-go-type-skip-optional-pointer: true}
        warnings: {type: array, description: has a sentence for each reason to doubt that the archive is whole., items: {type: string}, x-go-type-skip-optional-pointer: true}

    ArchiveFile:
      description: is one entry with its content.
      type: object
      required: [archive, entry]
      properties:
        archive: {$ref: "#/components/schemas/Archive"}
        entry: {$ref: "#/components/schemas/ArchiveEntry"}
        ref: {type: string, description: is the ref of a bundle that was read., x-go-type-skip-optional-pointer: true}
        content: {type: string, format: byte, description: is there only for the type file., x-go-type-skip-optional-pointer: true}
        warnings: {type: array, description: has a sentence for each reason to doubt that the archive is whole., items: {type: string}, x-go-type-skip-optional-pointer: true}

    Store:
      description: |-
        is the state of the archive folder as a git repository.
        Its commits are numbered from 1 along the first-parent history of HEAD.
      type: object
      required: [is_git, head, total_commits, pushed_commits, remote, files]
      properties:
        is_git: {type: boolean}
        head: {type: string, description: is empty if there is no commit.}
        total_commits: {type: integer}
        pushed_commits:
          type: integer
          description: |-
            says that the commits up to this number are on the remote. It goes by the remote's
            head if the remote answered, else by refs/remotes/origin/main, and is 0 if neither exists.
        index_locked_at: {type: string, format: date-time, description: "is the time of .git/index.lock, if that file exists."}
        remote: {$ref: "#/components/schemas/StoreRemote"}
        files:
          type: array
          description: "has every archive in the folder or at HEAD, sorted by name."
          items: {$ref: "#/components/schemas/StoreFile"}

    StoreRemote:
      description: is what the store's remote said of its branch main.
      type: object
      required: [status]
      properties:
        status:
          type: string
          description: is diverged if the remote's head is not in the history of HEAD. A remote without main is ok, and has no head.
          enum: [not_configured, ok, unreachable, diverged]
          x-go-type: string
        head: {type: string, x-go-type-skip-optional-pointer: true}
        message: {type: string, description: says why the status is not ok., x-go-type-skip-optional-pointer: true}

    StoreFile:
      description: compares a file in the folder with its blob at HEAD, by content.
      type: object
      required: [name, state]
      properties:
        name: {type: string}
        state:
          type: string
          description: is missing if only HEAD has the file, untracked if only the folder has it, and changing while the worker makes it.
          enum: [same, differs, missing, untracked, changing]
          x-go-type: string
        blob: {type: string, description: is the file's blob at HEAD., x-go-type-skip-optional-pointer: true}
        archive: {$ref: "#/components/schemas/Archive"}

    StoreChanges:
      description: is a page of the store's history.
      type: object
      required: [head, restart, more, last, changes]
      properties:
        head: {type: string, description: is empty if there is no commit.}
        restart: {type: boolean, description: "says that after is not in the history of HEAD, so the list begins at the first commit."}
        more: {type: boolean}
        last: {type: string, description: is the commit to pass as after next time. On the last page it is Head.}
        changes: {type: array, items: {$ref: "#/components/schemas/StoreChange"}}

    StoreChange:
      description: is a new version of an archive, or its removal.
      type: object
      required: [commit, number, committed_at, name, blob, size_bytes]
      properties:
        commit: {type: string}
        number: {type: integer, description: is the number of Commit; see Store.}
        committed_at: {type: string, format: date-time}
        name: {type: string}
        blob: {type: string, description: is empty for a removal.}
        size_bytes: {type: integer, format: int64}

    ArchiveSource:
      description: names an archive in the folder or in a commit of the store.
      type: object
      required: [name]
      properties:
        name: {type: string}
        commit: {type: string, description: is a commit of the store; none means the folder., x-go-type-skip-optional-pointer: true}
        version: {type: string, description: "is the version of a file in the folder. If it no longer holds, the archive is not read.", x-go-type-skip-optional-pointer: true}

    Comparison:
      description: is a page of the differences between two archives.
      type: object
      required: [from, to, changes, total_changes, more]
      properties:
        from: {$ref: "#/components/schemas/Archive"}
        to: {$ref: "#/components/schemas/Archive"}
        changes: {type: array, items: {$ref: "#/components/schemas/PathChange"}}
        total_changes: {type: integer, description: counts the changes on all pages.}
        more: {type: boolean}
        warnings: {type: array, description: has a sentence for each reason to doubt that an archive is whole., items: {type: string}, x-go-type-skip-optional-pointer: true}

    PathChange:
      description: is one path that differs.
      type: object
      required: [path, change]
      properties:
        path: {type: string}
        change: {type: string, enum: [added, removed, modified], x-go-type: string}

    SearchInput:
      description: asks for one page of a search. It needs a query or find_secrets.
      type: object
      required: [archives, limit]
      properties:
        archives: {type: array, maxItems: 500, items: {$ref: "#/components/schemas/ArchiveSource"}}
        query: {type: string, maxLength: 500, description: "is literal text within one line, in any letter case.", x-go-type-skip-optional-pointer: true}
        find_secrets: {type: boolean, description: "asks for the place and kind of each secret. With a query, only those on its lines.", x-go-type-skip-optional-pointer: true}
        path: {type: string, description: "keeps one file, what is under one folder, or what a glob names. A glob without a slash names files in any folder.", x-go-type-skip-optional-pointer: true}
        patterns: {type: array, description: "are the operator's own kinds of secret, each as a line of MCP_REDACT_PATTERNS_FILE. The search must hide them too.", items: {type: string}, x-go-type-skip-optional-pointer: true}
        after: {$ref: "#/components/schemas/SearchPosition"}
        limit: {type: integer, minimum: 1, maximum: 1000}

    SearchPosition:
      description: is the place of a match. A search goes on after it.
      type: object
      required: [archive, member, line, index]
      properties:
        archive: {type: integer, description: "is an index into the archives of the request."}
        member: {type: integer, description: "counts the members of that archive from 1; 0 is before the first."}
        line: {type: integer}
        index: {type: integer, description: counts the secrets on one line from 0.}

    SearchResult:
      description: is a page of a search.
      type: object
      required: [matches, skipped, failures]
      properties:
        matches: {type: array, items: {$ref: "#/components/schemas/SearchMatch"}}
        skipped: {type: array, description: "has an item for each archive that was read to its end on this page, and has files that were not searched.", items: {$ref: "#/components/schemas/SearchSkipped"}}
        failures: {type: array, items: {$ref: "#/components/schemas/SearchFailure"}}
        next: {$ref: "#/components/schemas/SearchPosition"}

    SearchMatch:
      description: is a line that holds the query, or one secret.
      type: object
      required: [position, path, text]
      properties:
        position: {$ref: "#/components/schemas/SearchPosition"}
        path: {type: string}
        text: {type: string, description: "is the redacted line, or about 2 KiB of it on each side of the match. It is empty if there is no query."}
        kind: {type: string, description: is the kind of a secret., x-go-type-skip-optional-pointer: true}

    SearchSkipped:
      description: counts the files of one archive that fit the path and were not searched. It does not depend on the query.
      type: object
      required: [archive, binary, too_large, lfs_pointers, hard_links]
      properties:
        archive: {type: integer}
        binary: {type: integer}
        too_large: {type: integer, description: counts the files over 10 MiB.}
        lfs_pointers: {type: integer}
        hard_links: {type: integer, description: counts further names of a file. Its content is searched under its first name only.}

    SearchFailure:
      description: is an archive that could not be searched, or may not be whole.
      type: object
      required: [archive, code, message]
      properties:
        archive: {type: integer}
        code: {type: string, description: is a code of SidecarErrorDetail.}
        message: {type: string}

    RestorePlan:
      description: says where restores go.
      type: object
      required: [folder]
      properties:
        folder: {type: string, description: holds a new folder for each restore.}
        remote: {type: string, description: "is where a push goes, without any credential. It is empty if no remote is set.", x-go-type-skip-optional-pointer: true}

    RestoreInput:
      description: asks for a restore.
      type: object
      required: [repository, versions, caller]
      properties:
        repository: {type: string, description: is `owner/name` or a bare name. A push to a remote with an owner in it needs the first.}
        versions:
          type: array
          description: become one commit each, oldest first. A bundle must be the only one, and gives all its refs.
          minItems: 1
          maxItems: 10000
          items: {$ref: "#/components/schemas/ArchiveSource"}
        push: {type: boolean, x-go-type-skip-optional-pointer: true}
        caller: {type: string, maxLength: 200, description: is who asked the gateway.}

    RestoreJob:
      description: is a restore and what has become of it.
      type: object
      required: [id, status, repository, caller, created_at, versions_done, versions_total, files_done]
      properties:
        id: {type: string}
        status: {type: string, enum: [queued, running, succeeded, failed], x-go-type: string}
        repository: {type: string}
        caller: {type: string}
        created_at: {type: string, format: date-time}
        finished_at: {type: string, format: date-time}
        versions_done: {type: integer}
        versions_total: {type: integer}
        files_done: {type: integer}
        error: {type: string, description: "says why it failed, and what to do.", x-go-type-skip-optional-pointer: true}
        result: {$ref: "#/components/schemas/RestoreResult"}

    RestoreResult:
      description: is a whole repository. A job whose push failed has one too.
      type: object
      required: [path, commit, tree_id, files, commits, not_included]
      properties:
        path: {type: string}
        commit: {type: string, description: is HEAD.}
        tree_id: {type: string}
        files: {type: integer, description: counts the files and links at HEAD.}
        commits: {type: integer}
        not_included: {type: array, description: has a sentence for each thing that the repository lacks or may lack., items: {type: string}}
        damaged: {type: boolean, description: "says that it lacks, or may lack, more than its format must: a version, a member or part of the work tree. not_included says which.", x-go-type-skip-optional-pointer: true}
        pushed_to: {type: string, description: "is the remote, without any credential.", x-go-type-skip-optional-pointer: true}

    DiskSpace:
      description: describes the disk that holds the archives.
      type: object
      required: [archive_path, total_disk_bytes, available_disk_bytes]
      properties:
        archive_path: {type: string}
        total_disk_bytes: {type: integer, format: int64}
        available_disk_bytes: {type: integer, format: int64}

    RestoreJobList:
      description: is every restore that is on record.
      type: object
      required: [jobs]
      properties:
        jobs: {type: array, items: {$ref: "#/components/schemas/RestoreJob"}}

    RunRequestInput:
      description: asks for a backup run.
      type: object
      required: [requested_by]
      properties:
        target_repo: {type: string, description: is a repository; none means all., x-go-type-skip-optional-pointer: true}
        reason: {type: string, maxLength: 500, x-go-type-skip-optional-pointer: true}
        requested_by: {type: string, minLength: 1, maxLength: 200}
        caller: {type: string, maxLength: 200, description: is who asked the gateway., x-go-type-skip-optional-pointer: true}
        force: {type: boolean, description: asks for a new backup even of an unchanged repository., x-go-type-skip-optional-pointer: true}
        after_run_id: {type: integer, format: int64, x-go-name: AfterRunID, description: is the Backend's newest run. Send it only to a queue that says it accepts it., x-go-type-skip-optional-pointer: true}

    RunRequest:
      description: is a queued request for a backup run.
      type: object
      required: [id, status, requested_by, created_at]
      properties:
        id: {type: integer, format: int64, description: counts up from 1.}
        status: {type: string, enum: [pending, claimed], x-go-type: string}
        target_repo: {type: string, description: is in lower case; none means all., x-go-type-skip-optional-pointer: true}
        reason: {type: string, x-go-type-skip-optional-pointer: true}
        requested_by: {type: string}
        caller: {type: string, description: is who asked the gateway., x-go-type-skip-optional-pointer: true}
        force: {type: boolean, description: asks for a new backup even of an unchanged repository., x-go-type-skip-optional-pointer: true}
        created_at: {type: string, format: date-time}
        claimed_at: {type: string, format: date-time}
        after_run_id: {type: integer, format: int64, x-go-name: AfterRunID, description: is a run that had begun while this request was not yet claimed., x-go-type-skip-optional-pointer: true}
        repeated_by: {type: array, items: {type: string}, description: are the other callers who asked for the same while it was pending.}

    RunRequestReceipt:
      description: answers a RunRequestInput.
      type: object
      required: [request, already_queued]
      properties:
        request: {$ref: "#/components/schemas/RunRequest"}
        already_queued: {type: boolean, description: says that Request was pending before this call.}
        last_polled_at: {type: string, format: date-time, nullable: true, x-omitempty: true, description: is null or absent if nothing has ever polled the queue.}

    RunRequestList:
      description: is the state of the queue.
      type: object
      required: [requests]
      properties:
        requests: {type: array, items: {$ref: "#/components/schemas/RunRequest"}}
        accepts_after_run_id: {type: boolean, x-go-name: AcceptsAfterRunID, description: says that a request may have after_run_id., x-go-type-skip-optional-pointer: true}
        last_polled_at: {type: string, format: date-time, nullable: true, x-omitempty: true, description: is null or absent if nothing has ever polled the queue.}

    SidecarHealth:
      description: is the answer of a server that is up.
      type: object
      required: [status]
      properties:
        status: {type: string, enum: [ok], x-go-type: string}

    SidecarError:
      description: is the body of every refusal.
      type: object
      required: [error]
      properties:
        error: {$ref: "#/components/schemas/SidecarErrorDetail"}

    SidecarErrorDetail:
      description: says what went wrong and what to do next.
      type: object
      required: [code, message]
      properties:
        code:
          type: string
          enum: [invalid_argument, unauthorized, not_found, timeout, archive_changing, too_large, integrity_failed, not_configured, rate_limited, internal, unknown_route]
          x-go-type: string
        message: {type: string}
