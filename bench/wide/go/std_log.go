package main

import (
	"log"
	"log/slog"
	"os"
	"strings"
	"sync"
)

var nullDevice = sync.OnceValue(func() *os.File {
	file, err := os.Create(os.DevNull)
	if err != nil {
		log.Fatal(err)
	}
	return file
})

func init() {
	jobs["std_log"] = func(size, seed int) int {
		return logRequests(slog.NewTextHandler(nullDevice(), nil), size, seed)
	}
	jobs["std_log_json"] = func(size, seed int) int {
		return logRequests(slog.NewJSONHandler(nullDevice(), nil), size, seed)
	}
}

func logRequests(handler slog.Handler, size, seed int) int {
	path := strings.Repeat("/item", size/5)
	logger := slog.New(handler).With("service", "shop")
	for id := range 1000 {
		logger.Info("request served", "id", id+seed, "path", path)
	}
	return len(path) + seed
}
