package telemetry_test

import (
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/telemetry"
)

func logging() (*telemetry.Telemetry, *observer.ObservedLogs) {
	report := telemetry.New()
	core, logs := observer.New(zap.InfoLevel)
	report.SetLogger(zap.New(core))
	return report, logs
}

func TestQuietSaysAMessageOnceAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		report, logs := logging()
		for range 150 {
			report.Quiet().Warn("quiet")
			report.Log().Warn("loud")
			time.Sleep(time.Second)
		}
		quiet := logs.FilterMessage("quiet").Len()
		loud := logs.FilterMessage("loud").Len()
		if quiet != 3 || loud != 150 {
			t.Errorf("logged %d quiet lines and %d loud ones", quiet, loud)
		}
	})
}

func TestRecoverLogsAPanic(t *testing.T) {
	report, logs := logging()
	func() {
		defer report.Recover()
		panic("broken")
	}()
	if lines := logs.All(); len(lines) != 1 || lines[0].ContextMap()["cause"] != "broken" {
		t.Errorf("logged %v", lines)
	}
}
