//! The layout that the user asks for: how many ranks and threads, and in which domains.

/// A part of the topology: a whole host, a socket, a NUMA node or a last-level cache.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Domain {
    Node,
    Socket,
    Numa,
    Cache,
}

/// A fixed number of ranks in each domain of one kind.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PerDomain {
    pub domain: Domain,
    pub ranks: u32,
}

#[derive(Debug, Clone, Default)]
pub struct Request {
    /// The number of ranks. `None` means as many as fit.
    pub ranks: Option<u32>,
    /// The threads of each rank. `None` means one, or with `per` an equal part of the domain.
    pub threads: Option<u32>,
    pub per: Option<PerDomain>,
    /// Whether threads use every hardware thread, and not only one of each core.
    pub smt: bool,
    /// Whether ranks may share CPUs if there are too few.
    pub oversubscribe: bool,
}

impl Request {
    /// Without `per`, the host is the only domain.
    pub(super) fn per_domain(&self) -> PerDomain {
        self.per.unwrap_or(PerDomain { domain: Domain::Node, ranks: 1 })
    }
}
