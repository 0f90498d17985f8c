package store

import (
	"errors"
	"fmt"
	"time"
)

// ErrDamaged means that a record has failed its checksum, or lost a part.
var ErrDamaged = errors.New("damaged")

// DescribeJob names a job in the cause of a Loss.
func DescribeJob(job *Job) string {
	if job.SenderID == "" {
		return fmt.Sprintf("delivery %s of %s", job.ID.Message, job.Queue().Key())
	}
	return fmt.Sprintf("delivery %s of %s (%q)", job.ID.Message, job.Queue().Key(), job.SenderID)
}

// MaxLosses is how many losses a store keeps.
const MaxLosses = 20

// A Loss tells the operator that a store was damaged, removed, replaced or emptied. The JSON is the API's and the storage format.
type Loss struct {
	At time.Time `json:"at"`
	// Cause says what happened and what it has cost, in whole sentences without the last full stop.
	Cause string `json:"cause"`
}
