# promtool test rules alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a restart is forgiven, an absence is not
    interval: 1m
    input_series:
      - {series: 'up{job="cytoloop", rig="a"}', values: 1 0 1 1 0 0 0}
    alert_rule_test:
      - {alertname: CytoloopDaemonDown, eval_time: 1m}
      - alertname: CytoloopDaemonDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: cytoloop, rig: a, severity: critical}
            exp_annotations: {summary: "a: the daemon does not answer"}

  - name: silence is judged by the run's own interval
    interval: 1m
    input_series:
      - {series: 'cytoloop_last_frame_timestamp_seconds{rig="video"}', values: 60x70}
      - {series: 'cytoloop_frame_interval_seconds{rig="video"}', values: 0.01x70}
      - {series: 'cytoloop_run_active{rig="video"}', values: 1x4 0x65}
      - {series: 'cytoloop_streams{rig="video"}', values: 1x4 0x65}
      - {series: 'cytoloop_last_frame_timestamp_seconds{rig="overnight"}', values: 60x70}
      - {series: 'cytoloop_frame_interval_seconds{rig="overnight"}', values: 300x70}
      - {series: 'cytoloop_run_active{rig="overnight"}', values: 1x20 0x49}
      - {series: 'cytoloop_streams{rig="overnight"}', values: 24x20 0x49}
      - {series: 'cytoloop_last_frame_timestamp_seconds{rig="one-frame"}', values: 60x70}
      - {series: 'cytoloop_frame_interval_seconds{rig="one-frame"}', values: 0x70}
      - {series: 'cytoloop_run_active{rig="one-frame"}', values: 1x70}
      - {series: 'cytoloop_streams{rig="one-frame"}', values: 1x70}
      - {series: 'cytoloop_last_frame_timestamp_seconds{rig="not-begun"}', values: 0x70}
      - {series: 'cytoloop_frame_interval_seconds{rig="not-begun"}', values: 0x70}
      - {series: 'cytoloop_run_active{rig="not-begun"}', values: 1x70}
      - {series: 'cytoloop_streams{rig="not-begun"}', values: 0x70}
    alert_rule_test:
      - alertname: CytoloopFramesStopped
        eval_time: 3m
        exp_alerts:
          - exp_labels: {rig: video, severity: critical}
            exp_annotations: {summary: "video: no frame for 2m 0s, in an open run"}
      - {alertname: CytoloopFramesStopped, eval_time: 15m}
      - alertname: CytoloopFramesStopped
        eval_time: 17m
        exp_alerts:
          - exp_labels: {rig: overnight, severity: critical}
            exp_annotations: {summary: "overnight: no frame for 16m 0s, in an open run"}
      - alertname: CytoloopFramesStopped
        eval_time: 62m
        exp_alerts:
          - exp_labels: {rig: one-frame, severity: critical}
            exp_annotations: {summary: "one-frame: no frame for 1h 1m 0s, in an open run"}

  - name: only a followed cell that stays lost counts
    interval: 1m
    input_series:
      - {series: 'cytoloop_cells{rig="a", state="lost"}', values: 5x9}
      - {series: 'cytoloop_labelled_cells{rig="a", state="lost"}', values: 0 1 0 0 1 1 0 0 0 0}
      - {series: 'cytoloop_follower_state{rig="b", job="f", state="lost"}', values: 0x6 1 1 1}
    alert_rule_test:
      - {alertname: CytoloopFollowedCellLost, eval_time: 1m}
      - alertname: CytoloopFollowedCellLost
        eval_time: 5m
        exp_alerts:
          - exp_labels: {rig: a, severity: critical}
            exp_annotations: {summary: "a: a followed cell is lost"}
      - alertname: CytoloopFollowedCellLost
        eval_time: 9m
        exp_alerts:
          - exp_labels: {rig: b, severity: critical}
            exp_annotations: {summary: "b: a followed cell is lost"}

  - name: doubt and a pause count once they outlast a few frames
    interval: 1m
    input_series:
      - {series: 'cytoloop_frame_interval_seconds{rig="video"}', values: 0.02x40}
      - {series: 'cytoloop_labelled_cells{rig="video", state="uncertain"}', values: 0 1 0 1x3 0x33}
      - {series: 'cytoloop_followers{rig="video", state="paused"}', values: 0 1 0 1x3 0x33}
      - {series: 'cytoloop_frame_interval_seconds{rig="overnight"}', values: 300x40}
      - {series: 'cytoloop_labelled_cells{rig="overnight", state="uncertain"}', values: 0 1x39}
      - {series: 'cytoloop_followers{rig="overnight", state="paused"}', values: 0 1x39}
    alert_rule_test:
      - {alertname: CytoloopFollowedCellUncertain, eval_time: 1m}
      - {alertname: CytoloopFollowerPaused, eval_time: 1m}
      - alertname: CytoloopFollowedCellUncertain
        eval_time: 6m
        exp_alerts:
          - exp_labels: {rig: video, severity: warning}
            exp_annotations: {summary: "video: a followed cell stays uncertain"}
      - alertname: CytoloopFollowerPaused
        eval_time: 6m
        exp_alerts:
          - exp_labels: {rig: video, severity: critical}
            exp_annotations: {summary: "video: a stage follower stays paused"}
      - alertname: CytoloopFollowedCellUncertain
        eval_time: 22m
        exp_alerts:
          - exp_labels: {rig: overnight, severity: warning}
            exp_annotations: {summary: "overnight: a followed cell stays uncertain"}
      - alertname: CytoloopFollowerPaused
        eval_time: 22m
        exp_alerts:
          - exp_labels: {rig: overnight, severity: critical}
            exp_annotations: {summary: "overnight: a stage follower stays paused"}

  - name: only a named cell's death counts
    interval: 1m
    input_series:
      - {series: 'cytoloop_events_total{rig="a", event="died"}', values: 0+5x3}
      - {series: 'cytoloop_labelled_cells_dead{rig="a"}', values: 0 0 0 1}
    alert_rule_test:
      - {alertname: CytoloopFollowedCellDied, eval_time: 2m}
      - alertname: CytoloopFollowedCellDied
        eval_time: 3m
        exp_alerts:
          - exp_labels: {rig: a, severity: critical}
            exp_annotations: {summary: "a: a followed cell has died"}

  - name: a flaw must persist, and a moving stage is none
    interval: 1m
    input_series:
      - {series: 'cytoloop_flawed_streams{rig="lamp", flaw="dark"}', values: 0 1x4}
      - {series: 'cytoloop_flawed_frames_in_a_row{rig="lamp"}', values: 0+300x5}
      - {series: 'cytoloop_flawed_streams{rig="one-frame", flaw="defocused"}', values: 0 1x4}
      - {series: 'cytoloop_flawed_frames_in_a_row{rig="one-frame"}', values: 0 1x4}
      - {series: 'cytoloop_flawed_streams{rig="steered", flaw="moving"}', values: 1x5}
      - {series: 'cytoloop_flawed_frames_in_a_row{rig="steered"}', values: 4x5}
      - {series: 'cytoloop_flawed_streams{rig="bumped", flaw="different_field"}', values: 0 1x4}
      - {series: 'cytoloop_flawed_frames_in_a_row{rig="bumped"}', values: 0+9x5}
    alert_rule_test:
      - {alertname: CytoloopFramesFlawed, eval_time: 1m}
      - {alertname: CytoloopFieldChanged, eval_time: 1m}
      - alertname: CytoloopFramesFlawed
        eval_time: 4m
        exp_alerts:
          - exp_labels: {rig: lamp, flaw: dark, severity: critical}
            exp_annotations: {summary: "lamp: the frames stay dark"}
      - alertname: CytoloopFieldChanged
        eval_time: 4m
        exp_alerts:
          - exp_labels: {rig: bumped, flaw: different_field, severity: critical}
            exp_annotations: {summary: "bumped: the frames show a different field"}

  - name: a follower is missed only if it ran and its run goes on
    interval: 1m
    input_series:
      - {series: 'up{job="cytoloop-follower", rig="stopped"}', values: 1 1 0 0 0}
      - {series: 'cytoloop_run_active{rig="stopped"}', values: 1x4}
      - {series: 'up{job="cytoloop-follower", rig="unused"}', values: 0x4}
      - {series: 'cytoloop_run_active{rig="unused"}', values: 1x4}
      - {series: 'up{job="cytoloop-follower", rig="finished"}', values: 1 1 0 0 0}
      - {series: 'cytoloop_run_active{rig="finished"}', values: 1 1 0 0 0}
      - {series: 'cytoloop_followers{rig="hook", state="stopped"}', values: 0 0 1x40}
      - {series: 'cytoloop_followers{rig="hook", state="following"}', values: 3 3 2x40}
      - {series: 'cytoloop_run_active{rig="hook"}', values: 1x42}
    alert_rule_test:
      - {alertname: CytoloopFollowerStopped, eval_time: 35m}
      - alertname: CytoloopFollowerStopped
        eval_time: 4m
        exp_alerts:
          - exp_labels: {rig: hook, severity: critical}
            exp_annotations: {summary: "hook: the stage follower has stopped, in an open run"}
          - exp_labels: {rig: stopped, severity: critical}
            exp_annotations: {summary: "stopped: the stage follower has stopped, in an open run"}

  - name: frames are shed or kept waiting
    interval: 1m
    input_series:
      - {series: 'cytoloop_frames_total{rig="shedding"}', values: 0+600x20}
      - {series: 'cytoloop_frames_skipped_total{rig="shedding"}', values: 0+300x20}
      - {series: 'cytoloop_frames_total{rig="waiting"}', values: 0+60x20}
      - {series: 'cytoloop_frame_latency_seconds_sum{rig="waiting"}', values: 0+600x20}
      - {series: 'cytoloop_frame_interval_seconds{rig="waiting"}', values: 1x20}
      - {series: 'cytoloop_frames_total{rig="well"}', values: 0+600x20}
      - {series: 'cytoloop_frames_skipped_total{rig="well"}', values: 0+6x20}
      - {series: 'cytoloop_frame_latency_seconds_sum{rig="well"}', values: 0+6x20}
      - {series: 'cytoloop_frame_interval_seconds{rig="well"}', values: 0.1x20}
    alert_rule_test:
      - alertname: CytoloopFallingBehind
        eval_time: 10m
        exp_alerts:
          - exp_labels: {rig: shedding, severity: warning}
            exp_annotations: {summary: "shedding: frames come faster than they are tracked"}
          - exp_labels: {rig: waiting, severity: warning}
            exp_annotations: {summary: "waiting: frames come faster than they are tracked"}

  - name: a disk is low, or will be full by the morning
    interval: 1m
    input_series:
      - {series: 'cytoloop_storage_free_bytes{rig="low"}', values: 1e9x30}
      - {series: 'cytoloop_storage_free_bytes{rig="filling"}', values: 100e9-1e9x30}
      - {series: 'cytoloop_storage_free_bytes{rig="well"}', values: 100e9-1e6x30}
      - {series: 'cytoloop_storage_failing{rig="low"}', values: 0x20 1x9}
    alert_rule_test:
      - alertname: CytoloopDiskNearlyFull
        eval_time: 20m
        exp_alerts:
          - exp_labels: {rig: low, severity: warning}
            exp_annotations: {summary: "low: the disk is filling up, with 1GB left"}
          - exp_labels: {rig: filling, severity: warning}
            exp_annotations: {summary: "filling: the disk is filling up, with 80GB left"}
      - {alertname: CytoloopNotRecording, eval_time: 20m}
      - alertname: CytoloopNotRecording
        eval_time: 22m
        exp_alerts:
          - exp_labels: {rig: low, severity: critical}
            exp_annotations: {summary: "low: tracks cannot be written to disk"}

  - name: damage counts even if it was found as the daemon started
    interval: 1m
    input_series:
      - {series: 'cytoloop_record_damage_total{rig="a"}', values: _ _ 1x9}
    alert_rule_test:
      - {alertname: CytoloopRecordDamaged, eval_time: 1m}
      - alertname: CytoloopRecordDamaged
        eval_time: 5m
        exp_alerts:
          - exp_labels: {rig: a, severity: warning}
            exp_annotations: {summary: "a: a part of the record cannot be read"}
