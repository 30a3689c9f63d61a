package cause

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	denied  = " | fatal: unable to access 'https://github.com/o/r.git/': The requested URL returned error: 403"
	access  = "fatal: unable to access 'https://github.com/o/r.git/': "
	sshEnd  = " | fatal: Could not read from remote repository. |  | Please make sure you have the correct access rights | and the repository exists."
	packEnd = " | fatal: early EOF | fatal: index-pack failed"
)

// wordings are model-labelled. " | " is a line break.
var wordings = map[string][]string{
	"network": {
		access + "OpenSSL/3.0.2: error:0A000126:SSL routines::unexpected eof while reading",
		access + "gnutls_handshake() failed: Error in the pull function.",
		"packet_write_wait: Connection to 192.0.2.1 port 22: Broken pipe",
		"Timeout, server github.com not responding.",
		access + "HTTP/2 stream 1 was reset",
		"error: RPC failed; curl 56 GnuTLS recv error (-9): A TLS packet with unexpected length was received." + packEnd,
		"error: RPC failed; curl 56 OpenSSL SSL_read: Connection was reset, errno 10054" + packEnd,
		"fetch-pack: unexpected disconnect while reading sideband packet" + packEnd,
		access + "Failed to connect to github.com port 443 after 21045 ms: Connection timed out",
		access + "gnutls_handshake() failed: The TLS connection was non-properly terminated.",
		access + "OpenSSL SSL_connect: SSL_ERROR_SYSCALL in connection to github.com:443",
		access + "CONNECT tunnel failed, response 403",
		"ssh: connect to host github.com port 22: Operation timed out" + sshEnd,
		"kex_exchange_identification: Connection closed by remote host" + sshEnd,
		"dial tcp 192.0.2.1:443: i/o timeout",
	},
	"dns": {
		"ssh: Could not resolve hostname github.com: Name or service not known" + sshEnd,
		access + "Resolving timed out after 10000 milliseconds",
		`Get "https://api.github.com/user/repos": dial tcp: lookup api.github.com on 192.0.2.53:53: read udp: i/o timeout`,
	},
	"tls": {
		access + "Peer's Certificate issuer is not recognized.",
		access + "SSL certificate problem: unable to get local issuer certificate",
		access + "SSL: no alternative certificate subject name matches target host name 'github.com'",
		access + "error setting certificate verify locations:  CAfile: /etc/ssl/ca.crt CApath: none",
		access + "gnutls_handshake() failed: Handshake failed",
		"tls: failed to verify certificate: x509: certificate signed by unknown authority",
	},
	"github_outage": {
		"error: RPC failed; result=22, HTTP code = 502 | fatal: The remote end hung up unexpectedly",
		"error: RPC failed; HTTP 502 curl 22 The requested URL returned error: 502 | fatal: the remote end hung up unexpectedly",
		"remote: Internal Server Error |  ! [remote rejected] main -> main (Internal Server Error)",
		"remote: fatal: Out of memory, malloc failed | remote: aborting due to possible repository corruption on the remote side." + packEnd,
	},
	"rate_limit": {
		"remote: API rate limit exceeded." + denied,
		"403 You have exceeded a secondary rate limit. Please wait a few minutes before you try again.",
		"remote: This request was rate-limited due to too many requests.",
		"403 API rate limit of 5000 still exceeded until 2026-01-01 00:00:00, not making remote request.",
	},
	"auth": {
		"remote: Write access to repository not granted." + denied,
		"remote: Permission to acme/store.git denied to octocat." + denied,
		"remote: Support for password authentication was removed on August 13, 2021.",
		"fatal: could not read Password for 'https://octocat@github.com': No such device or address",
		"ERROR: Your account is suspended. Please check with your installation administrator." + sshEnd,
		"remote: The repository owner has an IP allow list enabled, and 192.0.2.1 is not permitted to access this repository." + denied,
		denied[3:],
	},
	"sso": {
		"ERROR: The `acme' organization has enabled or enforced SAML SSO. To access | this repository, you must use the HTTPS remote" + sshEnd,
		"403 Resource protected by organization SAML enforcement. You must grant your Personal Access token access to this organization.",
	},
	"ssh_key": {
		"git@github.com: Permission denied (publickey,password)." + sshEnd,
		`Load key "/home/w/.ssh/id_ed25519": error in libcrypto` + sshEnd,
		"ERROR: The key you are authenticating with has been marked as read only." + sshEnd,
	},
	"ssh_host_key": {
		"@    WARNING: REMOTE HOST IDENTIFICATION HAS CHANGED!     @" + sshEnd,
		"No ED25519 host key is known for github.com and you have requested strict checking.",
	},
	"repo_not_found": {
		"ERROR: Repository not found." + sshEnd, "GET https://api.github.com/repos/o/r: 404 Not Found []",
		"fatal: remote error: access denied or repository not exported: x.wiki.git",
	},
	"repo_blocked": {
		"remote: Repository `acme/api' is disabled. Please ask the owner to check their account." + denied,
		"remote: Account `acme' is disabled. Please ask the owner to check their account." + denied,
		"remote: Access to this repository has been disabled by GitHub staff." + denied,
		"451 Repository access blocked []",
	},
	"empty_repo": {"409 Git Repository is empty."},
	"lfs_not_installed": {
		"git-lfs: not found | fatal: the remote end hung up unexpectedly",
		"git-lfs filter-process: 1: git-lfs: not found | fatal: the remote end hung up unexpectedly | warning: Clone succeeded, but checkout failed.",
		"git-lfs filter-process: git-lfs: command not found | fatal: the remote end hung up unexpectedly",
		"This repository is configured for Git LFS but 'git-lfs' was not found on your path.",
	},
	"lfs_object_missing": {
		"[404] Object does not exist on the server",
		"Smudge error: Error downloading art/a.psd (1a2b): [1a2b] Object does not exist on the server: [404] Object does not exist on the server | fatal: the remote end hung up unexpectedly",
	},
	"name_too_long": {
		"File name too long", "error: unable to create file docs/long: File name too long | fatal: unable to checkout working tree",
		"fatal: cannot create directory at 'a/b': Filename too long", "tar: api/long: Cannot stat: File name too long",
	},
	"lfs_quota":     {"batch response: This repository is over its data quota. Account responsible for LFS bandwidth should purchase more data packs to restore access. | fatal: a.psd: smudge filter lfs failed"},
	"disk_full":     {"fatal: write error: Disk quota exceeded" + packEnd, "tar: api.tar.gz: Wrote only 4096 of 10240 bytes", "fatal: sha1 file '.git/index.lock' write error. Out of diskspace"},
	"out_of_memory": {"fatal: Out of memory, malloc failed (tried to allocate 524288000 bytes)" + packEnd, "fatal: mmap failed: Cannot allocate memory", "signal: killed"},
	"timeout": {
		"timeout after 45s", "Clone api failed after 5 attempts: Clone api: timeout after 20m0s",
		"error: RPC failed; curl 28 Operation too slow. Less than 1000 bytes/sec transferred the last 60 seconds" + packEnd,
	},
	"corruption": {
		"fatal: cannot lock ref 'HEAD': unable to resolve reference 'refs/heads/main': reference broken",
		"error: invalid object 100644 1a2b for 'api.tar.gz' | error: Error building trees",
		"error: inflate: data stream error (invalid distance too far back) | fatal: pack has bad object at offset 12: inflate returned -3 | fatal: index-pack failed",
		"error: object file .git/objects/ab/cdef is empty | fatal: loose object abcdef is corrupt",
	},
	"ref_lock": {"error: cannot lock ref 'refs/remotes/origin/main': is at 1a2b but expected 3c4d"},
	"ownership": {
		"fatal: cannot lock ref 'HEAD': Unable to create '/r/.git/HEAD.lock': Permission denied",
		`error: open("api.tar.gz"): Permission denied`,
		"fatal: unsafe repository ('/repos' is owned by someone else)", "fatal: could not create work tree dir 'api': Permission denied", "tar (child): api.tar.gz: Cannot open: Permission denied",
	},
	"too_large": {
		"error: RPC failed; result=22, HTTP code = 413 | fatal: The remote end hung up unexpectedly",
		"remote: error: GH001: Large files detected. |  ! [remote rejected] main -> main (pre-receive hook declined)",
		"remote: fatal: pack exceeds maximum allowed size (2.00 GiB) | fatal: the remote end hung up unexpectedly",
		"error: RPC failed; HTTP 413 curl 22 The requested URL returned error: 413",
	},
	"push_rejected": {
		"remote: warning: GH001: Large files detected. You may want to try Git Large File Storage | remote: error: GH006: Protected branch update failed",
		"remote: error: GH006: Protected branch update failed for refs/heads/main.",
		"remote: error: GH013: Repository rule violations found for refs/heads/main.",
		"remote: This repository was archived so it is read-only." + denied,
		" ! [remote rejected] main -> main (cannot lock ref 'refs/heads/main': is at 1a2b but expected 3c4d)",
	},
	"signing": {"error: gpg failed to sign the data | fatal: failed to write commit object", "error: Couldn't load public key /k.pub: No such file or directory?"},
	Unknown: {
		"", "exit status 128", "fatal: index-pack failed", sshEnd[3:], "error: failed to push some refs to 'github.com:o/r.git'",
		"Receiving objects:  50% (403/806), 429.00 KiB", "fatal: failed to write commit object",
		"tar: api/docs/rate limit exceeded.md: File removed before we read it", "error: invalid path 'notes/out of memory.txt'",
		"warning: You appear to have cloned an empty repository.", "warning: remote HEAD refers to nonexistent ref, unable to checkout",
	},
}

