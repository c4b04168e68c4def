//! Tests of the checks that the samples are complete, and that the two runs agree.

use super::fixture::*;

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
