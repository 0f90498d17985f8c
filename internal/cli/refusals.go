package cli

import (
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/caddyhookwall/caddy-hookwall/internal/admin"
)

func refusalsCommand() *cobra.Command {
	var query admin.RefusalQuery
	cmd := &cobra.Command{Use: "refusals", Short: "Shows recent refusals, with their causes", Args: cobra.NoArgs}
	cmd.Flags().StringVar(&query.Endpoint, "endpoint", "", "Only this endpoint's")
	cmd.Flags().StringVar(&query.Code, "code", "", "Only those with this code, such as invalid_signature")
	cmd.Flags().IntVar(&query.Limit, "limit", 1000, "How many at most")
	cmd.AddCommand(retryRefusalsCommand())
	return remote(cmd, func(client *admin.Client, _ []string) error {
		return callAndShow(cmd, client, admin.ListRefusals, query, refusalsText)
	})
}

// refusalsText gives refusals that differ only in time, address and id one row, that of the latest.
func refusalsText(t admin.Refusals) string {
	if len(t.Refusals) == 0 {
		return "No recent refusals.\n"
	}
	alike := func(r admin.Refusal) admin.Refusal {
		r.At, r.Client, r.SenderID, r.Event = time.Time{}, "", "", ""
		return r
	}
	times := map[admin.Refusal]int{}
	for _, r := range t.Refusals {
		times[alike(r)]++
	}
	rows := [][]string{{"LATEST", "TIMES", "ENDPOINT", "FROM", "SENDER'S ID", "ANSWER", "CAUSE"}}
	for _, r := range t.Refusals {
		answer := strconv.Itoa(r.Status) + " " + r.Code
		if r.Observed {
			answer += " (observed)"
		}
		if n := times[alike(r)]; n > 0 {
			rows = append(rows, []string{moment(r.At), strconv.Itoa(n), r.Endpoint, r.Client, r.SenderID, answer, r.Cause})
			delete(times, alike(r))
		}
	}
	return table(rows)
}