func TestWordings(t *testing.T) {
	check := func(text, want string) {
		t.Helper()
		text = strings.ReplaceAll(text, " | ", "\n")
		for _, prefix := range []string{"Clone api: ", "Backup failed: Clone api: exit status 128: ", "push failed: Push (api): exit status 1: "} {
			if got := Of(prefix + text); got.Cause != want || (got.Advice == "") != (want == Unknown) {
				t.Errorf("Of(%q) = %+v, want the cause %s", prefix+text, got, want)
			}
		}
	}
	for want, texts := range wordings {
		for _, text := range texts {
			check(text, want)
		}
	}
	for cause := range remedies {
		if wordings[cause] == nil {
			t.Errorf("no wording tests %s", cause)
		}
	}
	examples, err := os.ReadFile("testdata/failures.tsv")
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range strings.Split(strings.TrimSpace(string(examples)), "\n")[1:] {
		text, want, _ := strings.Cut(line, "\t")
		check(text, want)
	}
}

func TestEveryPhraseLeadsToItsOwnRule(t *testing.T) {
	for _, r := range rules {
		for _, phrase := range r.phrases {
			if got := Of(strings.ReplaceAll(phrase, "…", "x")).Cause; got != r.cause {
				t.Errorf("%q is of %s, but an earlier rule makes it %s", phrase, r.cause, got)
			}
		}
	}
}

