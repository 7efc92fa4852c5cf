package main

import (
	"compress/gzip"
	"fmt"
	"io"
	"log"
)

func init() { jobs["std_gzip"] = stdGzip }

type compressedCounter struct{ size int }

func (c *compressedCounter) Write(bytes []byte) (int, error) {
	c.size += len(bytes)
	return len(bytes), nil
}

var gzipLines [][]byte

// compressLog writes a log of count lines, and returns its size before compression.
func compressLog(sink io.Writer, count int) int {
	for r := (random{1}); len(gzipLines) < count; {
		line := fmt.Appendf(nil, "10.0.0.%d GET /items/%d 200 %d\n", r.below(256), r.below(5000), r.below(90000))
		gzipLines = append(gzipLines, line)
	}
	writer, total := gzip.NewWriter(sink), 0
	for _, line := range gzipLines {
		writer.Write(line)
		total += len(line)
	}
	if err := writer.Close(); err != nil {
		log.Fatal(err)
	}
	return total
}

func stdGzip(size, _ int) int {
	var sink compressedCounter
	total := compressLog(&sink, size)
	if sink.size < total/2 {
		return total + 1
	}
	return total
}
