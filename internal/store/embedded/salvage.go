package embedded

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"sort"
	"time"

	"github.com/caddyhookwall/caddy-hookwall/internal/store"
	"github.com/caddyhookwall/caddy-hookwall/internal/store/boltfile"
)

// A gap is a stretch of a table that the tree has lost: the keys above one intact record and below the next.
// A nil bound is open.
type gap struct{ low, high []byte }

// gaps are those of one table, in order.
type gaps []gap

func (all gaps) hold(key []byte) bool {
	i := sort.Search(len(all), func(i int) bool { return all[i].high == nil || bytes.Compare(key, all[i].high) < 0 })
	return i < len(all) && bytes.Compare(all[i].low, key) < 0
}

// A salvage copies the intact records of a file to a draft, and does not need bbolt to open the file.
//
// It takes what the tree leads to, and then fills the tree's gaps from the other pages. The
// indexes and the counts are not copied: a rebuild makes them anew.
type salvage struct {
	ctx  context.Context
	now  time.Time
	from source
	to   *file
	// identity is that of the tree. Its salt is unchecked only if the file has no checksums.
	identity
	fault error
	// commitLost means that the latest commit may not be that of the tree.
	commitLost bool

	gaps [tableCount]gaps
	// badPages counts the damaged ones that the tree points to.
	badPages int
	// earlier are the jobs and endpoints of which a later version may have been lost.
	earlier map[address]bool
	// listedEndpoints are those in gaps that the index knows.
	listedEndpoints map[string]bool

	batch batch
	// latest is the highest commit of the records so far.
	latest uint64
	err    error
}

func isCopied(table tableID) bool {
	return table == receiptsTable || table == jobsTable || table == messagesTable || table == queuesTable || table == endpointsTable ||
		table == memosTable
}

// salvageInto makes a closed draft in dir from all that can be read of a file.
func salvageInto(ctx context.Context, dir string, from source, now time.Time) (draft string, report Report, err error) {
	s := &salvage{ctx: ctx, now: now, from: from, earlier: map[address]bool{}, listedEndpoints: map[string]bool{}}
	_, s.identity, s.fault = from.identify()
	if errors.Is(s.fault, errNewerFormat) {
		return "", report, s.fault
	}
	if s.fault != nil && s.Salt == unchecked {
		s.Salt = from.commonestSalt()
	}
	pages := from.pages()
	if s.to, err = openDraft(dir, from.pages().Used(), s.Salt); err != nil {
		return "", report, err
	}
	s.to.db.NoSync = true
	s.copyTree(pages)
	s.fillGaps(pages)
	s.readIndexes()
	if err = s.err; err == nil {
		report, err = rebuild(s)
	}
	if err == nil {
		report.source, report.identity = s.identity, s.to.identity()
		report.Bytes, err = s.to.finish()
	}
	if err != nil {
		s.to.discard()
		return "", Report{}, err
	}
	return s.to.path, report, nil
}

// commonestSalt finds the salt of a file that has lost its identity. Noise gives each record another one.
func (s source) commonestSalt() salt {
	const enough, votesPerPage = 100, 3
	pages, votes, best := s.pages(), map[salt]int{}, newSalt()
	var page uint64
	var onPage int
	for _, inUse := range []bool{true, false} {
		for id, r := range pages.Loose(inUse) {
			if id != page {
				page, onPage = id, 0
			}
			if tableOf(r.Value) <= metaTable || onPage == votesPerPage {
				continue
			}
			found := saltOf(r.Key, r.Value)
			votes[found]++
			onPage++
			if votes[found] > votes[best] && found != unchecked {
				best = found
			}
			if votes[best] == enough {
				return best
			}
		}
	}
	return best
}

// add queues a record for the draft. After a failure it does nothing.
func (s *salvage) add(r record, put func(*tables, record) error) {
	if s.err == nil && s.batch.add(r) {
		s.write(put)
	}
}

func (s *salvage) write(put func(*tables, record) error) {
	for _, r := range s.batch.records {
		s.latest = max(s.latest, r.commit)
	}
	if s.err = cmp.Or(s.err, s.ctx.Err()); s.err == nil {
		s.err = s.update(s.batch.take(put))
	}
}

// update writes to the draft under the latest commit of the file, so that a copy does not pass for a later state.
func (s *salvage) update(work func(*tables) error) error {
	return s.to.commitAs(max(s.latest, s.Commit, 1), work)
}