func TestANameIsNeverACause(t *testing.T) {
	word := regexp.MustCompile(`[a-z0-9_.]+`)
	var candidates []string
	for _, r := range rules {
		for _, phrase := range r.phrases {
			words := word.FindAllString(phrase, -1)
			candidates = append(append(candidates, words...), strings.Join(words, "-"))
		}
	}
	slices.Sort(candidates)
	for _, name := range slices.Compact(candidates) {
		for _, text := range []string{
			"Backup failed: Clone %: exit status 128: Cloning into '%'...\nfatal: unable to access 'https://github.com/%/%.git/'",
			"Clone % failed after 5 attempts: Clone %: exit status 128",
			"Archive %: exit status 2: tar: %: Cannot stat: No such file or directory",
			"commit failed: Commit %.tar.gz: exit status 128",
			"push failed: Push (%): exit status 1: acme/%: failed",
		} {
			text = strings.ReplaceAll(text, "%", name)
			if got := Of(text).Cause; got != Unknown {
				t.Errorf("Of(%q) gives %s, want no cause", text, got)
			}
		}
	}
}

func TestStep(t *testing.T) {
	for text, want := range map[string]string{
		"Clone push: exit status 128":                                       Clone,
		"Clone api failed after 5 attempts: Clone api: timeout after 20m0s": Clone,
		"Backup failed: Archive clone: exit status 2":                       Archive,
		"Archive inspection failed: stat api.tar.gz: no such file":          Archive,
		"commit failed: Commit clone.tar.gz: exit status 128":               Commit,
		"Push failed: Push (commit): exit status 1":                         Push,
		"error: failed to push some refs to 'origin'":                       Push,
		"fatal: fetch-pack: invalid index-pack output":                      Clone,
		"exit status 1": Unknown,
	} {
		if got := Of(text).Step; got != want {
			t.Errorf("step of %q = %s, want %s", text, got, want)
		}
	}
}

func TestCommandHoldsOnlyARealName(t *testing.T) {
	for repo, want := range map[string]string{"acme/api": "acme/api", "acme/$(reboot)": "OWNER/NAME", "a b/c": "OWNER/NAME", "api": "OWNER/NAME"} {
		if got := Command(Clone, repo, ""); !strings.Contains(got, " 'git@github.com-project:"+want+".git' ") {
			t.Errorf("Command for %q = %q, want %s in its URL", repo, got, want)
		}
	}
}
