//! Makes this process the OOM killer's first choice, in case another program takes the reserve
//! while a node is full.

use std::fs;

const SCORE_FILE: &str = "/proc/self/oom_score_adj";

/// Dropping it restores the old score, so that programs started later do not inherit the raised one.
pub struct OomVictim {
    old_score: Option<String>,
}

impl OomVictim {
    pub fn volunteer() -> Self {
        let old_score = fs::read_to_string(SCORE_FILE).ok();
        let _ = fs::write(SCORE_FILE, "1000");
        Self { old_score }
    }
}

impl Drop for OomVictim {
    fn drop(&mut self) {
        let _ = self.old_score.take().map(|score| fs::write(SCORE_FILE, score));
    }
}

#[test]
fn the_score_is_raised_and_then_restored() {
    let score = || fs::read_to_string(SCORE_FILE).unwrap();
    let before = score();
    let victim = OomVictim::volunteer();
    assert_eq!(score(), "1000\n");
    drop(victim);
    assert_eq!(score(), before);
}