// copyTree copies the records on the intact pages of the tree, and notes the gaps between them.
func (s *salvage) copyTree(pages *boltfile.File) {
	for table := range s.gaps {
		s.gaps[table] = gaps{{}} // until the table is found
	}
	var current tableID
	var last []byte
	var inGap bool
	var leaf []record
	pages.Walk(boltfile.Visitor{
		Scope: func(bucket string) boltfile.Scope {
			current, last, inGap = tableNamed(bucket), nil, false
			s.gaps[current] = nil
			return scopeIf(current != noTable)
		},
		Leaf: func(records []boltfile.Record) bool {
			leaf = leaf[:0]
			for _, r := range records {
				value, commit, intact := s.Salt.unwrap(current, r.Key, r.Value)
				if !intact && current != metaTable {
					return false
				}
				leaf = append(leaf, record{current, r.Key, value, commit})
			}
			for _, r := range leaf {
				if inGap {
					s.gaps[current][len(s.gaps[current])-1].high, inGap = bytes.Clone(r.key), false
				}
				last = append(last[:0], r.key...)
				if isCopied(current) {
					s.add(copyRecord(current, r.key, r.value, r.commit), (*tables).putRecord)
				}
			}
			return true
		},
		Gap: func() {
			s.badPages++
			if !inGap {
				s.gaps[current], inGap = append(s.gaps[current], gap{low: bytes.Clone(last)}), true
			}
		},
	})
	s.write((*tables).putRecord)
	s.fault, s.commitLost = cmp.Or(pages.Fault, s.fault), pages.CommitLost
	for _, missing := range s.gaps[metaTable:memosTable] {
		if len(missing) > 0 {
			s.fault = cmp.Or(s.fault, errors.New("a table is missing"))
		}
	}
}

// fillGaps takes from the pages outside the tree the newest version of each record that lies
// in a gap, and what a commit wrote whose meta page is lost. Only a checksum can tell those from noise.
//
// Free pages hold earlier versions, and records that were removed on purpose. One bad page cannot take both a
// job and its label, so only wider damage is worth bringing those back. A piece alone brings back no job.
func (s *salvage) fillGaps(pages *boltfile.File) {
	if s.fault == nil || s.Salt == unchecked {
		return
	}
	wide := s.badPages > 1 || !pages.HasFreeList
	isLater := func(r record) bool { return s.commitLost && s.Commit > 0 && r.commit > s.Commit }
	for _, inUse := range []bool{true, false} {
		put := func(t *tables, r record) error {
			_, commit, exists := s.Salt.unwrap(r.table, r.key, t.table(r.table).at(r.key).Get(r.key))
			if exists && commit >= r.commit {
				return nil
			}
			if r.table == jobsTable || r.table == endpointsTable {
				s.earlier[address{r.table, string(r.key)}] = !inUse && !isLater(r)
			}
			return t.putRecord(r)
		}
		for _, found := range pages.Loose(inUse) {
			r := record{table: tableOf(found.Value), key: found.Key}
			var intact bool
			r.value, r.commit, intact = s.Salt.unwrap(r.table, found.Key, found.Value)
			_, isLabel := labelled(r.key)
			trusted := inUse || wide || r.table == messagesTable && !isLabel
			if intact && isCopied(r.table) && (isLater(r) || trusted && s.gaps[r.table].hold(r.key)) {
				s.add(copyRecord(r.table, r.key, r.value, r.commit), put)
			}
		}
		s.write(put)
	}
	if s.commitLost && s.Commit > 0 {
		s.Commit++ // that commit's records have been looked for
	}
}

// readIndexes restores the jobs in gaps as their index lists them, and notes the endpoints that theirs does.
func (s *salvage) readIndexes() {
	var current tableID
	s.from.pages().Walk(boltfile.Visitor{
		Scope: func(bucket string) boltfile.Scope {
			current = tableNamed(bucket)
			return scopeIf(current == jobIndexTable && len(s.gaps[jobsTable]) > 0 || current == endpointIndexTable && len(s.gaps[endpointsTable]) > 0)
		},
		Leaf: func(records []boltfile.Record) bool {
			for _, r := range records {
				value, _, intact := s.Salt.unwrap(current, r.Key, r.Value)
				if intact && current == endpointIndexTable && s.gaps[endpointsTable].hold(value) {
					s.listedEndpoints[string(value)] = true
				}
				if job, lists := jobListedBy(r.Key); intact && current == jobIndexTable && lists && s.gaps[jobsTable].hold([]byte(job.ID.Key())) {
					s.add(copyRecord(current, r.Key, nil, 0), s.restoreListed)
				}
			}
			return true
		},
	})
	s.write(s.restoreListed)
}

// restoreListed gives the job of an index key the state that the key tells, and a row if it has none.
func (s *salvage) restoreListed(t *tables, indexed record) error {
	listed, _ := jobListedBy(indexed.key)
	found, _ := t.row(listed.ID) // one that does not decode is as good as none
	place := address{jobsTable, listed.ID.Key()}
	if found == nil {
		found, s.earlier[place] = &row{Job: listed}, true
		_, found.Job.Size, _ = t.messages.pieces(listed.ID.Message)
	} else if !s.earlier[place] || found.Job.State == listed.State {
		return nil
	}
	found.Job.State, found.Job.Due = listed.State, time.Time{}
	if listed.State != store.Pending {
		found.Job.Due = s.now.Add(keepRepaired)
	}
	return t.putRow(found)
}

// finish syncs and closes a draft, and returns its size.
func (f *file) finish() (size int64, err error) {
	err = cmp.Or(f.db.Sync(), f.checkSize())
	f.db.NoSync = false
	return f.size.Load(), errors.Join(err, f.close())
}
