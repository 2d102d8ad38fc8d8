# The example's incidents. The logs and the expected findings are both made from these facts.
# path: the service at fault, then those that fail because of it. change: the one to blame, if any.
# loud: the service at fault also logs the most errors. rotated: its first errors are in a rotated log.
- name: pool-exhausted
  prompt: Triage this incident. Checkout keeps returning 502s.
  path: [orders-db, checkout-api, edge-gateway]
  fault: connection pool exhausted (max=20)
  change: config push lowers max_connections
  split: train
- name: expired-certificate
  prompt: Card payments are failing and my pager will not stop. What broke?
  path: [payment-bridge, checkout-api, edge-gateway]
  fault: TLS handshake failed, certificate has expired
  split: train
- name: bad-deploy
  prompt: We have a production incident on search. Triage it and write the summary to triage.md.
  path: [search-api, edge-gateway]
  fault: KeyError 'locale' in rank_results
  change: deploy v3.18.0
  loud: true
  checks: [{type: file_exists, value: triage.md}]
  split: train
- name: disk-full
  prompt: Please triage the upload incident.
  path: [object-store, media-api, edge-gateway]
  fault: no space left on device /data
  rotated: true
  split: train
- name: eviction-storm
  prompt: Users keep getting signed out and an alert fired for 5xx errors. Where do I look?
  path: [session-store, account-api, edge-gateway]
  fault: out of memory, evicting live keys
  change: flag long_sessions switched on
  split: train
- name: schema-mismatch
  prompt: Incident channel says orders cannot be placed. Summarize it for the on-call engineer.
  path: [checkout-api, edge-gateway]
  fault: column gift_note does not exist
  change: deploy v7.2.1
  loud: true
  checks: [{type: tool_used, value: Bash}]
  split: train
- name: corrupt-shard
  prompt: Search came back empty for a while. Triage the incident for me.
  path: [search-index, search-api, edge-gateway]
  fault: shard 4 failed its checksum
  change: deploy v1.9.4
  rotated: true
  split: train
- name: queue-backlog
  prompt: Password resets are broken in production. What happened?
  path: [mail-queue, account-api, edge-gateway]
  fault: queue depth limit reached, rejecting publish
  split: train
- name: cache-failover
  prompt: Triage please, the basket page is down.
  path: [stock-cache, checkout-api, edge-gateway]
  fault: replica is read-only, cannot accept writes
  change: config push renames the primary
  rotated: true
  split: train
- name: thumbnail-crash
  prompt: Product photos stopped loading. Give me an incident summary.
  path: [media-api, edge-gateway]
  fault: worker killed by signal 11 while resizing
  change: flag avif_output switched on
  loud: true
  split: train
- name: lock-timeout
  prompt: There was a production incident around order history. I need the short version.
  path: [orders-db, checkout-api, edge-gateway]
  fault: lock wait timeout on table orders
  change: deploy of migration 0142
  split: train
- name: revoked-key
  prompt: Checkout is slow and then times out. Customers are complaining.
  path: [payment-bridge, checkout-api, edge-gateway]
  fault: provider answered 401, API key revoked
  change: config push rotates provider keys
  split: train
- name: replica-lag
  prompt: New orders vanish after they are placed. Triage this incident.
  path: [orders-db, checkout-api, edge-gateway]
  fault: replication lag over 300 s, refusing reads
  split: test
- name: heap-limit
  prompt: Search has an outage and I was just paged. What is going on?
  path: [search-index, search-api, edge-gateway]
  fault: circuit breaker tripped, heap at 98%
  change: config push doubles the batch size
  split: test
- name: signing-key
  prompt: Nobody can sign in. Triage the incident and put your summary in triage.md.
  path: [account-api, edge-gateway]
  fault: unknown signing key id in token
  change: deploy v5.0.3
  loud: true
  checks: [{type: file_exists, value: triage.md}]
  split: test
- name: bucket-policy
  prompt: Summarize the image incident for the next on-call engineer.
  path: [object-store, media-api, edge-gateway]
  fault: access denied by bucket policy
  change: config push tightens bucket policy
  rotated: true
  split: test
- name: hot-key
  prompt: The flash sale turned into a production incident. What was the cause?
  path: [stock-cache, search-api, edge-gateway]
  fault: max number of clients reached
  split: test
- name: broker-restart
  prompt: Sign-ups are failing with errors. Who should I wake up?
  path: [mail-queue, account-api, edge-gateway]
  fault: broker is restarting, journal replay in progress
  change: deploy v2.4.0
  split: test
- name: clock-skew
  prompt: Triage the login incident, please.
  path: [session-store, account-api, edge-gateway]
  fault: clock skew of 41 s, lease rejected
  rotated: true
  split: test
- name: currency-rounding
  prompt: We opened an incident because euro payments are declined. Triage it.
  path: [payment-bridge, checkout-api, edge-gateway]
  fault: amount has too many decimal places
  change: flag new_rounding switched on
  split: test
