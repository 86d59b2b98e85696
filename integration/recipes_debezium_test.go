package integration

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// change is a Debezium change event. Row 0 has no key, and an empty op is a tombstone.
type change struct {
	row               int
	op, before, after string // the row's state, or "" for null
	position          string // the connector's own members of "source"
}

// changes is a table's history, in the parts that fare differently when they are sent again.
type changes struct {
	distinct []change
	// deleting has tombstones, and withoutID has no usable position or key. Both pass again.
	deleting, withoutID []change
}

func snapshotOfNine(position string) (rows []change) {
	for row := 1; row <= 9; row++ {
		rows = append(rows, change{row, "r", "", "new", `"snapshot":"true",` + position})
	}
	return rows
}

func postgresChanges() changes {
	at := func(txID, lsn int) string {
		return fmt.Sprintf(`"connector":"postgresql","schema":"public","txId":%d,"lsn":%d,"xmin":null`, txID, lsn)
	}
	return changes{
		distinct: append(snapshotOfNine(at(500, 1000)),
			change{1, "u", "", "paid", at(501, 1000)}, // streaming may begin at the snapshot's position
			change{1, "u", "", "new", at(501, 1100)},
			change{1, "u", "", "paid", at(502, 1050)},                                            // transactions come in the order of their commits
			change{10, "c", "", "new", at(503, 1200)}, change{11, "c", "", "new", at(503, 1200)}, // COPY
			change{2, "d", "new", "", at(504, 1300)}, // with tombstones.on.delete=false
		),
		deleting: []change{
			{20, "c", "", "new", at(505, 1400)},
			{20, "d", "new", "", at(506, 1500)}, {row: 20},
			{20, "c", "", "new", at(507, 1600)},
		},
		withoutID: []change{
			{0, "c", "", "new", at(508, 1700)}, {0, "c", "", "new", at(508, 1700)},
			{0, "t", "", "", at(509, 1800)},
			{3, "r", "", "new", `"connector":"postgresql","snapshot":"incremental","txId":null,"lsn":null`},
		},
	}
}

func mysqlChanges() changes {
	at := func(transaction, file, pos, row int) string {
		return fmt.Sprintf(`"connector":"mysql","server_id":1,"gtid":"3e11fa47-71ca-11e1-9e33-c80aa9429562:%d","file":"mysql-bin.%06d","pos":%d,"row":%d`,
			transaction, file, pos, row)
	}
	return changes{
		distinct: append(snapshotOfNine(`"connector":"mysql","server_id":0,"gtid":null,"file":"mysql-bin.000003","pos":154,"row":0`),
			// One statement, as INSERT … ON DUPLICATE KEY UPDATE, may change a row several times.
			change{1, "u", "new", "paid", at(7, 3, 400, 0)}, change{1, "u", "paid", "new", at(7, 3, 400, 1)}, change{1, "u", "new", "paid", at(7, 3, 400, 2)},
			change{1, "u", "paid", "new", at(8, 3, 700, 0)},
			change{1, "u", "new", "paid", at(9, 4, 400, 0)},
			change{2, "d", "new", "", at(10, 4, 900, 0)}, change{12, "c", "", "new", at(10, 4, 900, 0)}, // a change of primary key
		),
		deleting: []change{
			{20, "c", "", "new", at(11, 4, 1200, 0)},
			{20, "d", "new", "", at(12, 4, 1500, 0)}, {row: 20},
			{20, "c", "", "new", at(13, 4, 1800, 0)},
		},
		withoutID: []change{{0, "c", "", "new", at(14, 4, 2100, 0)}, {0, "t", "", "", at(15, 4, 2400, 0)}},
	}
}

// record is what Kafka Connect's JSON converter writes. The connector stamps each attempt anew.
func (c change) record(withSchema bool, attempt int) *kgo.Record {
	wrap := func(name, payload string) []byte {
		if withSchema {
			return fmt.Appendf(nil, `{"schema":{"type":"struct","fields":[],"optional":false,"name":"shop.orders.%s"},"payload":%s}`, name, payload)
		}
		return []byte(payload)
	}
	image := func(state string) string {
		if state == "" {
			return "null"
		}
		return fmt.Sprintf(`{"id":%d,"state":%q}`, c.row, state)
	}
	record := new(kgo.Record)
	if c.row != 0 {
		record.Key = wrap("Key", fmt.Sprintf(`{"id":%d}`, c.row))
	}
	if c.op != "" {
		record.Value = wrap("Envelope", fmt.Sprintf(
			`{"before":%s,"after":%s,"source":{"name":"shop","ts_ms":1700000000000,"db":"shop","table":"orders",%s},"transaction":null,"op":%q,"ts_ms":%d}`,
			image(c.before), image(c.after), c.position, c.op, 1_700_000_000_000+attempt))
	}
	return record
}

func testDebezium(t *testing.T, r recipe, history func() changes) {
	r.wantCommands(t, 1)
	for _, withSchema := range []bool{false, true} {
		sent := func(attempt int, changes []change) (records []*kgo.Record) {
			for _, c := range changes {
				records = append(records, c.record(withSchema, attempt))
			}
			return records
		}
		var s story
		h := history()
		s.passes(sent(1, h.distinct)...)
		s.passes(sent(1, h.deleting)...)
		s.passes(sent(1, h.withoutID)...)
		s.isDropped(sent(2, h.distinct)...)
		s.passes(sent(2, h.deleting[1:])...) // were the last insert dropped, a live row would stay deleted
		s.passes(sent(2, h.withoutID)...)
		if withSchema {
			r.wrongIDs = nil // they are spelt for events without it
		}
		s.tell(t, r.commands[0], r.wrongIDs)
	}
}
