//! Tests of how samples are attributed, and of the checks that the two runs agree.

use eaves_profile::Frame;

use super::fixture::*;

#[test]
fn a_sample_counts_for_the_innermost_frame_of_its_stack() {
    let mut case = Case::new();
    case.add_loop();
    case.sampling().frames.push(Frame { code: 1, address: Some(64), caller: None });
    case.sampling().frames[0].caller = Some(1);
    let report = case.report();
    assert_eq!((report.loops.len(), report.loops[0].value("seconds")), (1, Some(1.0)));
    assert_eq!(report.functions[0].value("time_share"), Some(100.0));
}

#[test]
fn runs_differ_if_a_tenth_of_the_time_was_never_reached_again() {
    for (seconds, is_same) in [(0.099, true), (0.101, false)] {
        let mut case = Case::new();
        case.sampling().unreached_seconds = seconds;
        let report = case.report();
        assert_eq!((report.same_work, report.warnings.is_empty()), (Some(is_same), is_same));
        assert_eq!(report.loops[0].value("flop_rate").is_some(), is_same);
    }
}

#[test]
fn times_are_withheld_if_over_a_tenth_of_the_samples_were_lost() {
    for (seconds, expected) in [(0.099, Some(1.0)), (0.101, None)] {
        let mut case = Case::new();
        case.sampling().lost_seconds = seconds;
        assert_eq!(case.row().value("seconds"), expected);
    }
}
