package cause

// A rule gives a cause to any text that holds one of its phrases. Phrases are
// in lower case, and " … " stands for anything within a line. None is a
// single word, which could be a repository's name.
type rule struct {
	cause   string
	phrases []string
	advice  string // where the cause's own would mislead
}

// rules is in order of precedence. Git prints the root of a failure and then
// its echoes ("early EOF", "error: 403"), so those come last, and the echoes
// that follow anything at all ("index-pack failed") are in no rule.
var rules = []rule{
	// The server's own troubles, in the words that git also uses for ours.
	{cause: "github_outage", phrases: []string{
		"remote: fatal: out of memory", "remote: error: pack-objects died", "remote: internal server error", "(internal server error)",
		"remote: fatal error in commit_refs",
	}},

	{cause: "disk_full", phrases: []string{
		"no space left on device", "disk quota exceeded", "not enough space on the disk", "out of diskspace", "wrote only … bytes",
	}},
	{cause: "timeout", phrases: []string{": timeout after ", "context deadline exceeded"}},
	{cause: "out_of_memory", phrases: []string{
		"died of signal 9", "out of memory", "cannot allocate memory", "memory exhausted", "malloc failed", "signal: killed", "exit status 137",
	}},
	{cause: "timeout", phrases: []string{"died of signal 15", "signal: terminated", "exit status 143", "exit status 124"}},
	{cause: "ownership", phrases: []string{
		"dubious ownership", "unsafe repository", "is owned by someone else", "insufficient permission for adding an object",
	}},

	// A checkout that fails ends in the same echoes as a cut connection.
	{cause: "lfs_not_installed", phrases: []string{
		"git-lfs: not found", "git-lfs: command not found", "command not found: git-lfs", "git-lfs: no such file", "cannot run git-lfs",
		"configured for git lfs but",
		// The filter may name git-lfs by its path.
		"filter-process: … : not found", "filter-process: … : command not found", "filter-process: … : no such file",
	}},
	{cause: "lfs_object_missing", phrases: []string{"object does not exist on the server", "lfs: repository or object not found"}},
	{cause: "name_too_long", phrases: []string{"file name too long", "filename too long"}},

	// GitHub's reasons for a 403 or a refused push.
	{cause: "sso", phrases: []string{"saml sso", "saml enforcement", "saml single sign-on", "sso authorization"}},
	{cause: "repo_blocked", phrases: []string{
		"dmca takedown", "repository access blocked", "repository has been disabled", "repository … is disabled", "account … is disabled",
		"unavailable for legal reasons",
		"trade control", "error: 451", "http 451",
	}},
	{cause: "lfs_quota", phrases: []string{"lfs budget", "over its data quota", "purchase more data packs", "git lfs is disabled for this repository"}},
	{cause: "auth", phrases: []string{"authenticated requests get a higher rate limit"},
		advice: "GitHub counted the requests by address, so no token was sent. Give the worker its token; waiting only puts the failure off."},
	{cause: "rate_limit", phrases: []string{
		"rate limit exceeded", "rate limit … exceeded", "secondary rate limit", "rate limit reached", "abuse detection", "been rate limited", "too many requests", "error: 429", "http 429",
	}},
	// GH001 is also a warning, on every push of an archive over 50 MB.
	{cause: "too_large", phrases: []string{
		"error: gh001: ", "exceeds github's file size limit", "exceeds maximum allowed size", "entity too large", "error: 413", "http 413", "http code = 413",
		"above its size quota", "skipping oversized archive",
	}},
	{cause: "auth", phrases: []string{"ip allow list"},
		advice: "The organisation admits only listed addresses. Have an owner add the worker's address to its IP allow list."},
	{cause: "auth", phrases: []string{"account is suspended", "account was suspended", "account has been suspended"},
		advice: "The worker's GitHub account is suspended. Take it up with GitHub, or give the worker another account's token."},

	{cause: "ssh_host_key", phrases: []string{
		"host key verification failed", "remote host identification has changed", "host key is known for", "no matching host key type",
	}},
	{cause: "ssh_key", phrases: []string{
		"permission denied (publickey", "no such identity", "unprotected private key file", "load key … : ", "sign_and_send_pubkey: ",
		"too many authentication failures", "rsa key with sha-1", "denied to deploy key", "key you are authenticating with",
		"bad owner or permissions on",
	}},
	{cause: "signing", phrases: []string{
		"failed to sign the data", "gpg: signing failed", "cannot run gpg", "couldn't load public key", "user.signingkey … configured",
		"user.signingkey needs to be set", "ssh-keygen -y sign", "must have verified signatures",
	}},
	{cause: "auth", phrases: []string{
		"authentication failed", "bad credentials", "invalid username or", "could not read username", "could not read password",
		"password authentication … removed", "access to repository not granted", "permission to … denied", "resource not accessible by",
		"requires authentication", "token has expired", "token expired", "forbids access via", "refusing to allow … workflow", "error: 401", "http 401", "401 unauthorized",
	}},
	{cause: "repo_not_found", phrases: []string{
		"repository not found", "fatal: repository … not found", "fatal: repository … does not exist", "does not appear to be a git repository",
		"could not resolve to a repository", "repository not exported", "error: 404", "http 404", "404 not found",
	}},

	{cause: "dns", phrases: []string{
		"could not resolve host", "couldn't resolve host", "could not resolve proxy", "failure in name resolution", "name or service not known",
		"no such host", "nodename nor servname", "resolving timed out", "unable to look up", "server misbehaving", "lookup … :53",
	}},
	{cause: "tls", phrases: []string{
		"certificate verification failed", "server certificate … failed", "certificate verify failed", "server verification failed", "ssl certificate problem", "x509: ",
		"ssl ca cert", "error setting certificate", "certificate subject name", "certificate has expired", "self-signed certificate",
		"self signed certificate", "unable to get local issuer", "schannel: … certificate", "schannel: … revocation", "wrong version number", "alert protocol version",
		"alert handshake failure", "certificate issuer is not recognized", "certificate cannot be authenticated",
	}},
	{cause: "github_outage", phrases: []string{
		"error: 500", "error: 502", "error: 503", "error: 504", "http 500", "http 502", "http 503", "http 504", "http code = 50",
		"internal server error", "bad gateway", "service unavailable", "gateway timeout", "gateway time-out", "no healthy upstream", "no server is currently available",
	}},

	// "cannot lock ref" opens four different failures.
	{cause: "push_rejected", phrases: []string{"[remote rejected] … cannot lock ref"}},
	{cause: "ownership", phrases: []string{
		"could not create … permission denied", "unable to create … permission denied", "cannot open … permission denied",
		"could not lock config file … permission denied", "cannot mkdir … permission denied", "could not open … permission denied", "error: open( … permission denied",
	}},
	{cause: "corruption", phrases: []string{"reference broken"}},
	{cause: "ref_lock", phrases: []string{
		"unable to create … file exists", "cannot lock ref", "another git process seems to be running", "could not lock config file … file exists",
		"unable to update local ref",
	}},
	{cause: "push_rejected", phrases: []string{
		"[remote rejected]", "[rejected]", "updates were rejected", "hook declined", "gh006: ", "gh013: ", "protected branch update failed",
		"repository rule violations", "push declined", "was archived so it is read-only",
	}},
	// Cloning an empty repository only warns, and the worker then archives it, so
	// those warnings are not here. Steps that need a commit, as a bundle does, fail.
	{cause: "empty_repo", phrases: []string{
		"refusing to create empty bundle", "git repository is empty", "does not have any commits yet", "couldn't find remote ref head",
	}},
	{cause: "corruption", phrases: []string{"fsck error in packed object", "fsck error in pack objects"},
		advice: "An old malformed object fails git's checks. Set fetch.fsck.<the check in the message> to ignore for this repository alone; a retry will not help."},
	{cause: "corruption", phrases: []string{
		"object … is corrupt", "object file … is empty", "corrupt loose object", "pack is corrupted", "pack has bad object", "bad object ", "bad tree object",
		"inflate: data stream error", "sha1 mismatch", "hash mismatch", "index file corrupt", "bad index file", "index file smaller than expected",
		"repository corruption on the remote side", "did not send all necessary objects", "unresolved delta", "invalid compressed data", "not in gzip format",
		"unable to read tree", "error: invalid object ", "missing blob object", "packfile … does not match index",
	}},

	{cause: "network", phrases: []string{
		"failed to connect to", "couldn't connect to server", "could not connect to server", "connect to host … port", "connection timed out", "connection refused",
		"connection reset", "connection was reset", "connection closed by", "closed by remote host", "network is unreachable", "no route to host",
		"transfer closed with", "was not closed cleanly", "http2 framing layer", "empty reply from server", "recv failure", "send failure", "gnutls recv error",
		"non-properly terminated", "ssl_error_syscall in", "ssl_error_syscall, ", "ssl_read: ", "connect tunnel failed", "from proxy after connect", "i/o timeout",
		"tls handshake timeout", "send disconnect: broken pipe", "connection to … broken pipe", "timeout, server … not responding", "failed connect to",
		" stream … was reset", "proxy connect aborted", "unexpected eof while reading", "error in the pull function", "error in the push function",
	}},
	{cause: "tls", phrases: []string{"gnutls_handshake() failed", "ssl connect error", "tls connect error", "ssl routines"}},
	{cause: "timeout", phrases: []string{"operation too slow", "operation timed out", "timed out after", "timeout was reached", "ssl connection timeout", "error: 408", "http 408"}},

	{cause: "auth", phrases: []string{"error: 403", "http 403", "403 forbidden"},
		advice: "Access was refused with no reason given. Check that the token may read the repository; SSO, a rate limit or a block also end in 403."},
	{cause: "network", phrases: []string{
		"rpc failed; curl", "early eof", "unexpected disconnect", "remote end hung up unexpectedly", "bytes of body are still expected",
	}},
}

