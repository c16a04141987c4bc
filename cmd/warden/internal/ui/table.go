package ui

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/warden/warden/approval"
)

const (
	// maxColumn keeps one long cell from pushing every other row's text off the screen.
	maxColumn = 60
	columnGap = 2
)

// Table aligns rows under a heading. Rows can go on being added after a Flush.
type Table struct {
	rows   [][]string
	widths []int
}

// NewTable starts a table.
func NewTable(headings ...string) *Table {
	t := &Table{widths: make([]int, len(headings))}
	t.Add(headings...)
	return t
}

// Add appends a row, which must have a cell for each heading. An empty cell is shown as "-".
func (t *Table) Add(cells ...string) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = cmp.Or(approval.Escape(cell), "-")
		if width := ansi.StringWidth(row[i]); width <= maxColumn {
			t.widths[i] = max(t.widths[i], width)
		}
	}
	t.rows = append(t.rows, row)
}

// Flush prints the rows that were added since the last Flush.
func (t *Table) Flush() error {
	out := bufio.NewWriter(os.Stdout)
	for _, row := range t.rows {
		last := len(row) - 1
		for i, cell := range row[:last] {
			padding := max(t.widths[i]-ansi.StringWidth(cell), 0) + columnGap
			fmt.Fprint(out, cell, strings.Repeat(" ", padding))
		}
		fmt.Fprintln(out, row[last])
	}
	t.rows = nil
	return out.Flush()
}
