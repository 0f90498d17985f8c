package cli

import (
	"errors"
	"reflect"

	"github.com/spf13/cobra"

	"github.com/caddyhookwall/caddy-hookwall/internal/admin"
	"github.com/caddyhookwall/caddy-hookwall/internal/endpoints"
)

func endpointsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "endpoints", Short: "Creates and changes the endpoints of hookwall_managed"}
	cmd.AddCommand(
		createEndpointCommand(), listEndpointsCommand(), updateEndpointCommand(), rotateCommand(), rekeyEndpointsCommand(),
		byID("show", "Shows an endpoint, with its URL and the last use of each slot", admin.GetEndpoint),
		byID("disable", "Makes an endpoint answer 404 until it is enabled", admin.DisableEndpoint),
		byID("enable", "Undoes disable", admin.EnableEndpoint),
		byID("delete", "Makes an endpoint answer 404 and leave the lists, until it is restored", admin.DeleteEndpoint),
		byID("restore", "Undoes delete", admin.RestoreEndpoint),
		purgeCommand(),
	)
	return cmd
}

func byID(name, short string, op admin.Operation[admin.EndpointID, endpoints.View]) *cobra.Command {
	cmd := &cobra.Command{Use: name + " <id>", Short: short, Args: oneID}
	return remote(cmd, func(client *admin.Client, args []string) error {
		return callAndShow(cmd, client, op, endpointID(args[0]), endpointText)
	})
}

func purgeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "purge <id>", Short: "Erases a deleted endpoint for good, with its deliveries and receipts", Args: oneID}
	return remote(cmd, func(client *admin.Client, args []string) error {
		return callAndShow(cmd, client, admin.PurgeEndpoint, endpointID(args[0]), func(p admin.Purged) string {
			return "Erased " + oneLine(p.ID) + ", with " + plural(p.Deliveries, "delivery", "deliveries") + ".\n"
		})
	})
}

// oneID keeps what is no id, such as a URL key, out of the server's log.
func oneID(cmd *cobra.Command, args []string) error {
	err := exactly(1)(cmd, args)
	if err == nil && endpoints.ParseID(args[0]) == "" {
		return errors.New("that is no managed endpoint's id: `caddy hookwall endpoints list` shows the ids, which start with ep_")
	}
	return err
}

func endpointID(text string) admin.EndpointID { return admin.EndpointID{ID: endpoints.ParseID(text)} }

func createEndpointCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "create --handler <name>", Short: "Creates an endpoint, and prints its id, its URL and a generated secret", Args: exactly(0),
	}
	flags := addChangeFlags(cmd)
	return remote(cmd, func(client *admin.Client, _ []string) error {
		change, err := flags.read(cmd)
		if err != nil {
			return err
		}
		return callAndShow(cmd, client, admin.CreateEndpoint, change, endpointText)
	})
}

func updateEndpointCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "update <id>", Short: "Changes an endpoint; a new secret or key has no overlap", Args: oneID}
	flags := addChangeFlags(cmd)
	cmd.Flags().StringSliceVar(&flags.change.Unset, "unset", nil,
		"Resets rate-limit, max-body, content-types, tolerance or settings; previous-secret or previous-key ends an overlap")
	return remote(cmd, func(client *admin.Client, args []string) error {
		change, err := flags.read(cmd)
		if err != nil {
			return err
		} else if reflect.ValueOf(change).IsZero() {
			return errors.New("no flag says what to change: --help lists them")
		}
		return callAndShow(cmd, client, admin.UpdateEndpoint, admin.UpdateRequest{EndpointID: endpointID(args[0]), Change: change}, endpointText)
	})
}

func rotateCommand() *cobra.Command {
	var rotation endpoints.Rotation
	var urlKey bool
	cmd := &cobra.Command{
		Use: "rotate <id>", Short: "Replaces the secret or the URL key, and accepts the old one for a while", Args: oneID,
	}
	flags := addCredentialFlags(cmd)
	cmd.Flags().BoolVar(&urlKey, "url-key", false, "Rotate the URL key, and not the secret")
	cmd.Flags().Var(optional(&rotation.Overlap, "duration", parseSeconds), "overlap", "How long the old one still works; 0 ends it now; default 24h")
	return remote(cmd, func(client *admin.Client, args []string) (err error) {
		if rotation.NewKeys, rotation.Key, err = flags.read(cmd); err != nil {
			return err
		}
		if urlKey {
			rotation.What = "key"
		}
		return callAndShow(cmd, client, admin.RotateEndpoint, admin.RotateRequest{EndpointID: endpointID(args[0]), Rotation: rotation}, endpointText)
	})
}

func listEndpointsCommand() *cobra.Command {
	var query admin.EndpointsQuery
	cmd := &cobra.Command{Use: "list", Short: "Lists endpoints, oldest first, without their URLs", Args: exactly(0)}
	flags := cmd.Flags()
	flags.Var(optional(&query.Owner, "string", asText), "owner", "Only this owner's")
	flags.StringVar(&query.Handler, "handler", "", "Only this handler's")
	flags.StringVar(&query.State, "state", "", "Only those that are enabled, disabled or deleted; default: all but the deleted")
	flags.IntVar(&query.Limit, "limit", 100, "How many on a page, up to 1000")
	flags.StringVar(&query.After, "after", "", "The last id of the page before")
	return remote(cmd, func(client *admin.Client, _ []string) error {
		return callAndShow(cmd, client, admin.ListEndpoints, query, endpointsText)
	})
}