// remedies has what holds for each cause, whatever its wording.
var remedies = map[string]struct {
	retryable bool
	advice    string
}{
	"network":            {true, "The connection failed or was cut. Start a new run; if it recurs, check the worker's link and proxy, and try git's http.version=HTTP/1.1."},
	"dns":                {true, "The worker could not resolve a host name. Start a new run; if it recurs, fix DNS on the worker's host, container or VPN."},
	"tls":                {false, "The worker could not set up TLS. Install or update ca-certificates, and check its clock and any proxy's CA. Do not turn verification off."},
	"github_outage":      {true, "The fault was on GitHub's side. Check githubstatus.com, and start a new run once it is over."},
	"rate_limit":         {true, "GitHub's rate limit was reached. Wait for it to reset, then start a new run with fewer requests at once."},
	"auth":               {false, "The worker's token is missing, expired or lacks access. Replace it or grant it access, and check that the repository still exists."},
	"sso":                {false, "The organisation enforces SAML SSO. A person must authorise the worker's token or key for it."},
	"ssh_key":            {false, "GitHub accepted no SSH key. Give the worker's user a key that needs no passphrase and has access, under the host name or SSH alias that the worker clones from."},
	"ssh_host_key":       {false, "The server's host key is unknown or has changed. Put GitHub's published keys in the worker's known_hosts. Do not turn checking off."},
	"repo_not_found":     {false, "The repository is deleted, renamed, or hidden from the worker's credentials; the message cannot tell which. Check access. The store's history keeps its archives, which list_archive_versions shows."},
	"repo_blocked":       {false, "GitHub has blocked or disabled the repository. Tell its owner. The store's history keeps its archives, which list_archive_versions shows."},
	"empty_repo":         {false, "A step needed a commit, and the default branch has none. That is a fault only if it once had some."},
	"lfs_quota":          {false, "The owner's Git LFS budget is spent. Raise it, wait for the next cycle, or back up without LFS files (GIT_LFS_SKIP_SMUDGE=1)."},
	"lfs_not_installed":  {false, "Git is set up for LFS, but git-lfs is not on the worker's PATH. Install git-lfs on the worker's host."},
	"lfs_object_missing": {false, "A file in Git LFS was never uploaded, or has been deleted. Have someone who has it run git lfs push --all origin, or back up without LFS files (GIT_LFS_SKIP_SMUDGE=1)."},
	"name_too_long":      {false, "A path is longer than the worker's file system allows. Have the owner shorten that path, or move _Repos to a file system that takes it; on Windows, set core.longpaths."},
	"disk_full":          {false, "The worker's disk is full. Free or add space for clones and archives, then start a new run."},
	"out_of_memory":      {false, "The process ran out of memory, or was killed as a memory limit does. Raise the limit, or lower parallel clones and pack.threads."},
	"timeout":            {true, "The step ran out of time. Start a new run; if it recurs, raise the worker's timeout or fix the slow link."},
	"corruption":         {false, "Git found damaged data. Run git fsck --full on the repository that the step used, and restore the damaged objects from a good clone."},
	"ref_lock":           {false, "A git lock is in the way. Once no git runs, remove the .lock file and keep runs from overlapping. If there is none, two branches differ only in case: use a case-sensitive file system."},
	"ownership":          {false, "The worker's user does not own the folder or may not write to it. Change its owner or run as that user; failing that, add that one path to safe.directory."},
	"too_large":          {false, "The archive is larger than the store accepts (100 MB a file on GitHub). Keep it in object storage or Git LFS, and take it out of the store's unpushed commits."},
	"push_rejected":      {false, "The store's remote refused the push. Fix its hooks or branch rules, or merge its new commits into _Repos; never force the push. Then run `" + pushCommand + "`, which sends the commits that wait."},
	"signing":            {false, "The commit could not be signed. Give the worker a signing key that needs no prompt, or turn signing off for the store alone."},
}
