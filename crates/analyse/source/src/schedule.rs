//! How the iterations of a nest are distributed over threads.

/// The parallel loop of a nest, and its OpenMP schedule.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct LoopSchedule {
    /// The depth of the parallel loop.
    pub depth: usize,
    /// The number of inner loops that `collapse` merges with the parallel loop.
    pub collapsed: usize,
    /// The chunk size in iterations, or `None` if each thread gets one equal part.
    pub chunk: Option<i64>,
    /// Whether idle threads fetch further chunks, as with `dynamic` and `guided`.
    pub is_dynamic: bool,
    /// The limit that a dependence or a `num_threads` clause sets.
    pub thread_limit: Option<ThreadLimit>,
    /// The assumptions that apply to runs with several threads, as sentences for the user.
    pub notes: Vec<String>,
}

/// An upper limit on the number of threads that can run a nest.
#[derive(Debug, Clone, PartialEq)]
pub struct ThreadLimit {
    pub threads: u32,
    /// The cause of the limit, as a clause that can follow "since".
    pub cause: String,
}
