package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/caddyhookwall/caddy-hookwall/internal/admin"
)

func acknowledgeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "acknowledge", Short: "Prints the store's losses, and clears them from the status", Args: exactly(0)}
	return remote(cmd, func(client *admin.Client, _ []string) error {
		return callAndShow(cmd, client, admin.Acknowledge, admin.AcknowledgeRequest{}, acknowledgedText)
	})
}

func acknowledgedText(a admin.Acknowledged) string {
	if len(a.Losses) == 0 {
		return "The store has no loss to acknowledge.\n"
	}
	var text strings.Builder
	text.WriteString("Acknowledged " + plural(len(a.Losses), "loss", "losses") + ":\n")
	for _, loss := range a.Losses {
		text.WriteString("- " + moment(loss.At) + ": " + oneLine(loss.Cause) + "\n")
	}
	return text.String()
}
