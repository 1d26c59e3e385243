groups:
  - name: redis_cache
    rules:
      - alert: RedisCacheDown
        expr: caddy_redis_cache_redis_up == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot use Redis, so the backend takes all of its reads"

      - alert: RedisCachePurgesOwed
        expr: caddy_redis_cache_owed_purges > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} owes purges: other nodes may serve old entries, and stopping it loses them"

      - alert: RedisCacheJobsOwed
        expr: caddy_redis_cache_owed_jobs > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} holds enqueue or destroy_on actions that have not reached Redis"

      - alert: RedisCacheJobsDropped
        expr: increase(caddy_redis_cache_dropped_jobs_total[15m]) > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} gave up enqueue or destroy_on actions: its log has each, under 'dropped a job'"

      - alert: RedisCacheErrors
        expr: rate(caddy_redis_cache_redis_errors_total[5m]) > 0.1 and caddy_redis_cache_redis_up == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Round trips from {{ $labels.instance }} to Redis keep failing: compare its latency with the timeout"

      # verify and events create a series at its first increment, which increase() alone does not see.
      - alert: RedisCacheMissedPurge
        expr: sum by (route) (increase(caddy_redis_cache_verify_total{result="different"}[15m]) > 0 or caddy_redis_cache_verify_total{result="different"} unless caddy_redis_cache_verify_total offset 15m) > 0
        labels:
          severity: warning
        annotations:
          summary: "Hits on {{ $labels.route }} differed from the backend: a purge_on rule is missing, and the log has the key"

      - alert: RedisCacheEventsLost
        expr: sum by (source, result) (increase(caddy_redis_cache_events_total{result=~"malformed|gap"}[15m]) > 0 or caddy_redis_cache_events_total{result=~"malformed|gap"} unless caddy_redis_cache_events_total offset 15m) > 0
        labels:
          severity: warning
        annotations:
          summary: "Events of {{ $labels.source }} were not applied one by one: {{ $labels.result }}"

      - alert: RedisCacheEventsLate
        expr: max by (source) (caddy_redis_cache_event_lag_seconds) > 30
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Purges from {{ $labels.source }} run more than 30 s behind their events"

      - alert: RedisCacheServingStale
        expr: sum by (route) (rate(caddy_redis_cache_requests_total{result="stale"}[5m])) / sum by (route) (rate(caddy_redis_cache_requests_total[5m])) > 0.5 and sum by (route) (rate(caddy_redis_cache_requests_total[5m])) > 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Most answers on {{ $labels.route }} are past their TTL: its backend may be failing"

      - alert: RedisCacheRedisFull
        expr: max(caddy_redis_cache_redis_full) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Redis has no room for the cache: hits go on, but nothing new is stored"

      - alert: RedisCacheEvictingVariants
        expr: sum(rate(caddy_redis_cache_evicted_variants_total[15m])) > 1
        for: 30m
        labels:
          severity: info
        annotations:
          summary: "Keys are at max_variants: raise it, ignore a query name, or put more params in the key"

  - name: redis_cache_postgres
    rules:
      - alert: RedisCacheFeedDown
        expr: caddy_redis_cache_feed_up == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} has no fresh Postgres feed, so routes with table rules bypass: status says why"

      - alert: RedisCacheFeedLagging
        expr: caddy_redis_cache_feed_lag_seconds > 1.5 and caddy_redis_cache_feed_up == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The Postgres feed of {{ $labels.instance }} is close to max_lag, past which it is down"

      - alert: RedisCacheFeedGaps
        expr: sum(increase(caddy_redis_cache_feed_gaps_total[15m])) > 3
        labels:
          severity: warning
        annotations:
          summary: "The Postgres feed keeps starting over, and each time purges all routes with table rules"

      - alert: RedisCacheTableUnpublished
        expr: max(caddy_redis_cache_feed_unpublished_tables) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "A rule names a table that is not published, so its route bypasses: postgres check prints the cure"

      - alert: RedisCacheBarriersLate
        expr: sum(rate(caddy_redis_cache_feed_barriers_total{result="late"}[5m])) / sum(rate(caddy_redis_cache_feed_barriers_total[5m])) > 0.01
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Writes wait for max_lag in vain, and then purge all routes with table rules"

      - alert: RedisCacheBarriersSlow
        expr: histogram_quantile(0.5, sum by (le) (rate(caddy_redis_cache_feed_barrier_duration_seconds_bucket[5m]))) > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The median write waits more than 50 ms for the Postgres feed: look for large transactions or a slow disk"
