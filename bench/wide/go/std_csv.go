package main

import (
	"bytes"
	"encoding/csv"
	"io"
	"log"
	"strconv"
)

func init() { jobs["std_csv"] = stdCsv }

func stdCsv(size, seed int) int {
	r := random{seed}
	var table bytes.Buffer
	writer := csv.NewWriter(&table)
	notes := []string{"plain", "with, a comma", "a \"quoted\" word", "a longer note that needs no quotes"}
	for id := 0; id < size; id++ {
		writer.Write([]string{strconv.Itoa(id), strconv.Itoa(r.below(100000)), notes[r.below(4)], "Zürich"})
	}
	writer.Flush()
	reader, h := csv.NewReader(&table), 0
	for {
		record, err := reader.Read()
		if err == io.EOF {
			return h
		} else if err != nil {
			log.Fatal(err)
		}
		for _, cell := range record {
			h = mix(h, len(cell))
		}
	}
}
