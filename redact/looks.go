package redact

import (
	"slices"
	"strings"
)

// This file judges a value by its looks alone.

// A look is a way in which a literal resembles a secret. Looks can be combined.
type look uint8

const (
	random           look = 1 << iota // long, and clearly made by a machine
	nearlyRandom                      // shorter, or more like words
	hexKey                            // hex of any other length than an id's
	hexID                             // hex as long as a commit, a SHA-256 sum or a UUID
	symbols                           // Summer2024!
	capitalAndNumber                  // Summer2024
	wordAndDigits                     // hunter2

	anyLook = wordAndDigits<<1 - 1
)

// when returns l if ok, and otherwise no look.
func (l look) when(ok bool) look { return l * look(btoi(ok)) }

// looks returns the looks that v has.
func looks(v string) look {
	if len(v) < 7 || isHarmless(v) {
		return 0
	}
	if isKeyShaped(v) {
		switch score := randomness(v); {
		case isHex(v) && (len(v) == 40 || len(v) == 64 || hyphen.any(v)):
			return hexID.when(len(v) >= 16)
		case isHex(v):
			return hexKey.when(len(v) >= 16)
		case score > 0 && len(v) >= 16 && (isMixedCase(v) || score > len(v)/2):
			return random | nearlyRandom
		case score > 0 || len(v) >= 16 && mayBeRandom(v):
			return nearlyRandom
		}
	}
	switch {
	case hasPasswordSymbols(v):
		return symbols
	case !isWordWithDigits(v):
		return 0
	case upper.at(v, 0) && digit.all(v[len(v)-2:]):
		return capitalAndNumber | wordAndDigits
	}
	return wordAndDigits
}

// commonPairs lists, for each letter from a to z, the letters that often follow
// it. These 270 pairs are 95% of those in a sample of Go, Python and JavaScript
// identifiers, and 40% of those in random letters.
var commonPairs = func() (sets [26]uint32) {
	for first, followers := range [26]string{
		"bcdfgiklmnprstuvxy", "aceilorsuy", "acehiklmorstu", "adeilorsu", "abcdefgilmnopqrstvwxy", "aefilorstu", "aehilnorsu",
		"aeiort", "abcdefglmnoprstvxz", "", "aeis", "adeilostuy", "abeimopsu", "acdefgiklnopstuv", "abcdfgiklmnoprstuvw",
		"aehiloprstu", "u", "acdefgiklmnoprstuvy", "aceghiklmopstuy", "acdefhilmoprstuy", "abcdefgilmnprst", "aei", "aeinor",
		"ceipt", "mnpst", "e",
	} {
		for _, second := range followers {
			sets[first] |= 1 << (second - 'a')
		}
	}
	return sets
}()

func isCommonPair(a, b byte) bool {
	return classes[a]&letter != 0 && classes[b]&letter != 0 && commonPairs[a|0x20-'a']&(1<<(b|0x20-'a')) != 0
}

// randomness scores each pair of adjacent bytes of v. Words and identifiers
// come to about -1 for each byte, and random letters and digits to about +1.
func randomness(v string) int {
	score, mixedCase := 0, isMixedCase(v)
	for i := 1; i < len(v); i++ {
		a, b := classes[v[i-1]], classes[v[i]]
		switch {
		case a&alnum == 0 || b&alnum == 0:
			score--
		case a == digit && b == digit:
		case a == digit || b == digit:
			score += 2
		case a == lower && b == upper:
			score++
		case !isCommonPair(v[i-1], v[i]):
			score += 2
		case mixedCase && b == upper && !upper.at(v, i-2): // three capitals may be a word
			score++
		default:
			score -= 2
		}
	}
	return score
}

// looksRandom reports whether v is more like random text than like words.
func looksRandom(v string) bool { return randomness(v) > 0 }

// mayBeRandom is looksRandom with the benefit of the doubt, for a place where a secret is expected.
func mayBeRandom(v string) bool { return randomness(v) > -min(len(v)/2, 12) }

const shortestKey = 12

// publicKeyStarts are those of P-256 and RSA keys in DER, and of SSH's three kinds, in base64.
var publicKeyStarts = []string{"MFkwEwYH", "MIIBIjAN", "AAAAB3Nza", "AAAAC3Nza", "AAAAE2Vj"}

