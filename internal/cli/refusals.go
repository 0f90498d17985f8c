package cli

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/caddyhookwall/caddy-hookwall/internal/admin"
)

func refusalsCommand() *cobra.Command {
	var query admin.RefusalQuery
	cmd := &cobra.Command{Use: "refusals", Short: "Shows the latest refusals, with their causes", Args: cobra.NoArgs}
	cmd.Flags().StringVar(&query.Endpoint, "endpoint", "", "Only this endpoint's")
	cmd.Flags().StringVar(&query.Code, "code", "", "Only those with this code, such as invalid_signature")
	cmd.Flags().IntVar(&query.Limit, "limit", 1000, "How many at most")
	cmd.AddCommand(retryRefusalsCommand())
	return remote(cmd, func(client *admin.Client, _ []string) error {
		return callAndShow(cmd, client, admin.ListRefusals, query, refusalsText)
	})
}

// refusalsText gives refusals that differ only in time, address and id one row, that of the latest.
// If the day had more than those, its totals follow.
func refusalsText(t admin.Refusals) (text string) {
	if t.Incomplete != "" {
		text = "Refusals may be missing: " + printable(t.Incomplete) + "\n"
	}
	if len(t.Refusals) == 0 {
		return text + "No recent refusals.\n"
	}
	alike := func(r admin.Refusal) admin.Refusal {
		return admin.Refusal{Endpoint: r.Endpoint, Status: r.Status, Code: r.Code, Cause: r.Cause, Observed: r.Observed}
	}
	times, shown := map[admin.Refusal]int64{}, int64(0)
	for _, r := range t.Refusals {
		times[alike(r)] += max(1, r.Unlisted)
		shown += max(1, r.Unlisted)
	}
	rows := [][]string{{"LATEST", "TIMES", "ENDPOINT", "FROM", "SENDER'S ID", "ANSWER", "CAUSE"}}
	for _, r := range t.Refusals {
		answer := strconv.Itoa(r.Status) + " " + r.Code
		if r.Observed {
			answer += " (observed)"
		}
		if r.Unverified && r.SenderID != "" {
			r.SenderID += " (unverified)"
		}
		if n := times[alike(r)]; n > 0 {
			rows = append(rows, []string{moment(r.At), strconv.FormatInt(n, 10), r.Endpoint, r.Client, r.SenderID, answer, r.Cause})
			delete(times, alike(r))
		}
	}
	totals, all := [][]string{{"LATEST", "TIMES", "ENDPOINT", "CODE"}}, int64(0)
	for _, total := range t.Totals {
		totals, all = append(totals, []string{moment(total.Latest), strconv.FormatInt(total.Count, 10), total.Endpoint, total.Code}), all+total.Count
	}
	if all <= shown {
		return text + table(rows)
	}
	return text + table(rows) + "\nThose are only the latest. --endpoint and --code show the others. In the last 24 hours:\n" + table(totals)
}
