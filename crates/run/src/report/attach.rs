//! Records a process that is running already, and leaves it running.

use std::time::Duration;

use anyhow::{bail, ensure};
use eaves_count::{Measurement, Plan};
use eaves_launch::usage_below;
use eaves_profiler::SampledCode;
use eaves_result::Problem;
use eaves_sample::Sampler;
use eaves_sys::os::Task;
use eaves_window::Recorder;

use crate::recorded::{Purpose, reconcile};

/// The words of a process's command line.
pub fn command_of(pid: u32) -> anyhow::Result<Vec<String>> {
    let Ok(text) = std::fs::read(format!("/proc/{pid}/cmdline")) else {
        bail!(Problem::new(
            format!("there is no process {pid}"),
            "find its id with `pgrep` or `ps`"
        ));
    };
    ensure!(
        std::fs::read(format!("/proc/{pid}/maps")).is_ok_and(|maps| !maps.is_empty()),
        Problem::new(
            format!("eaves may not look into process {pid}, or it has ended"),
            "run eaves as the user who owns it, or as root"
        )
    );
    let words = text.strip_suffix(b"\0").unwrap_or(&text).split(|&byte| byte == 0);
    Ok(words.map(|word| String::from_utf8_lossy(word).into()).collect())
}

/// Records until the duration has passed, the process has ended, or eaves is interrupted.
pub fn record(pid: u32, plan: &Plan, purpose: &Purpose) -> (Measurement, SampledCode) {
    let request = purpose.request(plan).expect("a report is always recorded");
    let (interruptions, before) = (eaves_launch::Interruptions::catch(), usage_below(pid));
    let sampler = Sampler::attach_running(pid, purpose.detail());
    let (mut recorder, mut usage) = (Recorder::new(pid, sampler, request, None), before);
    let (start_time, mut last_usage) = ((Task { pid, tid: pid }).start_time(), 0.0);
    let is_alive = || {
        (Task { pid, tid: pid }).start_time() == start_time
            && !eaves_launch::threads_of(pid).into_iter().all(Task::has_ended)
    };
    while !recorder.is_done() && !interruptions.wait(recorder.poll()) && is_alive() {
        // Its parent may reap it at any time, and its usage is then gone.
        if eaves_sample::now() > last_usage + USAGE_INTERVAL.as_secs_f64() {
            (usage, last_usage) = (usage_below(pid), eaves_sample::now());
        }
    }
    usage = Some(usage_below(pid))
        .filter(|latest| latest.user >= usage.user)
        .unwrap_or(usage)
        .without(before);
    let (recording, raw) = recorder.finish();
    let mut measurement =
        Measurement::of_running_process(plan, recording.span.end - recording.span.start, usage);
    let code = SampledCode::estimated(
        &recording,
        &reconcile(&recording, raw, usage),
        plan,
        &mut measurement,
    );
    (measurement, code)
}

const USAGE_INTERVAL: Duration = Duration::from_millis(50);
