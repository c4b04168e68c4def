//! The warnings at the head of a report.

use eaves_profile::{FrameKind, Profile, Role, Sampling, Usage};

/// Less time than this is not worth a warning.
const NOTABLE_SECONDS: f64 = 0.2;

/// Lists the warnings, the most serious first. `difference` says how the second run differed.
pub fn of(profile: &Profile, difference: Option<&str>) -> Vec<String> {
    let sampling = profile.sampling.as_ref().ok();
    let mut warnings = Vec::from_iter(failure(profile));
    warnings.extend(mismatch(profile, difference));
    warnings.extend(profile.warnings.iter().cloned());
    warnings.extend(sampling.and_then(|sampling| unattributed_time(profile.usage, sampling)));
    warnings.extend(sampling.and_then(|sampling| idle_time(profile, sampling)));
    warnings.extend(sampling.and_then(|sampling| unread_python(profile, sampling)));
    warnings
}

fn failure(&Profile { exit, was_interrupted, .. }: &Profile) -> Option<String> {
    let is_expected =
        !exit.has_ended() || exit.is_success() || exit.was_stopped() && was_interrupted;
    (!is_expected)
        .then(|| format!("the program failed ({exit}); the report covers what it did until then"))
}

fn mismatch(profile: &Profile, difference: Option<&str>) -> Option<String> {
    if profile.was_interrupted {
        return Some("eaves was interrupted, so the report has times but no counts".into());
    }
    if profile.runs == 1 {
        return None;
    }
    let how = difference.map_or(String::new(), |how| format!(" ({how})"));
    (!profile.same_work || difference.is_some()).then(|| {
        format!(
            "the program's second run behaved differently{how}, so no rates or verdicts are given"
        )
    })
}

fn unattributed_time(usage: Usage, sampling: &Sampling) -> Option<String> {
    let (user, seconds) = (usage.user_seconds, sampling.unattributed_seconds);
    (seconds >= (NOTABLE_SECONDS / 4.0).max(user / 10.0)).then(|| {
        format!(
            "{seconds:.2} s of the {user:.2} s in user space were spent in threads or processes that ended before their first sample; no loop includes that time"
        )
    })
}

fn idle_time(profile: &Profile, sampling: &Sampling) -> Option<String> {
    let elapsed = profile.regions.first()?.figures.get("seconds")?.value()?;
    let running = sampling.busy_seconds + sampling.unattributed_seconds;
    let idle = elapsed - running - profile.usage.kernel_seconds;
    (idle >= NOTABLE_SECONDS.max(elapsed / 3.0)).then(|| {
        format!(
            "for about {idle:.1} s of its {elapsed:.1} s the program slept, or waited for input or a CPU; that lowers the rates of regions, but not those of loops"
        )
    })
}

fn unread_python(profile: &Profile, sampling: &Sampling) -> Option<String> {
    let is_python =
        |function: usize| crate::place::module_of(profile, function).role() == Role::Python;
    let in_python =
        sampling.samples.iter().filter(|it| profile.code[it.code].function.is_some_and(is_python));
    let has_lines = sampling.stacks.frames.iter().any(|frame| frame.kind == FrameKind::Python);
    (!has_lines && in_python.map(|it| it.time.cpu_seconds).sum::<f64>() >= NOTABLE_SECONDS)
        .then(|| "the stacks have no lines of Python; those need CPython 3.11 to 3.15, and the right to ptrace the program".into())
}
