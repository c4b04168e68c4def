//! Formats a set of ranks for a message, briefly even if there are thousands.

const MAX_RANGES_SHOWN: usize = 12;

/// Gives `rank 3` or `ranks 0-3,8`. The numbers must be in ascending order.
pub fn ranges(ranks: &[u32]) -> String {
    let runs = || ranks.chunk_by(|a, b| a + 1 == *b);
    let run = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let list = runs().take(MAX_RANGES_SHOWN).map(run).collect::<Vec<_>>().join(",");
    match (ranks.len(), runs().skip(MAX_RANGES_SHOWN).map(<[u32]>::len).sum()) {
        (1, _) => format!("rank {list}"),
        (_, 0) => format!("ranks {list}"),
        (_, more) => format!("ranks {list} and {more} more"),
    }
}
