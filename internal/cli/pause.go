package cli

import (
	"github.com/spf13/cobra"

	"github.com/caddyhookwall/caddy-hookwall/internal/admin"
)

func pauseCommand() *cobra.Command {
	return pausing("pause", "Holds an endpoint's deliveries in its queue, and goes on accepting them", admin.Pause)
}

func resumeCommand() *cobra.Command {
	return pausing("resume", "Ends a pause", admin.Resume)
}

func pausing(name, short string, op admin.Operation[admin.PauseRequest, admin.Paused]) *cobra.Command {
	cmd := &cobra.Command{Use: name + " <endpoint>", Short: short, Args: exactly(1)}
	return remote(cmd, func(client *admin.Client, args []string) error {
		return callAndShow(cmd, client, op, admin.PauseRequest{Endpoint: args[0]}, pausedText)
	})
}

func pausedText(p admin.Paused) string {
	if p.Paused {
		return oneLine(p.Endpoint) + " is paused: what it queues is kept until `caddy hookwall resume`, also across restarts.\n"
	}
	return oneLine(p.Endpoint) + " is delivering.\n"
}
