package main

import (
	"bytes"
	"compress/gzip"
	"io"
	"log"
)

func init() { jobs["std_gunzip"] = stdGunzip }

var compressedLog bytes.Buffer

func stdGunzip(size, seed int) int {
	if compressedLog.Len() == 0 {
		compressLog(&compressedLog, size)
	}
	reader, err := gzip.NewReader(bytes.NewReader(compressedLog.Bytes()))
	if err != nil {
		log.Fatal(err)
	}
	plain, err := io.ReadAll(reader)
	if err != nil {
		log.Fatal(err)
	}
	return len(plain) + int(plain[seed%len(plain)])
}
