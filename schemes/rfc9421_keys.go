package schemes

import "errors"

// rfc9421Algorithms gives the RFC's name for each of JOSE's algorithms that it has.
// The first that fits a key signs.
var rfc9421Algorithms = []struct{ name, inJOSE string }{
	{"hmac-sha256", "HS256"},
	{"ed25519", "EdDSA"},
	{"rsa-pss-sha512", "PS512"},
	{"rsa-v1_5-sha256", "RS256"},
	{"ecdsa-p256-sha256", "ES256"},
	{"ecdsa-p384-sha384", "ES384"},
}

// rfc9421Keys returns the key with each algorithm that fits it. A signature's
// alg can only choose among these, so it cannot turn a public key into a secret.
func rfc9421Keys(key Key) (keys []namedKey, err error) {
	secrets, pair, err := readSecretOrPair(key)
	if err != nil {
		return nil, err
	}
	fitting := jwtKeys(secrets, pair)
	for _, algorithm := range rfc9421Algorithms {
		for _, k := range fitting {
			if k.name == algorithm.inJOSE {
				keys = append(keys, namedKey{algorithm.name, k.cryptoKey})
			}
		}
	}
	if len(keys) == 0 {
		return nil, errors.New("it is not an Ed25519, ECDSA P-256, ECDSA P-384 or RSA key")
	}
	return keys, nil
}
