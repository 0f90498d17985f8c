package e2e

import (
	"slices"
	"strings"
	"testing"
)

func TestManagedEndpointsRefuseAMistypedSecret(t *testing.T) {
	t.Parallel()
	s := startCaddy(t, config{site: billingSite(startBackend(t), ""), env: []string{"UNEXPANDED=${HOOK_SECRET}", "PASTED=“" + secret + "”"}})
	id := s.manage(t, "create", "--handler", "billing", "--scheme", "github", "--secret", "$2b$12$R9h/cIPz0gi.URNNX3kh2O").ID
	for phrase, flags := range map[string][]string{
		"is a placeholder":     {"--secret", "$env:hook_secret"},
		"has quotes around it": {"--secret", "'" + secret + "'"},
		"nothing has expanded": {"--secret-env", "UNEXPANDED"},
		"typographic quotes":   {"--secret-env", "PASTED"},
	} {
		for _, command := range [][]string{{"create", "--handler", "billing", "--scheme", "github"}, {"update", id}, {"rotate", id}} {
			output, err := s.cli(slices.Concat([]string{"hookwall", "endpoints"}, command, flags, []string{"--address", s.admin})...)
			if err == nil || !strings.Contains(output, phrase) || strings.Contains(output, secret) {
				t.Errorf("%s %s: %s", command, flags, output)
			}
		}
	}
}
