package main

import (
	"context"
	"fmt"
	"html"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kdedup/kdedup/integration/bench/internal/markdown"
)

// The chart has no background, so every colour must show on both white and near-black.
const textColour = "#747e89"

// barColours follow the contestants' columns in shapesHeading.
var barColours = []string{"#2f81f7", "#d9822b", "#8b949e"}

// chart draws the table that shapes prints, from the document that holds it.
type chart struct {
	From string `type:"existingfile" help:"The document (default: docs/benchmarks.md)."`
	To   string `type:"path" help:"The chart (default: the document's name, with .svg)."`
}

func (c *chart) run(ctx context.Context) error {
	if c.From == "" {
		root, err := repositoryRoot(ctx)
		if err != nil {
			return err
		}
		c.From = filepath.Join(root, "docs", "benchmarks.md")
	}
	if c.To == "" {
		c.To = strings.TrimSuffix(c.From, filepath.Ext(c.From)) + ".svg"
	}
	document, err := os.ReadFile(c.From)
	if err != nil {
		return err
	}
	svg, err := drawChart(string(document))
	if err != nil {
		return fmt.Errorf("%s: %w", c.From, err)
	}
	return os.WriteFile(c.To, []byte(svg), 0o644)
}

// drawChart lays the shapes out in two columns. Their rates are a hundredfold apart, so each has a scale of its own.
func drawChart(document string) (string, error) {
	const columnWidth, titleWidth, longestBar, barPitch, shapePitch, top = 440, 140, 220, 14, 56, 64
	heading := shapesHeading[:1+len(barColours)]
	rows := markdown.Find(document, heading[0])
	if len(rows) < 2 || len(rows[0]) < len(heading) || !slices.Equal(rows[0][:len(heading)], heading) {
		return "", fmt.Errorf("no table begins with the columns %q: paste in the one that `bench shapes` prints", heading)
	}
	rows = rows[1:]
	perColumn := (len(rows) + 1) / 2

	var svg strings.Builder
	text := func(x, y int, attributes, words string) {
		fmt.Fprintf(&svg, "<text x=\"%d\" y=\"%d\"%s>%s</text>\n", x, y, attributes, html.EscapeString(words))
	}
	bar := func(x, y, length, contestant int, label, attributes string) {
		fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%d" height="12" rx="2" fill="%s"/>`, x, y, length, barColours[contestant])
		text(x+length+6, y+10, attributes, label)
	}
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %[1]d %[2]d" width="%[1]d" height="%[2]d" role="img" font-family="sans-serif" font-size="13" fill="%s">`+"\n",
		2*columnWidth, top+perColumn*shapePitch, textColour)
	svg.WriteString("<title>Records per second by shape of workload</title>\n")
	text(8, 18, ` font-weight="bold"`, "Records per second. Longer is faster; each shape has its own scale.")
	for contestant, name := range heading[1:] {
		bar(8+contestant*titleWidth, 30, 12, contestant, name, "")
	}
	for i, row := range rows {
		rates, err := ratesIn(row)
		if err != nil {
			return "", err
		}
		x, y := i/perColumn*columnWidth+titleWidth, top+i%perColumn*shapePitch
		text(x-8, y+barPitch+10, ` text-anchor="end"`, row[0])
		for contestant, rate := range rates {
			bar(x, y+contestant*barPitch, longestBar*rate/slices.Max(rates), contestant, row[1+contestant], ` font-size="12"`)
		}
	}
	return svg.String() + "</svg>\n", nil
}

func ratesIn(row []string) (rates []int, err error) {
	if len(row) <= len(barColours) {
		return nil, fmt.Errorf("the row %q has too few cells", row[0])
	}
	for _, cell := range row[1 : 1+len(barColours)] {
		rate, err := strconv.Atoi(strings.ReplaceAll(cell, ",", ""))
		if err != nil || rate <= 0 {
			return nil, fmt.Errorf("the row %q has %q, want records/s such as 126,000", row[0], cell)
		}
		rates = append(rates, rate)
	}
	return rates, nil
}
