//! Two ways to divide a number of ranks among hosts, or among the domains of a host.

/// Fills each place up to its limit before it uses the next.
pub fn in_order(mut count: u32, limits: &[u32]) -> Vec<u32> {
    let take = |&limit: &u32| {
        let taken = limit.min(count);
        count -= taken;
        taken
    };
    limits.iter().map(take).collect()
}

/// Divides in proportion to the weights, rounding in favour of the earlier places. No place gets more
/// than its weight, unless the count exceeds their sum.
pub fn in_proportion(count: u32, weights: &[u32]) -> Vec<u32> {
    let total = weights.iter().map(|&weight| u64::from(weight)).sum::<u64>().max(1);
    let (mut passed, mut given) = (0, 0);
    let part = |&weight: &u32| {
        passed += u64::from(weight);
        let due = (u64::from(count) * passed).div_ceil(total);
        (due - std::mem::replace(&mut given, due)) as u32
    };
    weights.iter().map(part).collect()
}
