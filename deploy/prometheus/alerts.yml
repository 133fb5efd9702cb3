groups:
  - name: cytoloop
    rules:
      - alert: CytoloopDaemonDown
        expr: up{job="cytoloop"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.rig }}: the daemon does not answer"

      # Three of the run's own intervals, but at least a minute; an hour while that is unknown.
      - alert: CytoloopFramesStopped
        expr: |
          time() - cytoloop_last_frame_timestamp_seconds
            > (clamp_min(3 * (cytoloop_frame_interval_seconds > 0), 60) or 3600 * cytoloop_run_active)
          and cytoloop_streams > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.rig }}: no frame for {{ $value | humanizeDuration }}, in an open run"

      - alert: CytoloopFollowedCellLost
        expr: |
          max by (rig) (
            cytoloop_labelled_cells{state="lost"} or cytoloop_follower_state{state="lost"}
          ) > 0
        for: 20s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.rig }}: a followed cell is lost"

      # In a time-lapse one doubtful frame lasts minutes, so it is given longer.
      - alert: CytoloopFollowedCellUncertain
        expr: |
          max by (rig) (
            min_over_time(cytoloop_labelled_cells{state="uncertain"}[2m]) > 0
            and on (rig) cytoloop_frame_interval_seconds < 30
            or min_over_time(cytoloop_labelled_cells{state="uncertain"}[20m]) > 0
          )
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.rig }}: a followed cell stays uncertain"

      - alert: CytoloopFollowedCellDied
        expr: cytoloop_labelled_cells_dead > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.rig }}: a followed cell has died"

      # A moving stage is the follower's own doing, and another field has its own rule.
      - alert: CytoloopFramesFlawed
        expr: |
          cytoloop_flawed_streams{flaw!~"moving|different_field"} > 0
          and on (rig) cytoloop_flawed_frames_in_a_row >= 3
        for: 20s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.rig }}: the frames stay {{ $labels.flaw }}"

      - alert: CytoloopFieldChanged
        expr: cytoloop_flawed_streams{flaw="different_field"} > 0
        for: 20s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.rig }}: the frames show a different field"

      - alert: CytoloopFollowerPaused
        expr: |
          max by (rig) (
            min_over_time(cytoloop_followers{state="paused"}[2m]) > 0
            and on (rig) cytoloop_frame_interval_seconds < 30
            or min_over_time(cytoloop_followers{state="paused"}[20m]) > 0
          )
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.rig }}: a stage follower stays paused"

      # A follower exits when it is unsafe to go on, and a hook tells the daemon. One that was
      # never started is no fault.
      - alert: CytoloopFollowerStopped
        expr: |
          max by (rig) (
            up{job="cytoloop-follower"} == 0
            and max_over_time(up{job="cytoloop-follower"}[30m]) == 1
            or cytoloop_followers{state=~"stopped|silent"}
              > min_over_time(cytoloop_followers{state=~"stopped|silent"}[30m])
          )
          and on (rig) cytoloop_run_active == 1
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.rig }}: the stage follower has stopped, in an open run"

      # A live feed sheds frames when tracking is too slow; other sources make them wait.
      - alert: CytoloopFallingBehind
        expr: |
          rate(cytoloop_frames_skipped_total[15m]) > 0.25 * rate(cytoloop_frames_total[15m])
          or rate(cytoloop_frame_latency_seconds_sum[15m]) / rate(cytoloop_frames_total[15m])
            > 2 * (cytoloop_frame_interval_seconds > 0)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.rig }}: frames come faster than they are tracked"

      - alert: CytoloopDiskNearlyFull
        expr: |
          cytoloop_storage_free_bytes
          and (
            cytoloop_storage_free_bytes < 2e9
            or predict_linear(cytoloop_storage_free_bytes[2h], 12 * 3600) < 0
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.rig }}: the disk is filling up, with {{ $value | humanize }}B left"

      - alert: CytoloopNotRecording
        expr: cytoloop_storage_failing == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.rig }}: tracks cannot be written to disk"

      - alert: CytoloopRecordDamaged
        expr: cytoloop_record_damage_total > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.rig }}: a part of the record cannot be read"
