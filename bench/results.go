package main

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// row is what one contender did in one case: a single run, or the medians of several.
type row struct {
	caseID, role string
	// label is the role, or says what stood in for it.
	label, store string
	// digest sums up the final state.
	digest string

	latencyMS, parallel, runs                      float64
	seconds, requests, uploaded, memory, stateSize float64
}

var csvHeader = []string{
	"case", "contender", "label", "store", "state_digest",
	"latency_ms", "parallel", "runs", "seconds", "requests", "uploaded_bytes", "peak_memory_bytes", "state_bytes",
}

// columns lists the fields in the order of csvHeader.
func (r *row) columns() ([]*string, []*float64) {
	return []*string{&r.caseID, &r.role, &r.label, &r.store, &r.digest},
		[]*float64{&r.latencyMS, &r.parallel, &r.runs, &r.seconds, &r.requests, &r.uploaded, &r.memory, &r.stateSize}
}

// medians takes each number's median on its own, and the text from the first run.
func medians(runs []row) row {
	result := runs[0]
	_, numbers := result.columns()
	for column, number := range numbers {
		var values []float64
		for _, run := range runs {
			_, own := run.columns()
			values = append(values, *own[column])
		}
		slices.Sort(values)
		*number = (values[(len(values)-1)/2] + values[len(values)/2]) / 2
	}
	result.runs = float64(len(runs))
	return result
}

// results has at most one row for each case and role.
type results []row

func (rs results) index(caseID, role string) int {
	return slices.IndexFunc(rs, func(r row) bool { return r.caseID == caseID && r.role == role })
}

func (rs results) value(caseID, role string, m metric) float64 {
	if i := rs.index(caseID, role); i >= 0 {
		return m.of(rs[i])
	}
	return math.NaN()
}

// add takes new rows in place of old ones, unless contenders would then disagree on a case's final state.
func (rs *results) add(rows []row) error {
	merged := slices.Clone(*rs)
	for _, r := range rows {
		if i := merged.index(r.caseID, r.role); i >= 0 {
			merged[i] = r
		} else {
			merged = append(merged, r)
		}
	}
	for _, r := range rows {
		for _, other := range merged {
			if other.caseID == r.caseID && other.digest != r.digest {
				return fmt.Errorf("%s: %s and %s ended with different states", r.caseID, r.label, other.label)
			}
		}
	}
	*rs = merged
	return nil
}

func writeCSV(path string, known results) error {
	records := [][]string{csvHeader}
	for _, r := range known {
		var record []string
		texts, numbers := r.columns()
		for _, text := range texts {
			record = append(record, *text)
		}
		for _, number := range numbers {
			text := ""
			if !math.IsNaN(*number) {
				text = strconv.FormatFloat(math.Round(*number*1000)/1000, 'f', -1, 64)
			}
			record = append(record, text)
		}
		records = append(records, record)
	}
	var buffer bytes.Buffer
	if err := csv.NewWriter(&buffer).WriteAll(records); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, buffer.Bytes(), 0o644)
}

func readCSV(path string) (results, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	// A spreadsheet may have added a byte order mark.
	records, err := csv.NewReader(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff")))).ReadAll()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(records) == 0 || !slices.Equal(records[0], csvHeader) {
		return nil, fmt.Errorf("%s does not start with the benchmark's columns, %v", path, csvHeader)
	}
	known := make(results, len(records)-1)
	for i, record := range records[1:] {
		texts, numbers := known[i].columns()
		for column, text := range texts {
			*text = record[column]
		}
		for column, number := range numbers {
			*number = math.NaN()
			if text := record[len(texts)+column]; text != "" {
				if *number, err = strconv.ParseFloat(text, 64); err != nil {
					return nil, fmt.Errorf("%s, line %d: %w", path, i+2, err)
				}
			}
		}
	}
	return known, nil
}
