package cli

import (
	"cmp"
	"errors"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/caddyhookwall/caddy-hookwall/internal/admin"
)

func notifyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "notify --test", Short: "Posts a test message to each notify URL, and says how each answered", Args: exactly(0)}
	test := cmd.Flags().Bool("test", false, "Post the message")
	return remote(cmd, func(client *admin.Client, _ []string) error {
		if !*test {
			return errors.New("add --test, which posts a message to each notify URL")
		}
		tested, err := admin.TestNotify.Call(cmd.Context(), client, struct{}{})
		if err != nil {
			return err
		} else if len(tested.Receivers) == 0 {
			return errors.Join(show(cmd, tested, ""), refusal("Nothing was sent: add `notify <url>` to the global hookwall option, and reload."))
		}
		rows, failed := [][]string{{"RECEIVER", "FORMAT", "RESULT"}}, 0
		for _, r := range tested.Receivers {
			rows = append(rows, []string{strconv.Itoa(r.Receiver), r.Format, cmp.Or(r.Error, "taken, with "+strconv.Itoa(r.Status))})
			if r.Error != "" {
				failed++
			}
		}
		if err := show(cmd, tested, table(rows)); err != nil || failed == 0 {
			return err
		}
		return refusal("\n" + plural(failed, "receiver", "receivers") + " did not take it. They are numbered in the order of the configuration.")
	})
}