// isKeyShaped reports whether v has the alphabet and length of a generated
// secret, and not the shape of a path, a version, a checksum or a constant.
func isKeyShaped(v string) bool {
	if len(v) < shortestKey || !(token68 &^ equals).all(strings.TrimRight(v, "=")) || !hasLetters(v, 2) || isVersion(v) || isChecksum(v) {
		return false
	}
	isPublicKey := slices.ContainsFunc(publicKeyStarts, func(start string) bool { return strings.HasPrefix(v, start) })
	if isPublicKey || containsFold(v, "abcdefghijklmnopqrstuvwxyz") || strings.HasPrefix(v, "0x") && (dot.any(v) || len(v) <= 18) {
		return false
	}
	if strings.Contains(v, "/") {
		return base64Std.all(v) && isMixedCase(v) && randomness(v) > len(v)/4
	}
	longest := longestRun(v)
	if longest == len(strings.TrimRight(v, "=")) || isHex(v) {
		return true
	}
	// In parts, it may be a name with a number or an id in it.
	return longest >= 20 && looksRandom(v) || isMixedCase(v) && randomness(v) > len(v)/3
}

// longestRun returns the length of the longest run of letters and digits in v.
func longestRun(v string) int {
	longest := 0
	for i := 0; i < len(v); i = alnum.skip(v, i) + 1 {
		longest = max(longest, alnum.skip(v, i)-i)
	}
	return longest
}

// isHex reports whether v is hex digits, perhaps grouped with hyphens like a UUID.
func isHex(v string) bool {
	for i := range len(v) {
		if !(digit|hyphen).at(v, i) && (v[i]|0x20 < 'a' || v[i]|0x20 > 'f') {
			return false
		}
	}
	return true
}

// isChecksum reports whether v is written as in a lock file or an integrity attribute, or names a hash function.
func isChecksum(v string) bool {
	algorithm, _, ok := strings.Cut(v, "-")
	return ok && strings.HasPrefix(algorithm, "sha") && digit.all(algorithm[len("sha"):]) || hasSuffixFold(v, "sha1", "sha256", "sha384", "sha512")
}

// isVersion reports whether v is a version or a range, such as v1.2.3-rc1 or ">=5.0.2 <6".
func isVersion(v string) bool {
	i := len(v) - len(strings.TrimLeft(strings.TrimPrefix(v, "npm:"), "^~<>= v"))
	for range 2 {
		end := digit.skip(v, i)
		if end == i || end-i > 4 || !dot.at(v, end) {
			return false
		}
		i = end + 1
	}
	end := digit.skip(v, i) + btoi(byteIn(v, i, "x*"))
	return end > i && end-i <= 4 && (end == len(v) || byteIn(v, end, "-+ ,/"))
}

// hasPasswordSymbols reports whether v mixes letters and symbols as people do to
// meet a password policy, and is not a template, a pattern, an address or a path.
func hasPasswordSymbols(v string) bool {
	if len(v) < 8 || len(v) > 64 || !strings.ContainsAny(v, "!@#$%^&*?+~") || !hasLetters(v, 3) || !digit.any(v) && !isMixedCase(v) {
		return false
	}
	for _, syntax := range []string{"${", "$(", "{{", "#{", "{}", "://", "@tcp(", "%s", "%d", "%v", "%q", "%(", "%2F", "%3A", "%7B", "%M", "$HOME", "%7D", "(?", ".*", "*.", "::", "/@", "!=", "==", "&&", "||", "]+", "]*", `\\`, `\d`, `\s`, `\w`, `\n`, `\x`} {
		if strings.Contains(v, syntax) {
			return false
		}
	}
	_, host, _ := strings.Cut(v, "@")
	isAddress := dot.any(host) && (dotted | colonChar | plusSlash).all(host)
	isName := byteIn(v, 0, "*&@") && !digit.any(v) || byteIn(v, 0, "@") && strings.Contains(v, "/") // a pointer, or npm's package
	return !isAddress && !isName && !byteIn(v, 0, "/^.~<[{(:") && !isVersion(v)
}

// isWordWithDigits reports whether v is like hunter2 or Summer-2024, and not like sha256 or 15minutes.
func isWordWithDigits(v string) bool {
	if len(v) < 7 || len(v) > 40 || !base64URL.all(v) || !digit.any(v) || !lower.any(v) || lower.all(v[digit.skip(v, 0):]) {
		return false
	}
	for _, technical := range []string{"sha", "md5", "utf", "base", "argon", "pbkdf", "pkcs", "x509", "aes", "rsa", "ed25519", "oauth", "0x", "uint", "float", "latin", "iso"} {
		if containsFold(v, technical) {
			return false
		}
	}
	return alnum.all(v) || upper.any(v)
}

// hasLetters reports whether v has n letters or more, and so is not a number such as 1e+10.
func hasLetters(v string, n int) bool {
	for i := 0; i < len(v) && n > 0; i++ {
		n -= btoi(letter.at(v, i))
	}
	return n == 0
}
